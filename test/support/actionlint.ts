import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { shell } from "./installed";
import { ROOT } from "./stack";

const succeeds = (command: string, ...args: string[]) =>
  shell(ROOT, command, ...args).then(
    () => true,
    () => false,
  );

/** actionlint from `PATH`, or else conda-forge's, which is kept in the cache. */
export async function actionlint() {
  if (await succeeds("actionlint", "-version")) return "actionlint";
  const prefix = join(process.env.COMPUTE_FLEET_CACHE ?? join(homedir(), ".cache/compute-fleet"), "actionlint");
  const program = join(prefix, "bin/actionlint");
  for (const installer of ["micromamba", "mamba", "conda"]) {
    if (!existsSync(program))
      await succeeds(
        installer,
        "create",
        "--yes",
        "--prefix",
        prefix,
        "--override-channels",
        "--channel",
        "conda-forge",
        "actionlint",
      );
  }
  if (!existsSync(program))
    throw new Error("This test needs actionlint on PATH, or micromamba, mamba or conda to install it.");
  return program;
}
