// The schema sees only how a value is spelled. Here each change is classified by what it asks of Google.
import {
  anyReservationName,
  bareProject,
  isProjectNumber,
  type NodeAddress,
  nodeName,
  parseResourceName,
} from "../../clients/gcp/names";
import { formatPath, type Path, toJson, valueAt, withValueAt } from "../../common/json";
import type { Change } from "../../framework/schema/changes";
import type { Prior } from "../../framework/types";
import { ifKnown } from "../../framework/unknown";
import { PROJECT_PATH, resolveOffline } from "./desired-node";
import { type ImmutableValues, immutableValuesOf, needsNewNode } from "./immutable-values";
import { computeEdit, digest, ownKeysOf } from "./in-place";
import { filterUnnamed } from "./kept-values";
import { hasAbandonPolicy } from "./manifest";
import { findExposedSecrets } from "./secrets";
import type { DesiredNode, Reference, TpuArgs, TpuKind, TpuPrivateState, TpuTypes } from "./types";

type NodeChange = "replace" | "update" | "none";
type PriorTpu = Pick<Prior<TpuTypes>, "args" | "privateState">;

/** Fields that can say the same thing in each other's place. */
const ALTERNATIVES = [
  ["spec.acceleratorType", "spec.acceleratorConfig"],
  ["spec.networkConfig", "spec.networkConfigs"],
  ["spec.schedulingConfig", "queued"],
  ["spec.metadata", "sshKeys"],
];

/** The fields of the spec that never need a new node. */
const MUTABLE = ["description", "tags", "metadata", "dataDisks"];

/** Each field is classified as if it alone had changed, so that an unknown value leaves only its own to the schema. */
export function diffTpu(kind: TpuKind, changes: Change[], args: TpuArgs, prior: Prior<TpuTypes>): Change[] {
  const classified = changes.flatMap((change): Change[] => {
    const fields = findRelatedFields(change);
    if (fields.length === 0) return [change];
    const onChange = ifKnown(() => classifyFields(kind, fields, args, prior));
    if ((onChange ?? change.onChange) === "replace" && ifKnown(() => isReplacedInUpdate(args, prior))) {
      return [{ ...change, onChange: "update" }];
    }
    if (!onChange) return [change];
    return onChange === "none" ? [] : [{ ...change, onChange, reason: explainNoEffect(change) }];
  });
  const reason = findExposedSecrets(prior);
  return reason ? [...classified, { path: [], onChange: "update", reason }] : classified;
}

function classifyFields(kind: TpuKind, fields: Path[], args: TpuArgs, prior: PriorTpu): NodeChange {
  const edited = fields.reduce((soFar, path) => withValueAt(soFar, path, toJson(valueAt(args, path))), prior.args);
  return classifyChange(kind, edited, prior);
}

export function keepsReplacedNode(args: TpuArgs, before: TpuArgs): boolean {
  return args.onDelete === "release" || hasAbandonPolicy(before.metadata);
}

/**
 * The engine always deletes first, so `createFirst` is an update. So is any change that follows an unfinished one:
 * it may only undo that, and the engine would then delete the very node that is asked for.
 */
export function isReplacedInUpdate(args: TpuArgs, prior: PriorTpu & Pick<Prior<TpuTypes>, "mode">): boolean {
  if (prior.mode !== "direct") return false;
  return (
    prior.privateState.replacing === true ||
    (args.replacement === "createFirst" && !keepsReplacedNode(args, prior.args))
  );
}

/** Whether an update has to replace the recorded node. It throws only if that hangs on an unknown value. */
export function isOutdated(
  kind: TpuKind,
  { args, prior }: { args: TpuArgs; prior?: Prior<TpuTypes> },
  recorded: TpuPrivateState,
): boolean {
  if (recorded.replacing) return recorded.fingerprint !== fingerprintOf(kind, args);
  if (!prior || !isReplacedInUpdate(args, prior)) return false;
  const keys = [...Object.keys(prior.args.spec), ...Object.keys(args.spec)].filter((key) => !MUTABLE.includes(key));
  const paths = [...keys.map((key) => ["spec", key]), ["queued"], ["slices"]];
  const replaces = (path: Path): boolean =>
    classifyFields(kind, findRelatedFields({ path, onChange: "replace" }), args, prior) === "replace";
  return paths.some((path) => ifKnown(() => replaces(path))) || paths.some(replaces);
}

function immutablesOf({ settings, api, queued, slices }: DesiredNode, address: NodeAddress): ImmutableValues {
  return {
    ...immutableValuesOf(settings, api, address.project),
    queue: queued && (queued.reservationName ?? anyReservationName(address)),
    slices: slices?.toString(),
  };
}

/** A digest of all that the arguments ask for and that cannot change in a node. */
export function fingerprintOf(kind: TpuKind, args: TpuArgs): string {
  const desired = kind.toDesiredNode(args, resolveOffline(args));
  return digest(JSON.stringify([nodeName(desired), immutablesOf(desired, desired)]));
}

function explainNoEffect({ path }: Change): string | undefined {
  if (path[1] === "dataDisks")
    return "Disks are attached and detached as the node runs. Nothing mounts or unmounts them.";
  const isScript = path[1] === "metadata" && /^startup-script(-url)?$/.test(String(path[2]));
  return isScript ? "A startup script runs only as the node starts, and this change does not restart it." : undefined;
}

/** The top-level field that a change is in, with its alternatives. None, for what Google is not asked for. */
function findRelatedFields({ path, onChange }: Change): Path[] {
  const [field] = /^(spec\.\w+|queued|slices|sshKeys)/.exec(formatPath(path)) ?? [];
  if (!field || onChange === "state") return [];
  return (ALTERNATIVES.find((fields) => fields.includes(field)) ?? [field]).map((name) => name.split("."));
}

/** What it takes to go from the deployed arguments to `args`, which are all known. */
export function classifyChange(kind: TpuKind, args: TpuArgs, prior: PriorTpu): NodeChange {
  const { node, traits, kept = [] } = prior.privateState;
  const project = classifyProjectChange(prior.args.spec.projectRef, args.spec.projectRef, prior);
  const before = kind.toDesiredNode(prior.args, resolveOffline(prior.args));
  const after = kind.toDesiredNode(args, resolveOffline(args));
  const address = node ? parseResourceName(node) : before;

  const moves = after.zone !== before.zone && after.zone !== address.zone;
  if (project === "replace" || moves || after.id !== before.id) return "replace";
  if (needsNewNode(immutablesOf(before, address), immutablesOf(after, address), traits)) return "replace";
  const { paths } = computeEdit(after.api, after.settings, before.settings, ownKeysOf(before.settings));
  const namesKept = filterUnnamed(kept, args).length < kept.length;
  return paths.length > 0 || namesKept || after.zone !== before.zone ? "update" : project;
}

function classifyProjectChange(before: Reference = {}, after: Reference = {}, prior: PriorTpu): NodeChange {
  const idOf = ({ external, name = "" }: Reference): string => bareProject(external ?? name);
  if (!before.name === !after.name) {
    const resolve = resolveOffline(prior.args);
    const [was, is] = [before, after].map((reference) =>
      bareProject(resolve("Project", PROJECT_PATH, reference) ?? ""),
    );
    if (was === is) return "none";
    // An id and a number may be one project. The update asks Google, and stops if they are not.
    const recorded = parseResourceName(prior.privateState.node ?? "").project;
    const mayBeSame = recorded === is || isProjectNumber(recorded) !== isProjectNumber(is ?? "");
    return recorded && !after.name && mayBeSame ? "update" : "replace";
  }
  // A Project is usually named by its id. If this one is not, the update stops before it touches anything.
  const knownIds = [idOf(before), parseResourceName(prior.privateState.node ?? "").project];
  return knownIds.includes(idOf(after)) ? "update" : "replace";
}
