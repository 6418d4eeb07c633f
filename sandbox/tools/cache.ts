import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readlinkSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { chmod, copyFile, link, realpath, rm } from "node:fs/promises";
import { join } from "node:path";
import { FleetError, codeOf, messageOf } from "../../provider/common/errors";
import { Deadline, notYet, waitFor } from "../../provider/common/wait";
import { cacheDirectory } from "../environment";
import { Workspace } from "../workspace";

const LONGEST_BUILD_MS = 60 * 60_000;

/** A short name for a recipe, so that a changed recipe gets a new cache entry. */
export function fingerprint(...recipe: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(recipe)).digest("hex").slice(0, 10);
}

export async function linkOrCopy(from: string, to: string): Promise<void> {
  await link(await realpath(from), to).catch(() => copyFile(from, to));
}

/**
 * The cache's folder `name`, which `build` fills if it is missing. An entry appears whole or not at all.
 * The lock only saves sandboxes that start together from doing the same work.
 */
export async function cached(
  workspace: Workspace,
  name: string,
  build: (folder: string) => Promise<void>,
): Promise<string> {
  const entry = join(cacheDirectory(), name);
  if (existsSync(entry)) return entry;
  const lock = `${entry}.lock`;
  await acquire(workspace, name, lock);
  try {
    if (!existsSync(entry)) await fill(workspace, entry, build);
    return entry;
  } finally {
    rmSync(lock, { force: true });
  }
}

async function fill(workspace: Workspace, entry: string, build: (folder: string) => Promise<void>): Promise<void> {
  const partial = mkdtempSync(`${entry}.partial-`);
  workspace.tellJanitor({ path: partial });
  try {
    await chmod(partial, 0o755);
    await build(partial);
    if (!existsSync(entry)) renameSync(partial, entry);
  } finally {
    await rm(partial, { recursive: true, force: true, maxRetries: 3 });
  }
}

async function acquire(workspace: Workspace, name: string, lock: string): Promise<void> {
  const attempt = (): boolean => {
    workspace.signal.throwIfAborted();
    try {
      mkdirSync(cacheDirectory(), { recursive: true });
      if (isAbandoned(lock)) rmSync(lock, { force: true });
      symlinkSync(String(process.pid), lock);
      return true;
    } catch (error) {
      if (codeOf(error) === "EEXIST" && (error as NodeJS.ErrnoException).syscall === "symlink") return false;
      throw new FleetError(
        `Cannot write to the cache: ${messageOf(error)}. Set COMPUTE_FLEET_CACHE to another folder.`,
      );
    }
  };
  await waitFor(name, () => Promise.resolve(attempt() || notYet("another sandbox is preparing it")), {
    deadline: new Deadline(LONGEST_BUILD_MS, `If none is, remove ${lock}.`),
    progress: workspace.progress,
    maxPauseMs: 300,
  });
}

function isAbandoned(lock: string): boolean {
  try {
    process.kill(Number(readlinkSync(lock)), 0);
    return false;
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
}
