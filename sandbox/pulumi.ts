import { realpathSync, statSync, symlinkSync } from "node:fs";
import { readdir, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { cached, fingerprint, linkOrCopy } from "./tools/cache";
import { pulumi } from "./tools/catalog";
import { isExecutable, locate, onPath } from "./tools/install";
import { Workspace } from "./workspace";

/** The programs that Pulumi needs for Node.js, which conda-forge's build lacks, and our script for each. */
const LAUNCHERS = { "pulumi-language-nodejs": "language-host.js", "pulumi-resource-pulumi-nodejs": "provider.js" };

const launcher = (script: string): string =>
  `#!/bin/sh\nexec "$COMPUTE_FLEET_SANDBOX/bin/node" "$COMPUTE_FLEET_SANDBOX/launchers/${script}" "$@"\n`;

/** Puts a Pulumi CLI that can run Node.js programs on the sandbox's `PATH`. */
export async function providePulumi(workspace: Workspace): Promise<void> {
  const cli = await withLaunchers(workspace, (await locate(workspace, pulumi)).pulumi);
  symlinkSync(cli, workspace.path("bin", "pulumi"));
  symlinkSync(process.execPath, workspace.path("bin", "node"));
  symlinkSync(join(__dirname, "launchers"), workspace.path("launchers"));
}

/** The engine warns about plugins on `PATH` but not about those beside it, so a CLI that lacks some is copied. */
async function withLaunchers(workspace: Workspace, found: string): Promise<string> {
  const cli = realpathSync(found);
  const home = dirname(cli);
  const missing = Object.entries(LAUNCHERS)
    .filter(([name]) => !isExecutable(join(home, name)) && onPath(name).length === 0)
    .map(([name, script]) => ({ name, text: launcher(script) }));
  if (missing.length === 0) return found;

  const { size, mtimeMs } = statSync(cli);
  const folder = await cached(
    workspace,
    `pulumi-launchers-${fingerprint(cli, size, mtimeMs, missing)}`,
    async (bin) => {
      await linkOrCopy(cli, join(bin, "pulumi"));
      for (const { name, text } of missing) await writeFile(join(bin, name), text, { mode: 0o755 });
      for (const name of await readdir(home)) {
        if (name.startsWith("pulumi-") && isExecutable(join(home, name)))
          await symlink(join(home, name), join(bin, name));
      }
    },
  );
  return join(folder, "pulumi");
}
