import { createRequire } from "node:module";
import { join } from "node:path";

/** A `require` that sees what the program's own copy of `@pulumi/pulumi` sees, however its packages are laid out. */
export function programSdk(): NodeJS.Require {
  try {
    return createRequire(createRequire(join(process.cwd(), "index.js")).resolve("@pulumi/pulumi"));
  } catch {
    console.error(`error: @pulumi/pulumi cannot be found from ${process.cwd()}. Install the program's dependencies.`);
    process.exit(1);
  }
}
