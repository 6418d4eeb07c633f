import { chmodSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { linkOrCopy } from "../tools/cache";

/** Text, which is executable if it starts with `#!`; a symbolic link; or a file of the machine. */
export type Entry = string | { link: string } | { from: string };
export type Tree = Record<string, Entry>;

/** Modes are set outright: an overlay shows the top layer's, so the user's umask would reach a host's `/usr`. */
export function makeFolder(path: string): void {
  if (existsSync(path)) return;
  makeFolder(dirname(path));
  mkdirSync(path);
  chmodSync(path, 0o755);
}

export async function writeTree(root: string, tree: Tree): Promise<void> {
  for (const [name, entry] of Object.entries(tree)) {
    const path = join(root, name);
    makeFolder(dirname(path));
    if (typeof entry === "string") {
      writeFileSync(path, entry);
      chmodSync(path, entry.startsWith("#!") ? 0o755 : 0o644);
    } else if ("link" in entry) symlinkSync(entry.link, path);
    else await linkOrCopy(entry.from, path);
  }
}

/** Prepares `folder` for `MOUNT_ROOT`. The first layer is the topmost, and what is written lands in `upper`. */
export function stackLayers(folder: string, layers: string[]): void {
  for (const name of ["upper", "work", "root"]) makeFolder(join(folder, name));
  // Through links, since the mount's options cannot hold every character that a path can.
  layers.forEach((layer, index) => symlinkSync(layer, join(folder, `layer${index}`)));
  writeFileSync(join(folder, "layers"), layers.map((_, index) => `layer${index}`).join(":"));
}

/** Shell code that mounts the layers of the current folder on its `root`, with a `/dev` that holds no disk. */
export const MOUNT_ROOT = `
mount -t overlay -o "lowerdir=$(cat layers),upperdir=upper,workdir=work" overlay root
mount -t proc proc root/proc
mount -t tmpfs -o mode=755 tmpfs root/dev
for device in null zero full random urandom tty; do cp -a /dev/$device root/dev/; done
`;
