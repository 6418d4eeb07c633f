import type { Kube } from "../../../clients/kubernetes/connect";
import { type ObjectRef, qualifiedName } from "../../../clients/kubernetes/objects";
import { Deadline, type NotYet, type WaitOptions } from "../../../common/wait";
import type { ApplyContext, ResourceRequest } from "../../../framework/hooks";
import { allocationOf, providerIdOf } from "../inventory";
import { updateCounts } from "../pool/counts";
import type { ConditionError } from "./condition-error";
import { type Host, rereadHost } from "./host";
import type { HeldSlot } from "./rollout";
import { type Args, MACHINE, type MachineTypes, poolRefOf } from "./schema";
import { machineStatusOf } from "./status";

/** What the steps of one create, update or delete share. */
export class MachineOperation {
  readonly args: Args;
  readonly machine: ObjectRef;
  readonly pool: ObjectRef;
  slots: HeldSlot[] = [];
  deadline: Deadline;
  /** The host that the machine holds, as last seen. */
  host?: Host;
  /** The host and its state when the pool was last counted. */
  private counted?: string;

  constructor(readonly context: ApplyContext<MachineTypes, ResourceRequest<MachineTypes>>) {
    this.args = context.request.args;
    this.deadline = context.deadline;
    this.machine = { name: this.args.metadata.name, namespace: this.args.metadata.namespace };
    this.pool = poolRefOf(this.args);
  }

  get kube(): Kube {
    return this.context.kube;
  }

  /** Names the machine on its bootstrap tokens, and on the Lease of its hostname. */
  get tokenHolder(): string {
    return `${MACHINE.kind} ${qualifiedName(this.machine)}`;
  }

  /** Time spent waiting for a rollout slot does not count against the machine's time-out. */
  restartDeadline(): void {
    this.deadline = new Deadline(this.deadline.totalMs, this.deadline.hint);
  }

  /** The options of a wait of at most `longestMs`. `hint` adds to what a time-out usually advises. */
  waitOptions(hint: string = "", longestMs: number = Infinity): WaitOptions {
    const usual = longestMs < this.deadline.remainingMs ? "" : this.deadline.hint;
    const deadline = new Deadline(Math.min(longestMs, this.deadline.remainingMs), `${usual} ${hint}`.trim());
    return { deadline, progress: (message) => this.context.log.progress(message) };
  }

  /** Reads the host until `probe` is satisfied. It throws if the machine loses the host meanwhile. */
  watchHost(host: Host, goal: string, probe: (host: Host) => NotYet | undefined, options: WaitOptions): Promise<Host> {
    const look = async (): Promise<Host | NotYet> => {
      this.host = await rereadHost(this.kube, this.machine, host);
      return probe(this.host) ?? this.host;
    };
    return this.context.waitFor(goal, look, options);
  }

  /** Brings the machine's status, its provider id and its pool's counts in line with the host. */
  async reportHost(host: Host | undefined, failure?: ConditionError): Promise<void> {
    const { context } = this;
    const { object } = context;
    this.host = host;
    context.privateState.installed = host?.claim.recipe;
    const providerID = host && providerIdOf(host.inventory);
    if (object.current && object.current.spec?.providerID !== providerID) {
      // Not in the manifest, so that it stays through every later apply and through a handover.
      await this.kube.patchLatest(MACHINE, object.current, () => ({ spec: { providerID: providerID ?? null } }));
      await object.read();
    }
    await object.writeStatus(machineStatusOf(host, failure, context.status));

    const state = host ? `${host.name} ${allocationOf(host.inventory).state}` : "none";
    if (state !== this.counted) await updateCounts(context, this.pool);
    this.counted = state;
  }
}
