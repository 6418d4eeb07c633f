import { ChildProcess, SpawnOptions, spawn } from "node:child_process";
import { constants } from "node:os";
import { formatMs } from "../provider/common/duration";
import { FleetError, codeOf } from "../provider/common/errors";

export interface RunOptions {
  cwd?: string;
  /** Added to the sandbox's environment. `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv;
  /** What the command reads from standard input, which is otherwise empty. */
  input?: string | Uint8Array;
  /** The command is killed, and the call rejects, after this long. Default: 15 minutes. */
  timeoutMs?: number;
}

export interface RunResult {
  /** The exit code, or 128 plus the number of the signal that ended the command. */
  code: number;
  stdout: string;
  stderr: string;
}

export type Argv = readonly [string, ...string[]];
export type Progress = (line: string) => void;

const DEFAULT_TIMEOUT_MS = 15 * 60_000;
/** How long to wait for output that a command's orphans hold open. */
const LAST_OUTPUT_MS = 2000;

export function exitCodeOf(code: number | null, signal: NodeJS.Signals | null): number {
  return code ?? 128 + (signal ? constants.signals[signal] : 0);
}

export function lastLines(text: string, count: number = 15): string {
  return text.trimEnd().split("\n").slice(-count).join("\n");
}

export function isRunning(child: ChildProcess): boolean {
  return child.pid !== undefined && child.exitCode === null && child.signalCode === null;
}

/** SIGKILL for a process, or with a negative id for a group, that may be gone already. */
export function kill(id: number): void {
  try {
    process.kill(id, "SIGKILL");
  } catch (error) {
    if (codeOf(error) !== "ESRCH" && codeOf(error) !== "EPERM") throw error;
  }
}

export type Spawn = (argv: Argv, options: SpawnOptions) => ChildProcess;

const spawnPlainly: Spawn = ([command, ...args], options) => spawn(command, args, options);

/** Runs a command to its end, in a process group of its own so that a time-out takes its children too. */
export function run(argv: Argv, options: RunOptions = {}, start: Spawn = spawnPlainly): Promise<RunResult> {
  const { cwd, env, input, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  return new Promise((resolve, reject) => {
    const child = start(argv, { cwd, env, detached: true, stdio: "pipe" });
    let stdout = "";
    let stderr = "";
    child.stdout?.setEncoding("utf8").on("data", (text: string) => (stdout += text));
    child.stderr?.setEncoding("utf8").on("data", (text: string) => (stderr += text));
    // A command need not read its input.
    child.stdin?.on("error", () => undefined).end(input);

    let timer = setTimeout(() => {
      if (child.pid) kill(-child.pid);
      const output = lastLines(stdout + stderr, 40);
      reject(new FleetError(`${argv[0]} was killed after ${formatMs(timeoutMs)}. Its last output:\n${output}`));
    }, timeoutMs);
    child.on("error", (error) => {
      clearTimeout(timer);
      reject(new FleetError(`Cannot run ${argv[0]}${cwd ? ` in ${cwd}` : ""}: ${error.message}`));
    });
    child.on("exit", () => {
      clearTimeout(timer);
      const stopReading = (): void => [child.stdout, child.stderr].forEach((stream) => stream?.destroy());
      // The immediate lets a caller that was blocked meanwhile read what is waiting in the pipes.
      timer = setTimeout(() => setImmediate(stopReading), LAST_OUTPUT_MS);
    });
    child.on("close", (code, signal) => {
      clearTimeout(timer);
      resolve({ code: exitCodeOf(code, signal), stdout, stderr });
    });
  });
}

/** The output of a step that has to succeed. `goal` follows "Could not". */
export async function must(goal: string, running: Promise<RunResult>): Promise<string> {
  const { code, stdout, stderr } = await running;
  if (code !== 0) throw new FleetError(`Could not ${goal} (exit code ${code}):\n${lastLines(stderr || stdout)}`);
  return stdout;
}

/** Like `Promise.all`, but a failure waits for the other steps, so that none is still at work during clean-up. */
export async function allOf<T extends readonly unknown[] | []>(
  steps: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(steps);
  return Promise.all(steps);
}
