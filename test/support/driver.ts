import { randomUUID } from "node:crypto";
import { createProvider } from "../../provider/dynamic/provider";
import { UNKNOWN } from "../../provider/framework/unknown";
import { resourceTypes } from "../../provider/resources";

export { UNKNOWN };

export interface Declared {
  className: string;
  name: string;
  /** Plain values, with `UNKNOWN` where a preview would not know one. `customTimeouts` goes in here too. */
  args: any;
  /** The logical name that it had before. */
  alias?: string;
  /** What the constructor would add, such as `secretPaths`. */
  hints?: any;
}

export interface Outcome {
  /** What happened, or would happen, to each logical name. */
  steps: Record<string, "create" | "update" | "replace" | "same" | "delete">;
  /** Every error and check failure. Empty after a success. */
  errors: string[];
  warnings: string[];
  /** Notes and progress lines. */
  messages: string[];
  /** All that was logged, as the `diagnostics` of `preview --json` have it. `readRowPlans` takes these. */
  diagnostics: { urn: string; severity: string; message: string }[];
}

interface Stored {
  id: string;
  inputs: any;
  outputs: any;
}

const wire = (value: any) => JSON.parse(JSON.stringify(value));

/**
 * Calls the provider as the engine does, in this process and with a fresh provider for each command. It is far cheaper
 * than the CLI, but knows nothing of the SDK, of secrets or of dependencies: resources go in the order given.
 */
export class Driver {
  readonly state = new Map<string, Stored>();
  stackId: string = randomUUID();

  constructor(
    public stackName = "test",
    private readonly types = resourceTypes,
  ) {}

  /** Another stack with the same URNs, as in a second backend. */
  twin() {
    return new Driver(this.stackName, this.types);
  }

  urn(className: string, name: string) {
    return `urn:pulumi:${this.stackName}::fleet::pulumi-nodejs:dynamic/compute-fleet:${className}::${name}`;
  }

  outputs(name: string) {
    return this.state.get(name)?.outputs;
  }

  preview(program: Declared[], options: { replace?: string[] } = {}) {
    return this.command((run) => this.apply(run, program, { ...options, dryRun: true }));
  }

  /** Resources that are no longer in the program are deleted. `parallel` starts all at once and goes on after errors. */
  up(program: Declared[], options: { parallel?: boolean; replace?: string[] } = {}) {
    return this.command((run) => this.apply(run, program, options));
  }

  destroy(options: { parallel?: boolean } = {}) {
    return this.up([], options);
  }

  async refresh() {
    return succeeded(await this.tryRefresh());
  }

  tryRefresh() {
    return this.command(async ({ provider, outcome }) => {
      for (const [name, old] of this.state) {
        const { id, props, inputs = old.inputs } = await provider.read(old.id, wire(old.outputs));
        if (id) this.state.set(name, wire({ id, inputs, outputs: props }));
        else this.state.delete(name);
        const changed = id && (await provider.diff(id, wire(props), wire(old.inputs))).changes;
        outcome.steps[name] = !id ? "delete" : changed ? "update" : "same";
      }
    });
  }

  /** A handle on a stack of one resource. Its `up`, `refresh` and `destroy` throw on failure; the `try` forms do not. */
  resource(className: string, name: string) {
    const one = (args: any) => [{ className, name, args }];
    const sum = (outcome: Outcome) => ({ ...outcome, step: outcome.steps[name], outputs: this.outputs(name) });
    return {
      urn: () => this.urn(className, name),
      outputs: () => this.outputs(name),
      preview: async (args: any) => sum(await this.preview(one(args))),
      up: async (args: any) => sum(succeeded(await this.up(one(args)))),
      tryUp: async (args: any) => sum(await this.up(one(args))),
      refresh: async () => sum(await this.refresh()),
      tryRefresh: async () => sum(await this.tryRefresh()),
      destroy: async () => sum(succeeded(await this.destroy())),
      tryDestroy: async () => sum(await this.destroy()),
    };
  }

  private async command(body: (run: { provider: any; outcome: Outcome }) => Promise<void>) {
    const outcome: Outcome = { steps: {}, errors: [], warnings: [], messages: [], diagnostics: [] };
    const say = (urn: string, severity: string, message: string) => {
      if (severity !== "data") (severity === "warn" ? outcome.warnings : outcome.messages).push(message);
      if (severity !== "progress")
        outcome.diagnostics.push({ urn, severity: severity === "warn" ? "warning" : "info", message });
    };
    const provider = createProvider(this.types, { say, flush: async () => undefined });
    await body({ provider, outcome }).catch((error) => outcome.errors.push(...error.message.split(/\n(?=[A-Z]\w+ ")/)));
    return outcome;
  }

  private async apply(run: any, program: Declared[], options: any) {
    const all = async (tasks: (() => Promise<void>)[]) => {
      if (options.parallel)
        await Promise.all(tasks.map((task) => task().catch((e) => run.outcome.errors.push(e.message))));
      else for (const task of tasks) await task();
    };
    await all(program.map((declared) => () => this.step(run, declared, options)));
    if (run.outcome.errors.length > 0) return;

    const kept = program.flatMap(({ name, alias }) => [name, alias]);
    const dropped = [...this.state].filter(([name]) => !kept.includes(name)).reverse();
    await all(
      dropped.map(([name, old]) => async () => {
        run.outcome.steps[name] = "delete";
        if (options.dryRun) return;
        await run.provider.delete(old.id, wire(old.outputs));
        this.state.delete(name);
      }),
    );
  }

  private async step({ provider, outcome }: any, { className, name, args, alias, hints }: Declared, options: any) {
    const old = this.state.get(name) ?? this.state.get(alias ?? name);
    const check = async (olds: any) => {
      const { inputs, failures } = await provider.check(
        wire(olds),
        wire({
          ...args,
          owner: this.urn(className, name),
          hints: { stackId: this.stackId, dryRun: options.dryRun, ...args?.hints, ...hints },
        }),
      );
      if (failures) throw new Error(failures.map((failure: any) => failure.reason).join("\n"));
      return wire(inputs);
    };

    const forced = options.replace?.includes(name);
    let inputs = await check(forced ? {} : (old?.inputs ?? {}));
    let step: Outcome["steps"][string] = old ? "replace" : "create";
    if (old && !forced) {
      const { changes, replaces } = await provider.diff(old.id, wire(old.outputs), inputs);
      step = !changes ? "same" : replaces.length > 0 ? "replace" : "update";
      if (step === "replace") inputs = await check({});
    }
    outcome.steps[name] = step;
    if (options.dryRun) return;

    if (step === "replace") await provider.delete(old!.id, wire(old!.outputs));
    const kept = step === "same" || step === "update" ? old : undefined;
    this.state.delete(alias ?? name);
    if (kept) this.state.set(name, step === "same" ? { ...kept, inputs } : kept);
    else this.state.delete(name);
    if (step === "same") return;
    try {
      const { id = kept?.id, outs } = await (kept
        ? provider.update(kept.id, wire(kept.outputs), inputs)
        : provider.create(inputs));
      this.state.set(name, { id, inputs, outputs: outs });
    } catch (error: any) {
      if (error.id)
        this.state.set(name, { id: error.id, inputs: kept?.inputs ?? inputs, outputs: wire(error.properties) });
      throw error;
    }
  }
}

export function succeeded<T extends { errors: string[] }>(outcome: T): T {
  if (outcome.errors.length > 0) throw new Error(outcome.errors.join("\n"));
  return outcome;
}
