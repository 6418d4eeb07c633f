import type { Duplex } from "node:stream";
import { Client, type ServerHostKeyAlgorithm } from "ssh2";
import { formatMs } from "../common/duration";
import { codeOf, FleetError } from "../common/errors";
import { listOf, quote } from "../common/text";
import { type Fingerprint, fingerprintOf, knownHostsName, typeOf } from "./known-hosts";
import { asOffered, authMethods, type Login } from "./login";

export interface Server {
  host: string;
  port: number;
  login: Login;
  /** With none, any key that is not revoked is accepted. */
  trusted: Fingerprint[];
  revoked?: Fingerprint[];
}

export interface Dialled {
  client: Client;
  hostKey: Fingerprint;
}

/** Nothing answers, or the connection broke. */
export class HostUnreachable extends FleetError {}
export class HostKeyChanged extends FleetError {}

const KEEPALIVE = { keepaliveInterval: 5000, keepaliveCountMax: 4 };
const ALGORITHMS: ServerHostKeyAlgorithm[] = [
  "ssh-ed25519",
  "ecdsa-sha2-nistp256",
  "ecdsa-sha2-nistp384",
  "ecdsa-sha2-nistp521",
  "rsa-sha2-512",
  "rsa-sha2-256",
  "ssh-rsa",
];

/** A server has keys of several types, and only one of a type that we know can be recognised. */
function algorithmsFor(trusted: Fingerprint[]): ServerHostKeyAlgorithm[] {
  const isKnown = (algorithm: string): boolean =>
    trusted.some((key) => typeOf(key) === algorithm.replace(/^rsa-.*/, "ssh-rsa"));
  return [...ALGORITHMS.filter(isKnown), ...ALGORITHMS.filter((algorithm) => !isKnown(algorithm))];
}

function distrust({ host, port, trusted, revoked }: Server, blob: Buffer): HostKeyChanged | undefined {
  const key = fingerprintOf(blob);
  const name = knownHostsName(host, port);
  if (revoked?.includes(key)) {
    return new HostKeyChanged(
      `The host key of ${name} (${key}) is revoked in ssh.knownHosts. Give the host a new one.`,
    );
  }
  if (trusted.length === 0 || trusted.includes(key)) return undefined;
  return new HostKeyChanged(
    `The host key of ${name} has changed: it is ${key}, not ${listOf(trusted, "or")}. Someone may be intercepting ` +
      `the connection. If the new key is right, put this line in ssh.knownHosts: ${name} ${typeOf(key)} ${blob.toString("base64")}`,
  );
}

/** Connects and logs in, once: a second try with a wrong password would only get the account locked. */
export function dial(server: Server, timeoutMs: number, tunnel?: Duplex): Promise<Dialled> {
  const { host, port, login } = server;
  return new Promise((resolve, reject) => {
    const methods = authMethods(login, process.env.SSH_AUTH_SOCK);
    const client = new Client();
    let hostKey = "";
    const fail = (error: Error): void => {
      reject(error);
      client.destroy();
    };
    const unreachable = (cause: string): void =>
      fail(new HostUnreachable(`Cannot connect to ${host} port ${port}: ${cause}.`));

    client.on("ready", () => resolve({ client: client.setNoDelay(true), hostKey }));
    client.on("close", () => unreachable("the connection was closed"));
    client.on("error", (error) => {
      if (error.level === "agent") {
        fail(new FleetError(`The SSH agent cannot be used (${error.message}). Check SSH_AUTH_SOCK.`));
      } else if (error.level === "client-authentication") {
        const what = listOf(
          [login.privateKey && "private key", login.password && "password"].flatMap((name) => name || []),
        );
        fail(
          new FleetError(
            `${host} refuses the ${what || "SSH agent's keys"} of ${quote(login.username)}. Correct the credentials.`,
          ),
        );
      } else {
        const code = codeOf(error);
        const cause = typeof code === "string" ? code : error.message;
        unreachable(error.level === "client-timeout" ? `no answer within ${formatMs(timeoutMs)}` : cause);
      }
    });
    client.connect({
      ...(tunnel ? { sock: tunnel } : { host, port }),
      ...KEEPALIVE,
      username: login.username,
      readyTimeout: timeoutMs,
      algorithms: { serverHostKey: algorithmsFor(server.trusted) },
      hostVerifier: (blob: Buffer) => {
        const problem = distrust(server, blob);
        if (problem) reject(problem);
        hostKey = fingerprintOf(blob);
        return !problem;
      },
      authHandler: (offered: string[] | null, _partial, next) => {
        // Asking with no credentials first reveals which methods the server offers.
        if (offered === null && methods[0]?.type === "password")
          return next({ type: "none", username: login.username });
        const method = methods.shift();
        next(method ? asOffered(method, offered ?? []) : (false as never));
      },
    });
  });
}
