import { ChildProcess } from "node:child_process";
import { join } from "node:path";
import { FleetError } from "../provider/common/errors";
import { withTimeout } from "../provider/common/wait";
import type { Call, MainService, Reply } from "./services-process";
import { Workspace } from "./workspace";

const LONGEST_CALL_MS = 5 * 60_000;

/** The owner's end of the process that runs the simulations. */
export class Services {
  readonly main: MainService = this.remote("main");

  private readonly child: ChildProcess;
  private readonly waiting = new Map<number, (reply: Reply | undefined) => void>();
  private calls = 0;

  constructor(private readonly workspace: Workspace) {
    const script = join(__dirname, "services-process.js");
    this.child = workspace.startServer("simulations", [process.execPath, script], { ipc: true });
    this.child.on("message", (reply: Reply) => this.waiting.get(reply.id)?.(reply));
    this.child.on("exit", () => this.waiting.forEach((settle) => settle(undefined)));
    this.child.channel?.unref();
  }

  /** An object whose methods run in the other process. Arguments and results travel as JSON. */
  remote<T extends object>(service: string): T {
    return new Proxy({} as T, {
      // With a `then`, the object would be mistaken for a promise.
      get: (_, method) =>
        typeof method === "string" && method !== "then"
          ? (...args: unknown[]) => this.call({ id: this.calls++, service, method, args })
          : undefined,
    });
  }

  private async call(call: Call): Promise<unknown> {
    const name = `sandbox.${call.service}.${call.method}`;
    // JSON would turn an omitted last argument into null, which defeats its default.
    const args = call.args.slice(0, call.args.findLastIndex((arg) => arg !== undefined) + 1);
    const replied = new Promise<Reply | undefined>((resolve) => {
      this.waiting.set(call.id, resolve);
      this.child.send({ ...call, args }, (error) => error && resolve(undefined));
    });
    const reply = await withTimeout(replied, LONGEST_CALL_MS, () => new FleetError(`${name} did not answer.`)).finally(
      () => this.waiting.delete(call.id),
    );
    if (!reply) this.workspace.checkServers();
    if (!reply || reply.error !== undefined)
      throw new FleetError(reply?.error ?? `${name} failed: its process is gone.`);
    // Parsed anew, since under Jest what comes from the channel belongs to another realm and fails strict equality.
    return reply.result === undefined ? undefined : JSON.parse(JSON.stringify(reply.result));
  }
}
