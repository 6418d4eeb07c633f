// The plan of an update that replaces the node. All of it is pure.
import { nodeName, parseResourceName } from "../../../clients/gcp/names";
import type { Effect } from "../../../framework/effects";
import type { DeployRequest, Step } from "../../../framework/hooks";
import { ifKnown } from "../../../framework/unknown";
import { fingerprintOf, isOutdated, isReplacedInUpdate } from "../diff";
import { declaredTarget, observedTarget, REPLACES } from "../effects";
import { withLabels } from "../manifest";
import type { GoogleObservation } from "../observe";
import { isLive } from "../observed-node";
import { findSecretParts } from "../secrets";
import { showsLiveNode } from "../status";
import type { DeployStep } from "../steps/types";
import type { TpuKind, TpuPrivateState, TpuTypes } from "../types";
import type { Replacement, ReplacementObservation } from "./observe";

type Request = DeployRequest<TpuTypes>;

/** No output has ever named a successor, so deleting one is no loss. */
export function planDiscard(successor: ReplacementObservation["successor"]): (Step & { action: "deleteSuccessor" })[] {
  if (!successor || successor.isWanted) return [];
  return [
    { action: "deleteSuccessor", effects: [{ verb: "delete", target: observedTarget(successor.name, successor) }] },
  ];
}

/** The object names both nodes before the new one is asked for, and names the old one until that is gone. */
export function planReplacement(
  kind: TpuKind,
  { args, prior, secretPaths }: Request,
  google: GoogleObservation,
  { old, createsFirst, id }: Replacement,
): DeployStep[] {
  const { recorded, successor, newId, emulated } = google;
  const resumed = successor?.isWanted ? successor : undefined;
  const identity: TpuPrivateState = (resumed && recorded.successor) ?? {
    creationId: newId,
    node: nodeName({ ...google.desired, id }),
    fingerprint: fingerprintOf(kind, args),
  };
  const desired = withLabels(kind, { ...google.desired, id }, args, identity);
  const replacing: TpuPrivateState = {
    ...recorded,
    emulated,
    secretParts: findSecretParts(secretPaths),
    replacing: true,
    fingerprint: recorded.replacing || !prior ? recorded.fingerprint : fingerprintOf(kind, prior.args),
  };

  const creates: Effect = { verb: "create", target: { ...declaredTarget(args), name: id }, possible: resumed && true };
  // One that is still being made may yet be lost.
  const remakes: Effect[] =
    resumed && !isLive(resumed)
      ? [{ verb: "delete", target: observedTarget(resumed.name, resumed), possible: true }]
      : [];
  const create: DeployStep = {
    action: "createSuccessor",
    desired,
    effects: resumed && isLive(resumed) ? [] : [...remakes, creates],
  };
  const target = old && observedTarget(old.name, old);
  const effects: Effect[] = !target
    ? []
    : [isLive(old) ? { verb: "wipe", target, loss: true, cause: REPLACES } : { verb: "delete", target }];
  const remove: DeployStep = { action: "deleteOldNode", effects };
  return [
    { action: "recordIdentity", privateState: replacing },
    ...planDiscard(successor),
    { action: "recordIdentity", privateState: { successor: identity } },
    { action: "writeObject" },
    ...(createsFirst ? [create, remove] : [remove, create]),
    { action: "promoteSuccessor" },
    ...(resumed && args.wait ? [{ action: "updateNode", desired } as const] : []),
    { action: "writeStatus" },
  ];
}

/** What the state alone tells, where Google could not be asked or a value is not known yet. */
export function predictReplacement(kind: TpuKind, request: Request): Effect[] {
  const { args, prior, privateState, status } = request;
  if (!prior || !isReplacedInUpdate(args, prior)) return [];
  const outdated = ifKnown(() => isOutdated(kind, request, privateState));
  if (outdated === false) return [];
  const target = declaredTarget(prior.args);
  const name = privateState.node ? parseResourceName(privateState.node).id : target.name;
  const loss = outdated && showsLiveNode(status);
  return [{ verb: "wipe", target: { ...target, name }, loss, cause: REPLACES, possible: true }];
}
