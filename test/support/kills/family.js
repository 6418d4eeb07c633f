const { readdirSync, readFileSync } = require("node:fs");

function family(pid) {
  const children = readdirSync(`/proc/${pid}/task`).flatMap((task) => {
    try {
      return readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").split(" ").filter(Boolean).map(Number);
    } catch {
      return [];
    }
  });
  return [pid, ...children.flatMap(family)];
}

/** Sends SIGKILL to a process and all that descend from it. If the caller is one of them, it goes last. */
exports.killFamily = (ancestor) => {
  for (const pid of family(ancestor).sort((a, b) => (a === process.pid) - (b === process.pid))) {
    try {
      process.kill(pid, "SIGKILL");
    } catch {
      // It has ended by itself.
    }
  }
};
