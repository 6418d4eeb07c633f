import type { Duplex } from "node:stream";
import { Client, type ServerHostKeyAlgorithm } from "ssh2";
import { formatMs } from "../../common/duration";
import { codeOf, FleetError } from "../../common/errors";
import type { Deadline } from "../../common/wait";
import { type Fingerprint, fingerprintOf, keyTypeOf } from "./known-hosts";
import { adaptToOffered, authMethods, describeRefusedLogin, type SshLogin } from "./login";
import { expectedKeys, checkHostKey, type KnownServer, checkMaySendPassword } from "./trust";

export interface SshServer extends KnownServer {
  login: SshLogin;
}

export interface SshConnection {
  client: Client;
  hostKey: Fingerprint;
  /** Why this server must be sent no password. */
  passwordRefusal?: string;
}

/** Nothing answers, or the connection broke. */
export class HostUnreachable extends FleetError {}
/** It happened before any credential was offered, as while a host boots, so another try does no harm. */
export class NoAnswerYet extends HostUnreachable {}
/** The server's key is not the known one, or too little is known of it. */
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
    trusted.some((key) => keyTypeOf(key) === algorithm.replace(/^rsa-.*/, "ssh-rsa"));
  return [...ALGORITHMS.filter(isKnown), ...ALGORITHMS.filter((algorithm) => !isKnown(algorithm))];
}

/** Connects and logs in, once: a second try with a wrong password would only get the account locked. */
export function dial(server: SshServer, deadline: Deadline, tunnel?: Duplex): Promise<SshConnection> {
  const { host, port, login } = server;
  return new Promise((resolve, reject) => {
    const methods = authMethods(login, process.env.SSH_AUTH_SOCK);
    const client = new Client();
    let hostKey = "";
    let passwordRefusal: string | undefined;
    let Unreachable = NoAnswerYet;
    const fail = (error: Error): void => {
      reject(error);
      client.destroy();
    };
    const unreachable = (cause: string): void =>
      fail(new Unreachable(`Cannot connect to ${host} port ${port}: ${cause}.`));

    client.on("ready", () => resolve({ client: client.setNoDelay(true), hostKey, passwordRefusal }));
    client.on("close", () => unreachable("the connection was closed"));
    client.on("error", (error) => {
      if (error.level === "agent") {
        fail(
          new FleetError(
            `The SSH agent cannot be used (${error.message}). Check SSH_AUTH_SOCK, and that "ssh-add -L" lists the key.`,
          ),
        );
      } else if (error.level === "client-authentication" || /too many authentication/i.test(error.message)) {
        fail(new FleetError(describeRefusedLogin(host, login, error.level !== "client-authentication")));
      } else {
        const code = codeOf(error);
        const cause = typeof code === "string" ? code : error.message;
        unreachable(error.level === "client-timeout" ? `no answer within ${formatMs(deadline.totalMs)}` : cause);
      }
    });
    client.connect({
      ...(tunnel ? { sock: tunnel } : { host, port }),
      ...KEEPALIVE,
      username: login.username,
      readyTimeout: Math.max(deadline.remainingMs, 1),
      algorithms: { serverHostKey: algorithmsFor(expectedKeys(server)) },
      hostVerifier: (blob: Buffer) => {
        const problem = checkHostKey(server, blob);
        if (problem) reject(new HostKeyChanged(problem));
        passwordRefusal = checkMaySendPassword(server, blob);
        hostKey = fingerprintOf(blob);
        return !problem;
      },
      authHandler: (offered: string[] | null, _partial, next) => {
        // Asking with no credentials first reveals which methods the server offers.
        if (offered === null && methods[0]?.type === "password")
          return next({ type: "none", username: login.username });
        const method = methods.shift();
        Unreachable = HostUnreachable;
        if (method?.type === "password" && passwordRefusal) return fail(new HostKeyChanged(passwordRefusal));
        next(method ? adaptToOffered(method, offered ?? []) : (false as never));
      },
    });
  });
}
