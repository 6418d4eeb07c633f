// The file of a backup. Whatever happens, its name leads to the earlier backup or to a whole new one.
import { randomBytes } from "node:crypto";
import { createWriteStream, rmSync } from "node:fs";
import { access, constants, open, realpath, rename, stat } from "node:fs/promises";
import { dirname } from "node:path";
import type { Writable } from "node:stream";
import { codeOf, FleetError } from "../../../common/errors";
import { expandHome, quote } from "../../../common/text";
import { readArchive, UnusableArchive } from "./archive";

export interface OutputFile {
  path: string;
  exists: boolean;
}

/** A link is followed, so that it still leads to the backup afterwards. */
export async function findOutputFile(given: string): Promise<OutputFile> {
  const path = await realpath(expandHome(given)).catch(() => expandHome(given));
  const found = await stat(path).catch(() => undefined);
  if (found ? !found.isFile() : /^-?$|[/\\]$/.test(given))
    throw new FleetError(`--output is ${quote(given)}, which is not a file. Name one, such as ml.tar.gz.`);
  await access(dirname(path), constants.W_OK).catch((error: unknown) => {
    const problem = codeOf(error) === "ENOENT" ? "does not exist. Create it" : "cannot be written. Choose another";
    throw new FleetError(`--output is ${quote(given)}, whose folder ${problem}.`);
  });
  return { path, exists: found !== undefined };
}

async function flush(path: string): Promise<void> {
  const handle = await open(path, "r+");
  await handle.sync().finally(() => handle.close());
}

/** Gives the file its name only once all of it is on the disk and has been read back. */
export async function replaceArchive(path: string, write: (output: Writable) => Promise<unknown>): Promise<void> {
  const partial = `${path}.${randomBytes(4).toString("hex")}.partial`;
  const output = createWriteStream("", { fd: await open(partial, "wx", 0o600) });
  const removePartial = (): void => rmSync(partial, { force: true });
  process.once("exit", removePartial);
  try {
    await write(output);
    await flush(partial);
    await readArchive(partial).catch((error: unknown) => {
      throw error instanceof UnusableArchive ? new FleetError(`The new archive ${error.message}.`) : error;
    });
    await rename(partial, path);
  } finally {
    output.destroy();
    removePartial();
    process.off("exit", removePartial);
  }
}
