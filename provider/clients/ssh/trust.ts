// Whether to trust the key that a server shows.
import { listOf } from "../../common/text";
import { type Fingerprint, fingerprintOf, type KnownHosts, knownHostsName, keyTypeOf } from "./known-hosts";

/** A server, and what is known of its key before it is dialled. */
export interface KnownServer {
  host: string;
  port: number;
  /** `ssh.knownHosts`. Where there is one, no key is learnt. */
  pinned?: KnownHosts;
  /** The user's own `~/.ssh/known_hosts`. */
  personal?: KnownHosts;
  /** The key that it showed in an earlier deployment. */
  recorded?: Fingerprint;
}

export const NO_HOST_CERTIFICATES = "Host certificates are not supported, so a @cert-authority line does not count.";

/** Empty for a server that is seen for the first time. A pinned key comes first, which is how a new key is accepted. */
export function expectedKeys({ host, port, pinned, personal, recorded }: KnownServer): Fingerprint[] {
  const pins = pinned?.keysOf(host, port) ?? [];
  if (pins.length > 0) return pins;
  return recorded ? [recorded] : (personal?.keysOf(host, port) ?? []);
}

/** `blob` is the key that the server showed. */
function describeHowToPin({ host, port, pinned }: KnownServer, blob: Buffer): string {
  const line = `${knownHostsName(host, port)} ${keyTypeOf(fingerprintOf(blob))} ${blob.toString("base64")}`;
  return `If the key is right, put this line in ssh.knownHosts${pinned ? "" : ", with one for every other host"}: ${line}`;
}

/** Why a server that shows the key `blob` is refused. */
export function checkHostKey(server: KnownServer, blob: Buffer): string | undefined {
  const { host, port, pinned, personal, recorded } = server;
  const key = fingerprintOf(blob);
  const name = knownHostsName(host, port);
  if ((pinned ?? personal)?.revoked.includes(key)) {
    const file = pinned ? "ssh.knownHosts" : "~/.ssh/known_hosts";
    return `The host key of ${name} (${key}) is revoked in ${file}. Give the host a new one.`;
  }

  const expected = expectedKeys(server);
  if (pinned && expected.length === 0) {
    const reason = pinned.hasAuthorityFor(host, port) ? ` ${NO_HOST_CERTIFICATES}` : "";
    return `ssh.knownHosts has no key for ${name}.${reason} ${describeHowToPin(server, blob)}`;
  }
  // A recorded key may be of another type than the one that ssh chose. A new key may not: an intruder picks the type.
  const own = (personal?.keysOf(host, port) ?? []).filter((other) => !recorded || keyTypeOf(other) === keyTypeOf(key));
  if (own.length > 0 && !own.includes(key)) {
    return (
      `The host key of ${name} is ${key}, but ~/.ssh/known_hosts has ${listOf(own)}. Someone may be intercepting ` +
      `the connection. If that file is out of date, run "ssh-keygen -R '${name}'". If it means another machine, set ssh.knownHosts.`
    );
  }
  if (expected.length === 0 || expected.includes(key)) return undefined;
  return (
    `The host key of ${name} has changed: it is ${key}, not ${listOf(expected, "or")}. Someone may be intercepting ` +
    `the connection. ${describeHowToPin(server, blob)}`
  );
}

/** Why a server whose key is accepted gets no password, neither for the login nor for sudo. */
export function checkMaySendPassword(server: KnownServer, blob: Buffer): string | undefined {
  if (expectedKeys(server).length > 0) return undefined;
  return (
    `${knownHostsName(server.host, server.port)} asks for a password, which is not sent to a host key that is seen for ` +
    `the first time (${fingerprintOf(blob)}). ${describeHowToPin(server, blob)}`
  );
}
