import { type Path, toJson, valueAt, withValueAt } from "../../common/json";
import { bareProject, placeOf } from "../../clients/gcp/names";
import type { Change, Deployed } from "../../framework/definition";
import { ifKnown } from "../../framework/unknown";
import { type Flavor, nodeIdOf, type Reference, resolveOffline, type TpuArgs, type TpuShape } from "./flavor";
import { editFor, keysOf } from "./in-place";
import { needsNewNode, type Traits, traitsOf } from "./traits";

type Verdict = "replace" | "update" | "none";

/** Fields that can say the same thing in each other's place. */
const ALTERNATIVES = [
  ["spec.acceleratorType", "spec.acceleratorConfig"],
  ["spec.networkConfig", "spec.networkConfigs"],
  ["spec.schedulingConfig", "queued"],
];

/** The top-level field that a change is in, with its alternatives. None, for what Google is not asked for. */
function fieldsAround({ path, effect }: Change): Path[] {
  const [field] = /^(spec\.\w+|queued)/.exec(path) ?? [];
  if (!field || effect === "state") return [];
  return (ALTERNATIVES.find((fields) => fields.includes(field)) ?? [field]).map((name) => name.split("."));
}

function judgeProject(before: Reference = {}, after: Reference = {}, previous: Deployed<TpuShape>): Verdict {
  const idOf = ({ external, name = "" }: Reference): string => bareProject(external ?? name);
  if (!before.name === !after.name) {
    const resolve = resolveOffline(previous.args);
    const [was, is] = [before, after].map((reference) => bareProject(resolve("Project", "", reference) ?? ""));
    return was === is ? "none" : "replace";
  }
  // A Project is usually named by its id. If this one is not, the update stops before it touches anything.
  return [idOf(before), placeOf(previous.memory.node ?? "").project].includes(idOf(after)) ? "update" : "replace";
}

/** What it takes to go from the deployed arguments to `args`, which are all known. */
export function judge(flavor: Flavor, args: TpuArgs, previous: Deployed<TpuShape>): Verdict {
  const { node, traits } = previous.memory;
  const project = judgeProject(previous.args.spec.projectRef, args.spec.projectRef, previous);
  const before = flavor.orderOf(previous.args, resolveOffline(previous.args));
  const after = flavor.orderOf(args, resolveOffline(args));
  const place = node ? placeOf(node) : before;
  const fixed = ({ settings, api, queued }: typeof before): Traits => ({
    ...traitsOf(settings, api, place.project),
    queue: queued && (queued.reservationName ?? "any"),
  });

  const moves = after.zone !== before.zone && after.zone !== place.zone;
  if (project === "replace" || moves || nodeIdOf(args) !== before.id) return "replace";
  if (needsNewNode(fixed(before), fixed(after), traits)) return "replace";
  const { paths } = editFor(after.api, after.settings, before.settings, keysOf(before.settings));
  return paths.length > 0 || after.zone !== before.zone ? "update" : project;
}

/**
 * Decides each change by what it asks of Google, since the schema sees only how it is spelled. Each field is judged
 * as if it alone had changed, so that an unknown value leaves only its own field to the schema.
 */
export function reviseChanges(
  flavor: Flavor,
  changes: Change[],
  args: TpuArgs,
  previous: Deployed<TpuShape>,
): Change[] {
  return changes.flatMap((change): Change[] => {
    const fields = fieldsAround(change);
    if (fields.length === 0) return [change];
    const edited = ifKnown(() =>
      fields.reduce((sofar, path) => withValueAt(sofar, path, toJson(valueAt(args, path))), previous.args),
    );
    if (!edited) return [change];
    const verdict = judge(flavor, edited, previous);
    return verdict === "none" ? [] : [{ ...change, effect: verdict }];
  });
}
