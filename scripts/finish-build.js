// The compiler keeps the executable's first line but does not make it executable.
require("node:fs").chmodSync("dist/cli/main.js", 0o755);
