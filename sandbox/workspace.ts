import { ChildProcess, SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, mkdtempSync, openSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { FleetError } from "../provider/common/errors";
import { Deadline, NotYet, waitFor } from "../provider/common/wait";
import { sandboxEnvironment } from "./environment";
import type { Chore } from "./janitor";
import { Argv, Progress, RunOptions, RunResult, exitCodeOf, isRunning, kill, lastLines, run } from "./processes";

const START_UP_MS = 5 * 60_000;

/** A sandbox's folder and processes. All that is made through it is gone after `close`, or when this process dies. */
export class Workspace {
  readonly directory: string = realpathSync(mkdtempSync(join(tmpdir(), "compute-fleet-")));
  readonly env: NodeJS.ProcessEnv = sandboxEnvironment(process.env, this.directory);
  /** The command that leads into the lab's network, once there is one. */
  entrance: Argv | [] = [];

  private readonly janitor: ChildProcess;
  private readonly servers = new Map<string, ChildProcess>();
  private readonly dispensable = new Set<string>();
  private readonly closing = new AbortController();
  private closed?: Promise<void>;

  constructor(readonly progress: Progress) {
    for (const folder of ["bin", "home", "logs", "state"]) mkdirSync(this.path(folder));
    // Without one, zsh opens with its questions for new users.
    this.write("home/.zshrc", "");
    this.janitor = spawn(process.execPath, [join(__dirname, "janitor.js"), this.directory], {
      detached: true,
      cwd: "/",
      env: {},
      stdio: ["pipe", "ignore", "pipe"],
    });
    this.janitor.stdin?.on("error", () => undefined);
    // A forgotten sandbox must not keep its owner alive.
    this.janitor.unref();
    (this.janitor.stderr as Socket).unref();
  }

  /** Aborts when the workspace closes. */
  get signal(): AbortSignal {
    return this.closing.signal;
  }

  path(...parts: string[]): string {
    return join(this.directory, ...parts);
  }

  write(name: string, content: string, mode: number = 0o600): string {
    this.signal.throwIfAborted();
    const path = this.path(name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { mode });
    return path;
  }

  tellJanitor(chore: Chore): void {
    if (!this.closed) this.janitor.stdin?.write(`${JSON.stringify(chore)}\n`);
  }

  /** Starts a command in the sandbox's environment and network. */
  spawn(argv: Argv, options: SpawnOptions = {}): ChildProcess {
    return this.launch([...this.entrance, ...argv], { ...options, env: { ...this.env, ...options.env } });
  }

  run(argv: Argv, options: RunOptions = {}): Promise<RunResult> {
    return run(argv, options, (...args) => this.spawn(...args));
  }

  /** Runs an installer, which needs the user's own network and settings. */
  runOutside(argv: Argv, options: RunOptions = {}): Promise<RunResult> {
    const env = { ...process.env, COMPUTE_FLEET_SANDBOX: this.directory, ...options.env };
    return run(argv, { ...options, env }, (...args) => this.launch(...args));
  }

  /** Starts a process that should run until it is stopped. It logs to `logs/NAME.log`. */
  startServer(name: string, argv: Argv, options: { env?: NodeJS.ProcessEnv; ipc?: boolean } = {}): ChildProcess {
    this.signal.throwIfAborted();
    const log = openSync(this.path("logs", `${name}.log`), "a");
    const server = this.spawn(argv, {
      cwd: this.directory,
      env: options.env,
      detached: true,
      stdio: options.ipc ? ["ignore", log, log, "ipc"] : ["ignore", log, log],
    });
    server.on("error", (error) => this.progress(`${name}: ${error.message}`)).unref();
    closeSync(log);
    this.servers.set(name, server);
    this.dispensable.delete(name);
    return server;
  }

  isUp(name: string): boolean {
    const server = this.servers.get(name);
    return server !== undefined && isRunning(server);
  }

  /** From now on the end of this server is no failure of the sandbox. */
  mayExit(name: string): void {
    this.dispensable.add(name);
  }

  async killServer(name: string): Promise<void> {
    const server = this.servers.get(name);
    this.servers.delete(name);
    if (!server?.pid || !isRunning(server)) return;
    server.ref();
    kill(-server.pid);
    await once(server, "exit");
  }

  /** Throws, with the end of its log, if a server has died. */
  checkServers(): void {
    this.signal.throwIfAborted();
    for (const [name, server] of this.servers) {
      if (isRunning(server) || this.dispensable.has(name)) continue;
      const log = lastLines(readFileSync(this.path("logs", `${name}.log`), "utf8"));
      const code = exitCodeOf(server.exitCode, server.signalCode);
      throw new FleetError(`The sandbox's ${name} exited with code ${code}. The end of its log:\n${log}`);
    }
  }

  /** A bounded wait that gives up as soon as a server dies. */
  waitFor<T>(goal: string, probe: () => Promise<T | NotYet> | T | NotYet, maxPauseMs: number = 150): Promise<T> {
    const checkedProbe = async (): Promise<T | NotYet> => {
      this.checkServers();
      return probe();
    };
    return waitFor(goal, checkedProbe, { deadline: new Deadline(START_UP_MS), maxPauseMs });
  }

  close(): Promise<void> {
    return (this.closed ??= this.cleanUp());
  }

  private launch([command, ...args]: Argv, options: SpawnOptions): ChildProcess {
    this.signal.throwIfAborted();
    const child = spawn(command, args, options);
    if (child.pid) {
      const id = options.detached ? -child.pid : child.pid;
      this.tellJanitor({ started: id });
      child.on("exit", () => this.tellJanitor({ ended: id }));
    }
    return child;
  }

  private async cleanUp(): Promise<void> {
    this.closing.abort(new FleetError("The sandbox has been stopped."));
    if (!isRunning(this.janitor))
      throw new FleetError(`The janitor of ${this.directory} was killed. Remove it by hand.`);
    let complaint = "";
    this.janitor.stderr?.on("data", (text: Buffer) => (complaint += text.toString()));
    this.janitor.ref();
    this.janitor.stdin?.end();
    await once(this.janitor, "exit");
    if (this.janitor.exitCode !== 0) throw new FleetError(`Could not clean up the sandbox. ${complaint}`.trim());
  }
}
