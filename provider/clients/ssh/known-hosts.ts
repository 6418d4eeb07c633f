import { createHash, createHmac } from "node:crypto";
import { readFile } from "node:fs/promises";
import { codeOf, FleetError } from "../../common/errors";
import { expandHome } from "../../common/text";

/** A host key as `ssh-keygen -l` names it: `ssh-ed25519 SHA256:…`. */
export type Fingerprint = string;

const MARKERS = ["@cert-authority", "@revoked"];

interface Entry {
  marker?: string;
  hosts: string;
  key: Fingerprint;
}

/** `blob` is a public key in SSH's wire format, which starts with its type. */
export function fingerprintOf(blob: Buffer): Fingerprint {
  const type = blob.length > 4 ? blob.toString("latin1", 4, 4 + blob.readUInt32BE()) : "";
  return `${type} SHA256:${createHash("sha256").update(blob).digest("base64").replace(/=+$/, "")}`;
}

export function keyTypeOf(key: Fingerprint): string {
  return key.slice(0, key.indexOf(" "));
}

/** How a known_hosts file names a server. */
export function knownHostsName(host: string, port: number): string {
  return port === 22 ? host : `[${host}]:${port}`;
}

function parseLine(line: string): Entry | undefined {
  const words = line.split(/\s+/);
  const marker = words[0]?.startsWith("@") ? words.shift() : undefined;
  const [hosts, type, encoded] = words;
  if (!hosts || !encoded || (marker && !MARKERS.includes(marker))) return undefined;
  const key = fingerprintOf(Buffer.from(encoded, "base64"));
  return keyTypeOf(key) === type ? { marker, hosts, key } : undefined;
}

function parseLines(text: string): { number: number; entry?: Entry }[] {
  return text.split(/\r\n?|\n/).flatMap((raw, index) => {
    const line = raw.trim();
    return line === "" || line.startsWith("#") ? [] : [{ number: index + 1, entry: parseLine(line) }];
  });
}

export function findBadKnownHostsLine(text: string): number | undefined {
  return parseLines(text).find(({ entry }) => !entry)?.number;
}

function matches(hosts: string, name: string): boolean {
  const [, salt, hash] = /^\|1\|([^|]+)\|(.+)$/.exec(hosts) ?? [];
  if (salt) return createHmac("sha1", Buffer.from(salt, "base64")).update(name.toLowerCase()).digest("base64") === hash;
  const matching = hosts.split(",").filter((pattern) => {
    const literal = pattern.replace(/^!/, "").replace(/[^\w*?]/g, "\\$&");
    return new RegExp(`^${literal.replace(/\*+/g, ".*").replaceAll("?", ".")}$`, "i").test(name);
  });
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith("!"));
}

/** The text of an OpenSSH known_hosts file. */
export class KnownHosts {
  private readonly entries: Entry[];

  constructor(text: string) {
    this.entries = parseLines(text).flatMap(({ entry }) => entry ?? []);
  }

  keysOf(host: string, port: number): Fingerprint[] {
    const name = knownHostsName(host, port);
    return this.entries.filter((entry) => !entry.marker && matches(entry.hosts, name)).map((entry) => entry.key);
  }

  hasAuthorityFor(host: string, port: number): boolean {
    const name = knownHostsName(host, port);
    return this.entries.some((entry) => entry.marker === "@cert-authority" && matches(entry.hosts, name));
  }

  get revoked(): Fingerprint[] {
    return this.entries.filter((entry) => entry.marker === "@revoked").map((entry) => entry.key);
  }
}

/** The file that the user's own `ssh` keeps. Like `ssh`, this passes over lines that it cannot read. */
export async function readPersonalKnownHosts(): Promise<KnownHosts> {
  const path = expandHome("~/.ssh/known_hosts");
  const text = await readFile(path, "utf8").catch((error: unknown) => {
    if (codeOf(error) === "ENOENT") return "";
    throw new FleetError(`Cannot read ${path} (${String(codeOf(error))}). Make it readable, or set ssh.knownHosts.`);
  });
  return new KnownHosts(text);
}
