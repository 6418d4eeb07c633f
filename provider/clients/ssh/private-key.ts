// Reads a private key in any format that OpenSSH or OpenSSL writes.
import { createPrivateKey, type JsonWebKey, type KeyObject } from "node:crypto";
import { type ParsedKey, utils } from "ssh2";
import { FleetError } from "../../common/errors";

/** sshd refuses a shorter one. */
const MIN_RSA_BITS = 1024;
const CURVES = ["prime256v1", "secp384r1", "secp521r1"];
const USE_ANOTHER = 'Use an Ed25519, ECDSA or RSA key, as "ssh-keygen" makes.';

/** A key as editors, Windows and secret stores hand it back: with a byte order mark, CRLF or indentation. */
function normalizeKey(text: string): string {
  return text
    .trim()
    .split(/\r\n?|\n/)
    .map((line) => line.trim())
    .join("\n");
}

function encodeString(content: string | Buffer): Buffer {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(Buffer.byteLength(content));
  return Buffer.concat([length, Buffer.from(content)]);
}

/** OpenSSH's own container is the only form in which ssh2 reads an Ed25519 key. */
function encodeEd25519({ x = "", d = "" }: JsonWebKey): string {
  const [point, seed] = [Buffer.from(x, "base64url"), Buffer.from(d, "base64url")];
  const publicKey = Buffer.concat([encodeString("ssh-ed25519"), encodeString(point)]);
  const [checkWords, comment, oneKey] = [Buffer.alloc(8), encodeString(""), Buffer.of(0, 0, 0, 1)];
  const secret = Buffer.concat([checkWords, publicKey, encodeString(Buffer.concat([seed, point])), comment]);
  const header = [Buffer.from("openssh-key-v1\0"), ...["none", "none", ""].map(encodeString), oneKey];
  const body = Buffer.concat([...header, encodeString(publicKey), encodeString(secret)]);
  return `-----BEGIN OPENSSH PRIVATE KEY-----\n${body.toString("base64")}\n-----END OPENSSH PRIVATE KEY-----`;
}

function encodeForSsh2(key: KeyObject): string | Buffer {
  const { asymmetricKeyType: type, asymmetricKeyDetails: { namedCurve = "" } = {} } = key;
  if (type === "rsa") return key.export({ type: "pkcs1", format: "pem" });
  if (type === "ed25519") return encodeEd25519(key.export({ format: "jwk" }));
  if (type !== "ec" || !CURVES.includes(namedCurve)) {
    throw new FleetError(`The private key is of the type ${namedCurve || type}, which SSH cannot use. ${USE_ANOTHER}`);
  }
  // The detour names the curve, where the file spells out its parameters.
  const named = createPrivateKey({ key: key.export({ format: "jwk" }), format: "jwk" });
  return named.export({ type: "sec1", format: "pem" });
}

function decodePem(text: string, passphrase: string | undefined): KeyObject | undefined {
  try {
    return createPrivateKey({ key: text, passphrase });
  } catch {
    return undefined;
  }
}

/** `reason` is ssh2's. */
function describeUnreadableKey(text: string, passphrase: string | undefined, reason: string): string {
  if (/key type: sk-/.test(reason)) {
    return `The private key is on a hardware token, which ssh can use and this package cannot. ${USE_ANOTHER}`;
  }
  const container = Buffer.from(/OPENSSH PRIVATE KEY-----\n([^-]*)/.exec(text)?.[1] ?? "", "base64");
  if (container.includes("chacha20-poly1305") || /cipher/i.test(reason)) {
    return 'The private key is encrypted with a cipher that this package lacks. "ssh-keygen -p -Z aes256-ctr -f KEY" changes it.';
  }
  if (/passphrase/i.test(reason) || text.includes("ENCRYPTED") || container.includes("bcrypt")) {
    return `The private key's passphrase is ${passphrase ? "wrong" : "missing"}. Correct "passphrase".`;
  }
  return text.startsWith("PuTTY")
    ? 'The private key is in a format of PuTTY that cannot be read. "puttygen KEY -O private-openssh -o NEW" converts it.'
    : "The private key cannot be read. Give the whole content of the file, with its line breaks, and not its path.";
}

/** Throws if it cannot log in anywhere. No message quotes the key. */
export function readPrivateKey(given: string, passphrase: string | undefined): ParsedKey {
  const text = normalizeKey(given);
  const pem = decodePem(text, passphrase);
  const key =
    pem && pem.asymmetricKeyType !== "dsa" ? utils.parseKey(encodeForSsh2(pem)) : utils.parseKey(text, passphrase);
  if (key instanceof Error) {
    throw new FleetError(
      pem ? `The private key is a DSA key. ${USE_ANOTHER}` : describeUnreadableKey(text, passphrase, key.message),
    );
  }
  if (!key.isPrivateKey()) {
    throw new FleetError(
      '"privateKey" holds a public key. Give the private one, or move it to "publicKey" to use the SSH agent.',
    );
  }
  const bits =
    key.type === "ssh-rsa" ? createPrivateKey(key.getPrivatePEM()).asymmetricKeyDetails?.modulusLength : undefined;
  if (bits && bits < MIN_RSA_BITS) {
    throw new FleetError(
      `The private key has ${bits} bits, and sshd wants at least ${MIN_RSA_BITS}. Use a longer one.`,
    );
  }
  return key;
}
