// A backup is a gzipped tar file of `backup.json`, the masters' files under `files/`, and `snapshot.db`, in that order.
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { Readable, type Writable } from "node:stream";
import { finished, pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { extract, pack } from "tar-stream";
import { z } from "zod";
import { codeOf, FleetError, messageOf } from "../../../common/errors";
import { parseObject } from "../../../common/json";

export const FORMAT = 1;
const [HEADER, FILES, SNAPSHOT] = ["backup.json", "files", "snapshot.db"];
export const MAX_FILE_BYTES = 512 * 1024;
const MAX_FILES = 100;
/** etcd ends a snapshot with the SHA-256 of the rest. */
export const DIGEST_BYTES = 32;

/** The keys from which kubeadm makes every other certificate, and the one that signs ServiceAccount tokens. */
export const KEYS = ["ca", "front-proxy-ca", "etcd/ca"]
  .flatMap((name) => [`${name}.crt`, `${name}.key`])
  .concat("sa.key", "sa.pub")
  .map((name) => `/etc/kubernetes/pki/${name}`);

const headerSchema = z.object({
  format: z.number(),
  takenAt: z.string(),
  /** The UID of kube-system. */
  clusterId: z.string(),
  clusterName: z.string(),
  /** The API server's. */
  version: z.string(),
  endpoint: z.string(),
  serviceSubnet: z.string().optional(),
  podSubnet: z.string().optional(),
  /** The file with the keys that Secrets are encrypted with. */
  encryptionFile: z.string().optional(),
  /** How often the cluster had been restored before. */
  restores: z.number(),
});

export type BackupHeader = z.output<typeof headerSchema>;

export interface Backup {
  header: BackupHeader;
  /** By their absolute paths on a master. */
  files: Map<string, Uint8Array>;
}

export interface Snapshot {
  size: number;
  chunks: AsyncIterable<Uint8Array>;
}

/** Its message is a clause that follows the file's name. */
export class UnusableArchive extends FleetError {}

export async function writeArchive({ header, files }: Backup, snapshot: Snapshot, output: Writable): Promise<void> {
  const tar = pack();
  tar.entry({ name: HEADER, mode: 0o600 }, JSON.stringify(header, undefined, 2));
  for (const [path, content] of files) tar.entry({ name: FILES + path, mode: 0o600 }, content);
  const entry = tar.entry({ name: SNAPSHOT, mode: 0o600, size: snapshot.size });
  await Promise.all([
    pipeline(snapshot.chunks, entry as unknown as Writable).then(() => tar.finalize()),
    pipeline(tar as unknown as Readable, createGzip({ level: 1 }), output),
  ]);
}

/** Reads and verifies all of it. Only `useSnapshot` sees the snapshot, which is never held whole. */
export async function readArchive(
  path: string,
  useSnapshot: (snapshot: Readable) => Promise<unknown> = discard,
): Promise<Backup> {
  const entries = extract();
  const reading = pipeline(createReadStream(path), createGunzip(), entries as unknown as Writable);
  // The entries end with the same error, and a failure of `useSnapshot` must not be taken for the file's.
  reading.catch(() => undefined);
  const backup = await readEntries(entries as unknown as AsyncIterable<Entry>, useSnapshot);
  await reading.catch(explainFailure);
  return backup;
}

type Entry = AsyncIterable<Uint8Array> & { header: { name: string; size: number } };

async function readEntries(
  entries: AsyncIterable<Entry>,
  useSnapshot: (snapshot: Readable) => Promise<unknown>,
): Promise<Backup> {
  let header: BackupHeader | undefined;
  let hasSnapshot = false;
  const files = new Map<string, Uint8Array>();
  for await (const entry of explainingFailures(entries)) {
    const { name, size } = entry.header;
    const isSmall = size <= MAX_FILE_BYTES && files.size < MAX_FILES;
    if (name === HEADER && isSmall) header = parseHeader(await readWhole(entry));
    else if (!header) break;
    else if (name === SNAPSHOT) hasSnapshot = await useSnapshot(Readable.from(verifySnapshot(entry))).then(() => true);
    else if (isSmall && isFileName(name)) files.set(name.slice(FILES.length), await readWhole(entry));
    else throw new UnusableArchive(`holds ${JSON.stringify(name)}, which no backup does`);
  }
  if (!header) throw new UnusableArchive('was not made by "compute-fleet backup"');
  const missing = hasSnapshot ? KEYS.find((key) => !files.get(key)?.length) : SNAPSHOT;
  if (missing) throw new UnusableArchive(`is damaged: it lacks ${missing}`);
  return { header, files };
}

function isFileName(name: string): boolean {
  return name.startsWith(`${FILES}/`) && !/\n|\/\.\.(\/|$)/.test(name);
}

function parseHeader(bytes: Buffer): BackupHeader {
  const json = parseObject(bytes.toString());
  if (Number(json?.format) > FORMAT) throw new UnusableArchive("was made by a newer release of pulumi-compute-fleet");
  const { data } = headerSchema.safeParse(json);
  if (!data) throw new UnusableArchive(`is damaged: its ${HEADER} cannot be read`);
  return data;
}

async function* verifySnapshot(entry: Entry): AsyncIterable<Uint8Array> {
  const hash = createHash("sha256");
  const digest: Uint8Array[] = [];
  let left = entry.header.size - DIGEST_BYTES;
  for await (const chunk of explainingFailures(entry)) {
    const end = Math.max(0, Math.min(left, chunk.length));
    hash.update(chunk.subarray(0, end));
    if (end < chunk.length) digest.push(chunk.subarray(end));
    left -= end;
    yield chunk;
  }
  if (!hash.digest().equals(Buffer.concat(digest)))
    throw new UnusableArchive("is damaged: its snapshot does not match etcd's checksum");
}

async function readWhole(entry: Entry): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of explainingFailures(entry)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

function discard(snapshot: Readable): Promise<void> {
  return finished(snapshot.resume());
}

/** Tells a failure to read from one of whoever uses what was read. */
async function* explainingFailures<T>(source: AsyncIterable<T>): AsyncIterable<T> {
  try {
    yield* source;
  } catch (error) {
    explainFailure(error);
  }
}

function explainFailure(error: unknown): never {
  const code = String(codeOf(error));
  if (code === "ENOENT") throw new UnusableArchive("does not exist");
  if (code === "EISDIR") throw new UnusableArchive("is a folder");
  if (/^E[A-Z]+$/.test(code)) throw new UnusableArchive(`cannot be read (${code})`);
  throw new UnusableArchive(`is damaged, or was not made by "compute-fleet backup" (${messageOf(error)})`);
}
