import { Command, InvalidArgumentError } from "commander";
import { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { isatty } from "node:tty";
import { codeOf, messageOf } from "../provider/common/errors";
import type { SandboxOptions } from "../sandbox";
import { exitCodeOf } from "../sandbox/processes";

const EXAMPLES = `
Examples:
  compute-fleet sandbox                                a shell with pulumi and kubectl
  compute-fleet sandbox -- pulumi up                   on a new stack named "sandbox"
  compute-fleet sandbox --kai                          a shell in which Jobs are scheduled on 16 GPUs
  compute-fleet sandbox --hosts 2 -- sh -c 'pulumi stack init dev && pulumi up --yes'`;

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** How long a command may take to end after a signal, before it is killed with the rest. */
const GRACE_MS = 30_000;
const NOT_EXECUTABLE = 126;
const NOT_FOUND = 127;

function parseCount(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("Give a whole number, 0 or more.");
  return Number(text);
}

const log = (line: string): void => console.error(`sandbox: ${line}`);

export function define(command: Command): void {
  command
    .description("Run a command, or a shell, against a throw-away Pulumi backend, cluster and hosts.")
    .argument("[command...]", "what to run (default: your shell)")
    .option("--hosts <count>", "SSH hosts that are ready to join; needs Linux and root", parseCount, 0)
    .option("--inventories <count>", "simulated Elemental hosts; 0 leaves Elemental out", parseCount, 3)
    .option("--kai", "run the real KAI Scheduler, with no network but loopback; needs Linux, and Go once")
    .option("--gpu-nodes <count>", "with --kai, simulated Nodes of 8 GPUs each (default: 2)", parseCount)
    .option("--kubernetes-version <version>", "the cluster's version (default: 1.34.3)")
    .passThroughOptions()
    .addHelpText("after", EXAMPLES)
    .action(async (argv: string[], options: SandboxOptions) => {
      process.exitCode = await runInSandbox(argv, { ...options, inventories: options.inventories || undefined });
    });
}

async function runInSandbox(argv: string[], options: SandboxOptions): Promise<number> {
  const { startSandbox } = await import("../sandbox");
  const { folderNeedingStack } = await import("../sandbox/first-stack");
  const project = folderNeedingStack(argv, process.cwd());
  const starting = new AbortController();
  let child: ChildProcess | undefined;
  for (const signal of SIGNALS)
    process.on(signal, () => (child ? forwardSignal(signal, child) : starting.abort(signal)));

  const sandbox = await startSandbox({ ...options, project, progress: log, signal: starting.signal }).catch(
    (error: unknown) => {
      if (!starting.signal.aborted) throw error;
    },
  );
  if (!sandbox) return exitCodeOf(null, starting.signal.reason as NodeJS.Signals);

  const [program = process.env.SHELL || "/bin/sh", ...args] = argv;
  try {
    if (argv.length === 0) log("Ready. Leaving this shell removes everything.");
    child = sandbox.spawn(program, args, { stdio: "inherit" });
    await once(child, "exit");
    return exitCodeOf(child.exitCode, child.signalCode);
  } catch (error) {
    log(`Cannot run ${program}: ${codeOf(error) === "ENOENT" ? "there is no such program" : messageOf(error)}.`);
    return codeOf(error) === "ENOENT" ? NOT_FOUND : NOT_EXECUTABLE;
  } finally {
    await sandbox.stop();
  }
}

function forwardSignal(signal: NodeJS.Signals, child: ChildProcess): void {
  // A terminal sends Ctrl-C to the command itself, and Pulumi takes a second one as an order to stop at once.
  if (signal === "SIGINT" && [0, 1, 2].some(isatty)) return;
  child.kill(signal);
  setTimeout(() => child.kill("SIGKILL"), GRACE_MS).unref();
}
