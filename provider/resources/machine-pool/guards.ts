// The guards that only a pool has. Each judges the effects of a plan, whatever caused them.
import { formatPath, valueAt } from "../../common/json";
import { countOf, listOf, quote } from "../../common/text";
import { type Diagnostic, error, warning } from "../../framework/diagnostics";
import { type Effect, listTargets, type Verb } from "../../framework/effects";
import type { Guard, GuardInput } from "../../framework/guards";
import { ifKnown } from "../../framework/unknown";
import { addressOf } from "./addresses";
import { activeHosts, hostsOf } from "./hosts";
import { guardManifests, isManifestLoss } from "./manifests/plan";
import { CLUSTER, ETCD_MEMBER, HOST, POOL_PATH } from "./plan/effects";
import type { PoolTypes } from "./schema";

type Input = GuardInput<PoolTypes>;

const MAX_REMOVE = ["rollout", "maxRemove"];
const REPLACING_FIELDS = [
  ["metadata", "name"],
  ["metadata", "namespace"],
  ["spec", "role"],
  ["spec", "clusterName"],
  ["spec", "cri", "type"],
];

const isEdit = ({ trigger }: Input): boolean => trigger === "edit" || trigger === "adoption";

function listHosts(effects: readonly Effect[], ...verbs: Verb[]): string[] {
  const matching = effects.filter(({ verb, target }) => target.kind === HOST && verbs.includes(verb));
  return [...new Set(matching.map(({ target }) => target.name))];
}

/** A list of hosts that came back empty or short from an inventory must not empty the cluster. */
function* guardMassRemoval(input: Input): Iterable<Diagnostic> {
  const { effects, args, prior } = input;
  // The masters that a restore leaves behind hold nothing, and it makes sure of that.
  if (!isEdit(input) || effects.some(({ verb }) => verb === "restore")) return;
  const declared = new Set(hostsOf(args).map(addressOf));
  const leaving = listHosts(effects, "reset", "forget").filter((address) => !declared.has(address));
  const count = leaving.length;
  if (count <= (args.rollout?.maxRemove ?? 0)) return;

  const joining = new Set(listHosts(effects, "join", "adopt"));
  const staying = activeHosts(args)
    .map(addressOf)
    .filter((address) => !joining.has(address));
  const { size } = new Set([...leaving, ...staying, ...Object.keys(prior?.privateState.ledger?.hosts ?? {})]);
  const isTooMany = (lost: number): boolean =>
    lost > (args.rollout?.maxRemove ?? 0) && (declared.size === 0 || (lost >= 2 && lost > size / 2));
  if (!isTooMany(count)) return;
  const drops = `spec.pool drops ${count} of its ${countOf(size, "host")} (${listOf(leaving)}).`;
  // A preview cannot tell which of them only have a new address.
  const possible = effects.filter((effect) => effect.possible);
  const undecided = Math.min(
    listHosts(possible, "reset").filter((address) => !declared.has(address)).length,
    listHosts(possible, "restart").filter((address) => joining.has(address)).length,
  );
  yield isTooMany(count - undecided)
    ? error(MAX_REMOVE, `${drops} If that is meant, set rollout.maxRemove to ${count}.`)
    : warning(
        MAX_REMOVE,
        `${drops} Unless they only have new addresses, the deployment is refused until rollout.maxRemove is ${count}.`,
      );
}

function describeReplacement({ args, prior }: Input): string | undefined {
  const path = REPLACING_FIELDS.find((field) => valueAt(args, field) !== valueAt(prior?.args, field));
  const change = path && `from ${quote(valueAt(prior?.args, path))} to ${quote(valueAt(args, path))}`;
  return path && `${formatPath(path)} changes ${change}, which replaces the pool. That`;
}

/** A replacement takes every host out of the cluster, as emptying the pool does. */
function* guardReplacement(input: Input): Iterable<Diagnostic> {
  if (isEdit(input) || input.trigger === "delete") return;
  const leaving = listHosts(input.effects, "reset", "forget");
  if (leaving.length <= (input.args.rollout?.maxRemove ?? 0)) return;
  yield error(
    MAX_REMOVE,
    `${ifKnown(() => describeReplacement(input)) ?? "Replacing the pool"} drains and resets all of its hosts ` +
      `(${listOf(leaving)}). If that is meant, set rollout.maxRemove to ${leaving.length}.`,
  );
}

/** No switch lifts it for an edit. A delete meets the same volumes in the framework's guard. */
function* guardVolumes(input: Input): Iterable<Diagnostic> {
  const lost = input.effects.filter((effect) => effect.verb === "delete" && effect.loss && !isManifestLoss(effect));
  if (!isEdit(input) || lost.length === 0) return;
  if (lost.every(({ possible }) => possible)) {
    yield warning(
      POOL_PATH,
      `spec.pool drops a host that holds data: ${listTargets(lost)}. Unless it only has a new address, the deployment is refused.`,
    );
    return;
  }
  yield error(
    POOL_PATH,
    `spec.pool drops a host that holds data: ${listTargets(lost)}. Move the data and delete the claim first. ` +
      "If the host is gone for good, add it to forgetHosts.",
  );
}

function* guardControlPlane({ effects, args }: Input): Iterable<Diagnostic> {
  const deletes = (kind: string): boolean =>
    effects.some(({ verb, target }) => verb === "delete" && target.kind === kind);
  if ((!deletes(CLUSTER) && !deletes(ETCD_MEMBER)) || args.controlPlane?.allowDestroy) return;
  const loss = deletes(CLUSTER) ? "ends the cluster and all its data" : "takes masters out of a control plane";
  yield error(
    ["controlPlane", "allowDestroy"],
    `Deleting this pool ${loss}. If that is meant, set controlPlane.allowDestroy to true, run "pulumi up", and delete it then.`,
  );
}

export const guards: Guard<PoolTypes>[] = [
  guardControlPlane,
  guardMassRemoval,
  guardReplacement,
  guardVolumes,
  guardManifests,
];
