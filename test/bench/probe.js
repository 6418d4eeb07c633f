// Preloaded into Pulumi's Node processes. In the provider it keeps a file of what the provider has done so far, since
// the engine ends the process without warning.
const { subscribe } = require("node:diagnostics_channel");
const { openSync, writeSync } = require("node:fs");
const net = require("node:net");

const seen = { requests: 0, ledgerWrites: 0, sshTargets: [] };

subscribe("http.client.request.start", ({ request: { method, path } }) => {
  seen.requests++;
  if (method !== "GET" && path.includes("/rangeallocations")) seen.ledgerWrites++;
});

const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  const [target] = args.flat();
  if (target?.port === 22) seen.sshTargets.push(target.host);
  return connect.apply(this, args);
};

let file;
setInterval(() => {
  const loaded = Object.keys(require.cache);
  if (!loaded.some((path) => path.endsWith("provider/dynamic/provider.js"))) return;
  const clients = loaded.some((path) => /kubernetes\/client\.js|\/ssh2\/|google-cloud/.test(path));
  const megabytes = process.resourceUsage().maxRSS / 1024;
  // One write in place, which a kill cannot leave half done and which costs the measured process next to nothing.
  file ??= openSync(process.env.PROBE_FILE, "w");
  writeSync(file, JSON.stringify({ ...seen, clients, megabytes }).padEnd(4096), 0);
}, 100).unref();
