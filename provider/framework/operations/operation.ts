import type { Kube } from "../../clients/kubernetes/client";
import { durationInMs } from "../../common/duration";
import { FleetError } from "../../common/errors";
import { Deadline, waitFor, type WaitOptions } from "../../common/wait";
import type { Cache } from "../cache";
import { type Diagnostic, error, runChecks, throwErrors } from "../diagnostics";
import { type Effect, findUnplanned, listTargets } from "../effects";
import { commonGuards, type GuardInput } from "../guards";
import type { ApplyContext, Hooks, ReadContext, ResourceRequest, Stage } from "../hooks";
import { ManagedObject } from "../object/managed-object";
import type { Claimant } from "../object/ownership";
import type { State } from "../resource";
import { type OpenOptions, openStore } from "../stores/open";
import type { AnyTypes } from "../types";
import { throwOnUnknown } from "../unknown";
import type { Call } from "./session";

const DEFAULT_TIMEOUT_MS = 10 * 60_000;

/** Judges effects by the guards that hold for one plan. */
export type Judge = (effects: readonly Effect[]) => Diagnostic[];

export function bindGuards(hooks: Hooks<AnyTypes>, input: Omit<GuardInput<AnyTypes>, "effects">): Judge {
  return (effects) => runChecks([...commonGuards, ...(hooks.guards ?? [])], { ...input, effects });
}

/** Refuses the effects that destroy more than was announced. */
export function checkPlanned(found: readonly Effect[], planned: readonly Effect[]): Diagnostic[] {
  const unplanned = findUnplanned(found, planned);
  return [...new Set(unplanned.map(({ verb }) => verb))].map((verb) =>
    error(
      [],
      `It would have to ${verb} ${listTargets(unplanned.filter((effect) => effect.verb === verb))}, which the ` +
        "preview did not name, so that was not done. Run `pulumi up --refresh` to see the present plan.",
    ),
  );
}

/** One create, update, refresh or delete, or the preview of one. `state` is what would be saved if it ended now. */
export class Operation {
  readonly deadline: Deadline;
  readonly object: ManagedObject;
  /** See `DeleteRequest`. */
  earlierEffects?: readonly Effect[];

  /** `recorded` is what the state says was written as the object's owner. */
  constructor(
    readonly call: Call,
    readonly state: State,
    verb: "create" | "update" | "read" | "delete",
    recorded: Claimant["recorded"],
  ) {
    const { session, redactor } = call;
    const timeoutMs = durationInMs(state.args.customTimeouts?.[verb] ?? "") || state.type.timeoutMs;
    this.deadline = new Deadline(
      timeoutMs ?? DEFAULT_TIMEOUT_MS,
      `Run it again to go on, or raise customTimeouts.${verb}.`,
    );
    const claimant = { urn: state.urn, stackId: session.stackId, recorded };
    const findNewRestore = (): string | undefined => recorded && session.clusters.findRestoreSince(recorded);
    this.object = new ManagedObject(state, claimant, session.registrationOf(state).given, redactor, findNewRestore);
    redactor.watch(state.secrets);
  }

  get waiting(): WaitOptions {
    return { deadline: this.deadline, progress: (message) => this.call.log.progress(message) };
  }

  /** The cluster that holds the object, if one does. */
  get cluster(): { kube: Kube; cache: Cache } | undefined {
    const { kube } = this.object.store;
    return kube && { kube, cache: this.call.session.clusters.cacheOf(this.state.clusterId) };
  }

  async open(options: Pick<OpenOptions, "reach" | "changesOwnCluster">): Promise<void> {
    const { state, object, waiting } = this;
    object.store = await openStore(state, { ...options, clusters: this.call.session.clusters, waiting });
    state.clusterId ??= await object.store.kube?.clusterId();
  }

  request(): ResourceRequest<AnyTypes> {
    const { urn, stackId, args, secretPaths = [], mode, status, privateState } = this.state;
    const { store, current, isRestored } = this.object;
    return {
      urn,
      stackId,
      runningStackId: this.call.session.stackId,
      args: throwOnUnknown(args),
      secretPaths,
      mode,
      store: store.kind,
      object: current,
      isRestored,
      status,
      privateState,
      outline: this.call.session.registrationOf(this.state).hints.outline,
    };
  }

  readContext<Request>(request: Request, stage: Stage): ReadContext<Request> {
    const { state, object, deadline, waiting } = this;
    const { session, redactor, log } = this.call;
    return {
      request,
      stage,
      get kube() {
        if (object.store.kube) return object.store.kube;
        throw new FleetError("It needs its cluster for this, and has none.");
      },
      get cache() {
        return session.clusters.cacheOf(state.clusterId);
      },
      secrets: state.secrets,
      redactor,
      deadline,
      log,
      waitFor: (goal, probe, options) => waitFor(goal, probe, { ...waiting, ...options }),
    };
  }

  applyContext<Request>(request: Request, planned: readonly Effect[], judge: Judge): ApplyContext<AnyTypes, Request> {
    const { state, object } = this;
    const context = Object.assign(this.readContext(request, "deployment"), {
      object,
      privateState: state.privateState,
      assertPlanned: (effects: Effect[]) => throwErrors([...judge(effects), ...checkPlanned(effects, planned)]),
    });
    return Object.defineProperty(context, "status", {
      enumerable: true,
      get: () => state.status,
      set: (status: object | undefined) => (state.status = status),
    });
  }
}
