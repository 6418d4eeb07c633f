// Preloaded into Pulumi's Node processes. In the provider it counts outside writes, and when number KILL_AFTER_WRITE has
// been answered, before the provider can act on the answer, it sends SIGKILL to the CLI, its children and itself.
const { subscribe } = require("node:diagnostics_channel");
const { readFileSync, writeFileSync } = require("node:fs");
const http2 = require("node:http2");
const Module = require("node:module");
const { killFamily } = require("./family");

let writes = 0;

function wrote(what) {
  if (++writes !== Number(process.env.KILL_AFTER_WRITE)) return;
  writeFileSync(process.env.KILL_REPORT, what);
  killFamily(Number(readFileSync(process.env.KILL_CLI_PID, "utf8")));
}

subscribe("http.client.response.finish", ({ request: { method, path }, response }) => {
  if (method !== "GET" && !path.includes("dryRun") && response.statusCode < 300)
    wrote(`${method} ${path.split("?")[0]}`);
});

const connect = http2.connect;
http2.connect = (...args) => {
  const session = connect(...args);
  const request = session.request;
  session.request = (headers, ...rest) => {
    const stream = request.call(session, headers, ...rest);
    const isWrite = /^\/google\.cloud\.tpu\..*\/(?!Get|List)\w+$/.test(headers[":path"]);
    return isWrite ? stream.once("response", () => wrote(headers[":path"])) : stream;
  };
  return session;
};

// Any command over SSH may have changed the host.
const load = Module._load;
Module._load = function (name, ...rest) {
  const loaded = load.call(this, name, ...rest);
  if (name === "ssh2" && !loaded.Client.prototype.exec.counts) {
    const exec = loaded.Client.prototype.exec;
    loaded.Client.prototype.exec = function (...args) {
      const opened = args.pop();
      return exec.call(this, ...args, (error, channel) =>
        opened(
          error,
          channel?.once("exit", () => wrote("a command over SSH")),
        ),
      );
    };
    loaded.Client.prototype.exec.counts = true;
  }
  return loaded;
};
