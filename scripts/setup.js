// Makes a fresh clone ready to run. It needs nothing but Node, since it is what installs the rest.
const { execSync } = require("node:child_process");
const { statSync } = require("node:fs");

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const run = (command) => execSync(command, { stdio: "inherit" });

if (modified("node_modules/.package-lock.json") < modified("package-lock.json")) {
  run("npm ci --ignore-scripts --no-audit --no-fund");
}
run("npm run --silent build");
