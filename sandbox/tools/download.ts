import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { chmod, mkdir, readdir, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { FleetError, messageOf } from "../../provider/common/errors";
import { must } from "../processes";
import { Workspace } from "../workspace";
import { Release } from "./catalog";

const LONGEST_DOWNLOAD_MS = 30 * 60_000;
const REPORT_EVERY_MS = 5000;

/** The checksum of `file` in a list as `sha256sum` writes it, or in a file that holds only the checksum. */
export function checksumOf(file: string, list: string): string | undefined {
  for (const line of list.split("\n")) {
    const match = /^([0-9a-f]{64})(?:\s+\*?(?:\.\/)?(.+))?$/i.exec(line.trim());
    if (match && (match[2] ?? file) === file) return match[1]?.toLowerCase();
  }
  return undefined;
}

function mirrored(url: string): string {
  const mirror = process.env.COMPUTE_FLEET_MIRROR;
  return mirror ? `${mirror.replace(/\/+$/, "")}/${url.slice("https://".length)}` : url;
}

async function get<T>(workspace: Workspace, url: string, read: (response: Response) => Promise<T>): Promise<T> {
  try {
    const signal = AbortSignal.any([workspace.signal, AbortSignal.timeout(LONGEST_DOWNLOAD_MS)]);
    const response = await fetch(mirrored(url), { signal });
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    return await read(response);
  } catch (error) {
    throw new FleetError(`Could not download ${mirrored(url)}: ${messageOf((error as Error).cause ?? error)}.`);
  }
}

/** Saves a response and returns its SHA-256. */
async function save(workspace: Workspace, response: Response, path: string): Promise<string> {
  const hash = createHash("sha256");
  let bytes = 0;
  async function* chunks(): AsyncGenerator<Uint8Array> {
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      hash.update(chunk);
      bytes += chunk.length;
      yield chunk;
    }
  }
  const report = (): void => workspace.progress(`Downloading ${basename(path)}: ${Math.round(bytes / 1e6)} MB so far`);
  const reporter = setInterval(report, REPORT_EVERY_MS);
  await pipeline(chunks, createWriteStream(path)).finally(() => clearInterval(reporter));
  return hash.digest("hex");
}

/** Puts a release's programs in `bin`. Nothing is unpacked or made executable before its checksum is verified. */
export async function download(workspace: Workspace, release: Release, bin: string): Promise<void> {
  const name = basename(release.url);
  const path = join(bin, name);
  workspace.progress(`Downloading ${mirrored(release.url)}`);
  const expected = checksumOf(name, await get(workspace, release.checksums, (response) => response.text()));
  if (!expected) throw new FleetError(`${mirrored(release.checksums)} has no checksum for ${name}.`);
  const actual = await get(workspace, release.url, (response) => save(workspace, response, path));
  if (actual !== expected) {
    throw new FleetError(`${name} has the SHA-256 ${actual}, but its makers published ${expected}. It was discarded.`);
  }
  if (!release.folder) return chmod(path, 0o755);

  const unpacked = `${path}.unpacked`;
  await mkdir(unpacked);
  await must(`unpack ${name}`, workspace.runOutside(["tar", "--no-same-owner", "-xf", path, "-C", unpacked]));
  for (const file of await readdir(join(unpacked, release.folder))) {
    await rename(join(unpacked, release.folder, file), join(bin, file));
  }
  for (const leftover of [path, unpacked]) await rm(leftover, { recursive: true });
}
