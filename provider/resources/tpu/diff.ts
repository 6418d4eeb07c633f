// The schema sees only how a value is spelled. Here each change is classified by what it asks of Google.
import { anyReservationName, bareProject, isProjectNumber, parseResourceName } from "../../clients/gcp/names";
import { formatPath, type Path, toJson, valueAt, withValueAt } from "../../common/json";
import type { Change } from "../../framework/schema/changes";
import type { Prior } from "../../framework/types";
import { ifKnown } from "../../framework/unknown";
import { PROJECT_PATH, resolveOffline } from "./desired-node";
import { type ImmutableValues, immutableValuesOf, needsNewNode } from "./immutable-values";
import { computeEdit, ownKeysOf } from "./in-place";
import { filterUnnamed } from "./kept-values";
import { findExposedSecrets } from "./secrets";
import type { DesiredNode, Reference, TpuArgs, TpuKind, TpuTypes } from "./types";

type NodeChange = "replace" | "update" | "none";
type PriorTpu = Pick<Prior<TpuTypes>, "args" | "privateState">;

/** Fields that can say the same thing in each other's place. */
const ALTERNATIVES = [
  ["spec.acceleratorType", "spec.acceleratorConfig"],
  ["spec.networkConfig", "spec.networkConfigs"],
  ["spec.schedulingConfig", "queued"],
  ["spec.metadata", "sshKeys"],
];

/** Each field is classified as if it alone had changed, so that an unknown value leaves only its own to the schema. */
export function diffTpu(kind: TpuKind, changes: Change[], args: TpuArgs, prior: Prior<TpuTypes>): Change[] {
  const classified = changes.flatMap((change): Change[] => {
    const fields = findRelatedFields(change);
    if (fields.length === 0) return [change];
    const edited = ifKnown(() =>
      fields.reduce((soFar, path) => withValueAt(soFar, path, toJson(valueAt(args, path))), prior.args),
    );
    if (!edited) return [change];
    const onChange = classifyChange(kind, edited, prior);
    return onChange === "none" ? [] : [{ ...change, onChange, reason: explainNoEffect(change) }];
  });
  const reason = findExposedSecrets(prior);
  return reason ? [...classified, { path: [], onChange: "update", reason }] : classified;
}

function explainNoEffect({ path }: Change): string | undefined {
  if (path[1] === "dataDisks")
    return "Disks are attached and detached as the node runs. Nothing mounts or unmounts them.";
  const isScript = path[1] === "metadata" && /^startup-script(-url)?$/.test(String(path[2]));
  return isScript ? "A startup script runs only as the node starts, and this change does not restart it." : undefined;
}

/** The top-level field that a change is in, with its alternatives. None, for what Google is not asked for. */
function findRelatedFields({ path, onChange }: Change): Path[] {
  const [field] = /^(spec\.\w+|queued|sshKeys)/.exec(formatPath(path)) ?? [];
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
  const immutables = ({ settings, api, queued }: DesiredNode): ImmutableValues => ({
    ...immutableValuesOf(settings, api, address.project),
    queue: queued && (queued.reservationName ?? anyReservationName(address)),
  });

  const moves = after.zone !== before.zone && after.zone !== address.zone;
  if (project === "replace" || moves || after.id !== before.id) return "replace";
  if (needsNewNode(immutables(before), immutables(after), traits)) return "replace";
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
