// A process that outlives the sandbox's owner and cleans up when its input closes, which even SIGKILL brings about.
import { existsSync, readFileSync, readdirSync, rmSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { messageOf } from "../provider/common/errors";
import { Deadline, notYet, waitFor } from "../provider/common/wait";
import { kill } from "./processes";

/** One line of the janitor's input. A negative id is a process group. */
export type Chore = { started: number } | { ended: number } | { cgroup: string } | { path: string };

const TIMEOUT_MS = 60_000;

function readProc(pid: string, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

function startTimeOf(pid: string): number {
  const stat = readProc(pid, "stat");
  return Number(stat.slice(stat.lastIndexOf(")") + 2).split(" ")[19]);
}

/** Whatever descends from the sandbox inherits its mark, even after leaving its process group as Pulumi's plugins do. */
function descendants(directory: string): number[] {
  if (process.platform !== "linux") return [];
  const since = startTimeOf("self");
  return readdirSync("/proc")
    .filter((pid) => /^\d+$/.test(pid) && startTimeOf(pid) >= since)
    .filter((pid) => readProc(pid, "environ").split("\0").includes(`COMPUTE_FLEET_SANDBOX=${directory}`))
    .map(Number);
}

function removeCgroup(path: string): void {
  if (!existsSync(path)) return;
  for (const entry of readdirSync(path, { withFileTypes: true })) {
    if (entry.isDirectory()) removeCgroup(join(path, entry.name));
  }
  rmdirSync(path);
}

async function main(directory: string): Promise<void> {
  const processes = new Set<number>();
  const cgroups: string[] = [];
  const paths = [directory];
  for await (const line of createInterface({ input: process.stdin })) {
    const chore = JSON.parse(line) as Chore;
    if ("started" in chore) processes.add(chore.started);
    else if ("ended" in chore) processes.delete(chore.ended);
    else if ("cgroup" in chore) cgroups.push(chore.cgroup);
    else paths.push(chore.path);
  }

  processes.forEach(kill);
  await waitFor(
    `the clean-up of ${directory}`,
    () => {
      const left = descendants(directory);
      left.forEach(kill);
      if (left.length > 0) return Promise.resolve(notYet(`processes ${left.join(", ")} still run`));
      try {
        cgroups.forEach(removeCgroup);
        for (const path of paths) rmSync(path, { recursive: true, force: true });
        return Promise.resolve(true);
      } catch (error) {
        return Promise.resolve(notYet(messageOf(error)));
      }
    },
    { deadline: new Deadline(TIMEOUT_MS), maxPauseMs: 200 },
  );
}

// A service manager signals every process at once, and the clean-up has to survive that.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => undefined);

const directory = process.argv[2];
if (directory) {
  main(directory).catch((error: unknown) => {
    console.error(messageOf(error));
    process.exitCode = 1;
  });
}
