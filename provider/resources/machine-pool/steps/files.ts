// Bringing a host's files in line with `setup.files`.
import { listOf } from "../../../common/text";
import { modeOf } from "../host-configuration";
import type { PoolOperation } from "../operation";
import type { HostScript, RemoteHost } from "../remote-host";
import { ORIGINAL_SUFFIX, REVERT_FILES, WRITE_FILE } from "./file-scripts";

const REMOVE_FILES: HostScript = { name: "files", minutes: 5, script: REVERT_FILES };

/** A file that is right already is not touched. */
export async function writeFiles({ args }: PoolOperation, remote: RemoteHost): Promise<void> {
  for (const file of args.setup?.files ?? []) {
    await remote.change(WRITE_FILE, { path: file.path, content: file.content, mode: modeOf(file), owner: file.owner });
  }
}

/** Gives the host back what it had at each path that has left `setup.files`. */
export async function removeDroppedFiles(operation: PoolOperation, remote: RemoteHost): Promise<void> {
  const listed = operation.args.setup?.files?.map(({ path }) => path).join("\n");
  reportKeptFiles(operation, remote, await remote.change(REMOVE_FILES, { listed }));
}

/** `log` is what `REVERT_FILES` or `LIST_STAYING_FILES` has printed. */
export function reportKeptFiles({ context }: PoolOperation, { address }: RemoteHost, log: string): void {
  const pathsAfter = (word: string): string => listOf(log.match(new RegExp(`(?<=^${word} )/.*`, "gm")) ?? []);
  const [staying, needed] = [pathsAfter("stays"), pathsAfter("needed")];
  if (staying) {
    context.log.warn(
      `${address} keeps ${staying}: a file stays if it was edited on the host, or has the keys of the pool's login. What the host had at such a path before is beside it, as *${ORIGINAL_SUFFIX}.`,
    );
  }
  if (needed) context.log.info(`${address} keeps ${needed} for as long as its control plane's manifests name it.`);
}
