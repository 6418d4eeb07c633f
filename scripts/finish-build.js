const { chmodSync, existsSync, symlinkSync } = require("node:fs");

// The compiler keeps the executable's first line but does not make it executable.
chmodSync("dist/cli/main.js", 0o755);

// The examples use the checkout through a link, whose executable npm could not link before it was built.
if (process.platform !== "win32" && existsSync("node_modules/.bin") && !existsSync("node_modules/.bin/compute-fleet")) {
  symlinkSync("../../dist/cli/main.js", "node_modules/.bin/compute-fleet");
}
