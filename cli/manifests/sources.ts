import { createReadStream } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Readable } from "node:stream";
import { codeOf, FleetError, messageOf } from "../../provider/common/errors";
import { decodeText, expandHome } from "../../provider/common/text";

/** Well above a dump of 10,000 queues, and small enough to parse in memory. */
export const MAX_FILE_BYTES = 32 * 2 ** 20;

export interface SizeLimit {
  bytes: number;
  /** The way out, with no full stop. */
  hint: string;
}

const MANIFEST_LIMIT: SizeLimit = { bytes: MAX_FILE_BYTES, hint: "Split it into several files" };

/** A path that cannot be read at all, which is a usage error and not a problem in a manifest. */
export class UnreadableSource extends FleetError {}

export interface Source {
  /** As the user would name it. */
  file: string;
  text: string;
  /** It was not named itself but found in a folder, where other kinds of YAML and JSON are to be expected. */
  inFolder: boolean;
}

const CAUSES: Record<string, string> = {
  ENOENT: "there is no such file or folder",
  EACCES: "permission is denied",
  EISDIR: "it is a folder",
};

/**
 * The text of each file, of each YAML and JSON file at any depth of each folder, and of standard input for `-`. `skip` is
 * told of a file in a folder that is left out although it may be meant, such as `queue.yaml.txt`.
 */
export async function* readSources(
  paths: readonly string[],
  skip: (file: string) => void,
  stdin?: Readable,
): AsyncIterable<Source> {
  const seen = new Set<string>();

  async function* read(file: string, inFolder: boolean): AsyncIterable<Source> {
    // A pipe such as /dev/fd/63 has no real path.
    const identity = await realpath(file).catch(() => file);
    const wanted = !inFolder || /\.(ya?ml|json)$/i.test(file);
    const stats = await stat(file).catch((error: unknown) => (wanted ? throwUnreadable(file, error) : undefined));
    if (!stats || seen.has(identity)) return;
    if (stats.isDirectory()) {
      seen.add(identity);
      const names = await readdir(file).catch((error: unknown) => throwUnreadable(file, error));
      for (const name of names.sort()) {
        if (!name.startsWith(".") && name !== "node_modules") yield* read(join(file, name), true);
      }
    } else if (wanted && (!inFolder || stats.isFile())) {
      seen.add(identity);
      yield { file, text: await readText(file, createReadStream(file)), inFolder };
    } else if (!wanted && /\.(ya?ml|json)|\.ndjson$/i.test(basename(file))) {
      skip(file);
    }
  }

  for (const path of new Set(paths)) {
    if (path === "-")
      yield { file: "<stdin>", text: await readText("<stdin>", stdin ?? process.stdin), inFolder: false };
    else yield* read(expandHome(path), false);
  }
}

function throwUnreadable(file: string, error: unknown): never {
  throw new UnreadableSource(`${file} cannot be read: ${CAUSES[String(codeOf(error))] ?? messageOf(error)}.`);
}

/** The text of one file, or of standard input for `-`. */
export function readSource(path: string, limit: SizeLimit): Promise<string> {
  return path === "-"
    ? readText("<stdin>", process.stdin, limit)
    : readText(path, createReadStream(expandHome(path)), limit);
}

async function readText(file: string, stream: Readable, { bytes, hint }: SizeLimit = MANIFEST_LIMIT): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > bytes) throw new Error(`it is over ${bytes / 2 ** 20} MiB. ${hint}`);
      chunks.push(chunk);
    }
  } catch (error) {
    throwUnreadable(file, error);
  }
  return decodeText(Buffer.concat(chunks));
}
