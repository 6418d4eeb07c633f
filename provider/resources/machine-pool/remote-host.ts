import { PassThrough } from "node:stream";
import { finished } from "node:stream/promises";
import { formatMs } from "../../common/duration";
import { FleetError } from "../../common/errors";
import { type Deadline, TimedOut } from "../../common/wait";
import type { SshCommand, SshSession } from "../../clients/ssh/session";
import type { Redactor } from "../../framework/redactor";

/** A named script. It is constant text, and reads its inputs from variables that start with `in_`. */
export interface HostScript {
  name: string;
  script: string;
  minutes: number;
  /** Gets the proxies of `setup.env`. kubeadm must not: it copies them, with their passwords, into its pods. */
  usesProxy?: boolean;
}

export type Inputs = Record<string, string | boolean | undefined>;

/** What the pool keeps on a host. */
export const STATE = "/var/lib/compute-fleet";
export const LOCK = "/run/compute-fleet.lock";
export const CRI_SOCKET = "unix:///run/containerd/containerd.sock";
export const BACKUPS = "/var/backups/compute-fleet";
export const LOGS = "/var/log/compute-fleet";
const TIMED_OUT = [124, 137];
const READ_TIMEOUT_MS = 120_000;

/**
 * A step writes to a log and not to the connection, so it finishes even if the deployment is killed, and the lock
 * makes the next deployment wait for that. A reset ends by removing the logs, its own too.
 */
const SUPERVISOR = `
mkdir -p -m 700 ${LOGS}
log=${LOGS}/$in_step.log
code=0
flock -o -w "$in_seconds" ${LOCK} timeout -k 5 "$in_seconds" sh -ec "$in_body" </dev/null >"$log" 2>&1 || code=$?
[ ! -e "$log" ] || tail -n 16 "$log"
exit $code`;

function variables(inputs: Inputs): Record<string, string> {
  const text = (value: Inputs[string]): string => (value === true ? "yes" : value || "");
  return Object.fromEntries(Object.entries(inputs).map(([name, value]) => [`in_${name}`, text(value)]));
}

export const indent = (text: string): string => text.trimEnd().replace(/^/gm, "  ");

interface RemoteOptions {
  deadline: Deadline;
  redactor: Pick<Redactor, "redactOutput">;
  env?: Record<string, string>;
  progress(message: string): void;
}

/** A host that is logged in to. No command on it outlasts the operation's deadline. */
export class RemoteHost {
  constructor(
    readonly address: string,
    readonly session: SshSession,
    private readonly operation: RemoteOptions,
  ) {}

  /** Runs a script that changes nothing, and returns its output. */
  async read(script: string, inputs: Inputs = {}, limitMs: number = READ_TIMEOUT_MS): Promise<string> {
    const { remainingMs, totalMs, hint } = this.operation.deadline;
    const timeoutMs = Math.min(limitMs, remainingMs);
    return this.run({ script, env: variables(inputs), timeoutMs }).catch((error: unknown) => {
      if (!(error instanceof TimedOut) || timeoutMs === limitMs) throw error;
      throw new TimedOut(`Timed out after ${formatMs(totalMs)} waiting for ${this.address} to answer. ${hint}`);
    });
  }

  /** The same, for a script that needs the variables of `setup.env`, or minutes. */
  query(step: HostScript, inputs: Inputs): Promise<string> {
    const timeoutMs = this.begin(step.name, step.minutes);
    return this.run({ script: step.script, env: { ...this.envOf(step), ...variables(inputs) }, timeoutMs });
  }

  /** Feeds the text that `sender` prints here to `receiver` on another host. It touches no disk on the way. */
  async pipe(sender: string, to: RemoteHost, receiver: string, inputs: Inputs): Promise<void> {
    const shared = { env: variables(inputs), timeoutMs: this.begin("copy", 30) };
    const stream = new PassThrough();
    await Promise.all([
      this.run({ ...shared, script: sender, output: stream }),
      to.run({ ...shared, script: receiver, input: stream }),
    ]);
  }

  /** Runs a script that reads or prints more than would fit in memory. It ends with the connection. */
  async stream(step: HostScript, inputs: Inputs, streams: Pick<SshCommand, "input" | "output">): Promise<void> {
    const timeoutMs = this.begin(step.name, step.minutes);
    const running = this.run({ script: step.script, env: variables(inputs), timeoutMs, ...streams });
    await Promise.all([running, streams.input && finished(streams.input)]);
  }

  /** Runs a step, and returns the end of its log. */
  async change(step: HostScript, inputs: Inputs = {}): Promise<string> {
    const { name, script, minutes } = step;
    const timeoutMs = this.begin(name, minutes);
    const { code, stdout, stderr } = await this.session.run({
      script: SUPERVISOR,
      env: {
        ...this.envOf(step),
        ...variables({ ...inputs, step: name, body: script, seconds: String(Math.ceil(timeoutMs / 1000)) }),
      },
      timeoutMs: timeoutMs + 15_000,
    });
    if (code === 0) return stdout;
    const outcome = TIMED_OUT.includes(code)
      ? `was stopped at its limit of ${formatMs(timeoutMs)}`
      : `failed with code ${code}`;
    throw new FleetError(
      `The step "${name}" ${outcome}. The end of ${LOGS}/${name}.log:\n${indent(this.redact(stdout + stderr) || "(empty)")}`,
    );
  }

  upload(from: string, to: string): Promise<void> {
    return this.session.upload(from, to, this.begin("upload", 30));
  }

  /** The same connection, whose steps get `env` in place of `setup.env`. */
  withEnv(env: Record<string, string>): RemoteHost {
    return new RemoteHost(this.address, this.session, { ...this.operation, env });
  }

  /** For output that goes into a message. */
  redact(output: string): string {
    return this.operation.redactor.redactOutput(output);
  }

  private envOf({ usesProxy }: HostScript): Record<string, string> {
    const env = Object.entries(this.operation.env ?? {});
    return Object.fromEntries(env.filter(([key]) => usesProxy || !/_proxy$/i.test(key)));
  }

  private async run(command: SshCommand): Promise<string> {
    const { code, stdout, stderr } = await this.session.run(command);
    if (code === 0) return stdout;
    const lastLine = this.redact(stderr).trim().split("\n").at(-1);
    throw new FleetError(lastLine || `A command ended with code ${code}.`);
  }

  /** Announces a step, and returns the time that it may take. */
  private begin(name: string, minutes: number): number {
    const { remainingMs, totalMs, hint } = this.operation.deadline;
    if (remainingMs < 1000)
      throw new FleetError(`Timed out after ${formatMs(totalMs)}, before the step "${name}". ${hint}`);
    this.operation.progress(`${this.address}: ${name}`);
    return Math.min(minutes * 60_000, remainingMs);
  }
}
