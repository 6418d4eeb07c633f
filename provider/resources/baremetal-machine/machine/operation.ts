import { Deadline, type NotYet, type WaitOptions } from "../../../common/wait";
import type { Kube } from "../../../clients/kubernetes/connect";
import { ignoring } from "../../../clients/kubernetes/errors";
import { type ObjectRef, qualifiedName } from "../../../clients/kubernetes/objects";
import type { Context } from "../../../framework/definition";
import { allocationOf, providerIdOf } from "../inventory";
import { updateCounts } from "../pool/counts";
import { type Host, rereadHost } from "./host";
import { type Args, MACHINE, type MachineTypes } from "./schema";
import type { ConditionError } from "./condition-error";
import { machineStatusOf } from "./status";

/** What the steps of one create, update or delete share. */
export class MachineOperation {
  readonly kube: Kube;
  readonly args: Args;
  readonly machine: ObjectRef;
  readonly pool: ObjectRef;
  /** Where the machine counts against `maxUnavailable`, and under which name: its own, or that of the one it replaces. */
  slots: { pool: ObjectRef; machine: string }[] = [];
  deadline: Deadline;
  /** The host as last reported. */
  host?: Host;
  private counted?: string;

  constructor(readonly context: Context<MachineTypes>) {
    ({ kube: this.kube, args: this.args, deadline: this.deadline } = context);
    const { name, namespace } = this.args.metadata;
    this.machine = { name, namespace };
    this.pool = { name: this.args.spec.machineInventoryPoolRef.name, namespace };
  }

  /** Names the machine on its bootstrap tokens. */
  get tokenHolder(): string {
    return `${MACHINE.kind} ${qualifiedName(this.machine)}`;
  }

  /** Time spent in the queue for a slot is not the machine's own. */
  restartClock(): void {
    this.deadline = new Deadline(this.deadline.totalMs, this.deadline.hint);
  }

  /** The bound of a wait. `hint` adds to the usual advice. */
  waiting(hint: string = "", longestMs: number = Infinity): WaitOptions {
    const usual = longestMs < this.deadline.remainingMs ? "" : this.deadline.hint;
    const deadline = new Deadline(Math.min(longestMs, this.deadline.remainingMs), `${usual} ${hint}`.trim());
    return { deadline, progress: (message) => this.context.log.progress(message) };
  }

  /** Looks at the host until `probe` is satisfied. It throws if the machine loses the host meanwhile. */
  async watch(
    host: Host,
    goal: string,
    probe: (host: Host) => NotYet | undefined,
    options: WaitOptions,
  ): Promise<Host> {
    const look = async (): Promise<Host | NotYet> => {
      this.host = await rereadHost(this.kube, this.machine, host);
      return probe(this.host) ?? this.host;
    };
    return this.context.waitFor(goal, look, options);
  }

  /** Makes the machine's status, its provider id and its pool's counts tell what is now so. */
  async report(host: Host | undefined, failure?: ConditionError): Promise<void> {
    const { context } = this;
    this.host = host;
    context.memory.installed = host?.claim.recipe;
    const providerID = host && providerIdOf(host.inventory);
    if (context.object && context.object.spec?.providerID !== providerID) {
      // Not in the manifest, so that it stays through every later apply and through a handover.
      const patch = { metadata: { uid: context.object.metadata.uid }, spec: { providerID: providerID ?? null } };
      await this.kube.patch(MACHINE, this.machine, patch).catch(ignoring(404));
      await context.reload();
    }
    await context.writeStatus(machineStatusOf(host, failure, context.status));

    const standing = host ? `${host.name} ${allocationOf(host.inventory).state}` : "none";
    if (standing !== this.counted) await updateCounts(context, this.pool);
    this.counted = standing;
  }
}
