import type { Duplex, Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import type { Client, ClientChannel } from "ssh2";
import { formatMs } from "../../common/duration";
import { FleetError, messageOf } from "../../common/errors";
import { quote } from "../../common/text";
import { backOffMs, Deadline, withTimeout, TimedOut } from "../../common/wait";
import { dial, HostKeyChanged, HostUnreachable, NoAnswerYet, type SshConnection, type SshServer } from "./dial";
import type { Fingerprint } from "./known-hosts";

export interface SshCommand {
  /** For `sh -e`. It shows in the host's process list, so it is our own constant text. */
  script: string;
  /** Everything else reaches the script here, as data that no shell parses. */
  env?: Record<string, string>;
  timeoutMs: number;
  /** What the script reads. Left out, nothing. */
  input?: Readable;
  /** Takes the text that the script prints, however long, in place of the result. */
  output?: Writable;
}

export interface SshResult {
  code: number;
  stdout: string;
  stderr: string;
}

const READY = "compute-fleet-ready";
const PROMPT = "compute-fleet-password:";
/** RFC 4254's reason for a channel that the server's configuration forbids. */
const PROHIBITED = 1;
const OUTPUT_LIMIT = 1024 * 1024;

/** The one command line that is ever sent. It reads `NAME=value` lines up to a lone dot, then runs the script. */
const RECEIVER = [
  `echo ${READY}`,
  'while IFS= read -r line && [ "$line" != . ]; do pair=$(printf "%b." "$line"); export "${pair%.}"; done',
  '[ "$line" = . ] || exit 70',
  'export PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin"',
  'exec sh -ec "$in_script"',
].join("; ");

function payloadOf({ script, env }: SshCommand): string {
  const pairs = Object.entries({ ...env, in_script: script }).map(([name, value]) => `${name}=${value}`);
  return [...pairs.map((pair) => pair.replaceAll("\\", "\\\\").replaceAll("\n", "\\n")), ".", ""].join("\n");
}

/** Dials until the server answers or the time is up. A login is tried once. */
async function connect(
  server: SshServer,
  timeoutMs: number,
  openTunnel: (deadline: Deadline) => Promise<Duplex> | undefined,
): Promise<SshConnection> {
  const deadline = new Deadline(timeoutMs);
  for (let attempt = 0; ; attempt++) {
    try {
      return await dial(server, deadline, await openTunnel(deadline));
    } catch (error) {
      const pauseMs = backOffMs(attempt, 250, 5000);
      // A last try with no time left would hide the cause behind a time-out.
      if (!(error instanceof NoAnswerYet) || pauseMs + 500 > deadline.remainingMs) throw error;
      await sleep(pauseMs);
    }
  }
}

/** One logged-in connection, on which scripts run as root. */
export class SshSession {
  readonly hostKey: Fingerprint;
  private readonly passwordRefusal: string | undefined;
  private readonly waiting = new Set<(error: Error) => void>();
  private client: Client;
  private closed = false;
  private redialling?: Promise<void>;

  private constructor(
    connection: SshConnection,
    private readonly server: SshServer,
    private readonly bastion: SshSession | undefined,
  ) {
    this.hostKey = connection.hostKey;
    this.passwordRefusal = connection.passwordRefusal;
    this.client = this.watch(connection.client);
  }

  static async open(server: SshServer, timeoutMs: number, bastion?: SshSession): Promise<SshSession> {
    const connection = await connect(server, timeoutMs, (deadline) => bastion?.tunnelTo(server, deadline));
    return new SshSession(connection, server, bastion);
  }

  get isLost(): boolean {
    return this.closed;
  }

  /** Logs in anew, to the same host key. If that fails, the old connection stays. No command may be under way. */
  redial(timeoutMs: number): Promise<void> {
    const replace = async (): Promise<void> => {
      const { bastion, client: old } = this;
      if (bastion?.isLost) await bastion.redial(timeoutMs);
      const server = { ...this.server, recorded: this.hostKey };
      const { client } = await connect(server, timeoutMs, (deadline) => bastion?.tunnelTo(server, deadline));
      this.client = this.watch(client);
      this.closed = false;
      old.end().destroy();
    };
    return (this.redialling ??= replace().finally(() => (this.redialling = undefined)));
  }

  onLoss(listener: () => void): void {
    this.waiting.add(listener);
  }

  async run(command: SshCommand): Promise<SshResult> {
    const { username } = this.server.login;
    const line = `${username === "root" ? "" : `sudo -H -S -p ${PROMPT} `}sh -c '${RECEIVER}'`;
    let channel: ClientChannel | undefined;
    try {
      return await this.within(command.timeoutMs, "the command", async () => {
        channel = await promisify<string, ClientChannel>(this.client.exec.bind(this.client))(line);
        return this.exchange(channel, command);
      });
    } finally {
      channel?.close();
    }
  }

  /** Copies a local file over SFTP, as the user who logged in. */
  upload(from: string, to: string, timeoutMs: number): Promise<void> {
    return this.within(timeoutMs, `the upload of ${quote(from)}`, async () => {
      const sftp = await promisify(this.client.sftp.bind(this.client))();
      await promisify<string, string, void>(sftp.fastPut.bind(sftp))(from, to).finally(() => sftp.end());
    });
  }

  close(): void {
    this.client.end().destroy();
  }

  private watch(client: Client): Client {
    const onLoss = (): void => {
      if (client !== this.client) return;
      this.closed = true;
      for (const reject of this.waiting) reject(this.lost());
    };
    return client.on("error", onLoss).on("close", onLoss);
  }

  private async tunnelTo({ host, port }: SshServer, deadline: Deadline): Promise<Duplex> {
    const forward = promisify<string, number, string, number, ClientChannel>(this.client.forwardOut.bind(this.client));
    const failure = `Cannot connect to ${host} port ${port} through the bastion`;
    const refuse = (error: Error & { reason?: number }): never => {
      if (error.reason !== PROHIBITED)
        throw new NoAnswerYet(`${failure}: ${error.message.replace(/^.*failure: /, "")}.`);
      throw new FleetError(
        `${failure}, which forbids forwarding. Allow it there, with AllowTcpForwarding and PermitOpen.`,
      );
    };
    try {
      return await this.within(deadline.remainingMs, "the connection", () =>
        forward("127.0.0.1", 0, host, port).catch(refuse),
      );
    } catch (error) {
      throw error instanceof TimedOut
        ? new HostUnreachable(`${failure}: no answer within ${formatMs(deadline.totalMs)}.`)
        : error;
    }
  }

  /** The password is sent only when sudo asks, and the payload only once sudo is out of the way. */
  private exchange(channel: ClientChannel, command: SshCommand): Promise<SshResult> {
    const { username, password, sudoPassword = password } = this.server.login;
    return new Promise((resolve, reject) => {
      let [stdout, stderr, started, asked] = ["", "", false, false];
      channel.setEncoding("utf8").on("data", (text: string) => {
        if (started && command.output) return;
        stdout = (stdout + text).slice(-OUTPUT_LIMIT);
        if (started || !stdout.includes(`${READY}\n`)) return;
        // Whatever came before is printed by a login script.
        [stdout, stderr, started] = ["", "", true];
        channel.write(payloadOf(command));
        if (command.output) channel.pipe(command.output);
        if (command.input) command.input.pipe(channel);
        else channel.end();
      });
      channel.stderr.setEncoding("utf8").on("data", (text: string) => {
        stderr = (stderr + text).slice(-OUTPUT_LIMIT);
        if (started || !stderr.includes(PROMPT)) return;
        if (asked || !sudoPassword) {
          const problem = asked ? "refuses the password of" : "wants a password from";
          reject(new FleetError(`sudo ${problem} ${quote(username)}. Set "sudoPassword" in the credentials.`));
        } else if (this.passwordRefusal) {
          reject(new HostKeyChanged(this.passwordRefusal));
        } else {
          [stderr, asked] = ["", true];
          channel.write(`${sudoPassword}\n`);
        }
      });
      channel.on("error", reject).on("close", (code: number | null | undefined) => {
        if (started) return resolve({ code: code ?? -1, stdout, stderr });
        const said = (stderr || stdout).trim().split("\n").at(-1) || "no shell";
        const hint = /\btty\b/.test(said)
          ? `Unlike ssh -t, this package opens no terminal. Add "Defaults:${username} !requiretty" to sudoers, or use root.`
          : "Use root, or a user with sudo.";
        reject(new FleetError(`${quote(username)} cannot run commands as root (${said}). ${hint}`));
      });
    });
  }

  private async within<T>(timeoutMs: number, what: string, work: () => Promise<T>): Promise<T> {
    if (this.closed) throw this.lost();
    let reject: (error: Error) => void = () => undefined;
    const loss = new Promise<never>((_, onLoss) => this.waiting.add((reject = onLoss)));
    const expired = (): Error => new TimedOut(`Timed out after ${formatMs(timeoutMs)} waiting for ${what}.`);
    try {
      return await withTimeout(Promise.race([loss, work()]), timeoutMs, expired);
    } catch (error) {
      throw error instanceof FleetError ? error : new FleetError(`SSH failed at ${what}: ${messageOf(error)}.`);
    } finally {
      this.waiting.delete(reject);
    }
  }

  private lost(): HostUnreachable {
    return new HostUnreachable(`The connection to ${this.server.host} was lost.`);
  }
}
