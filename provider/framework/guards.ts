// A loss is refused unless its switch is set. Every plan's effects pass through these, whatever caused them.
import { type Diagnostic, error, info } from "./diagnostics";
import { type Effect, listTargets, type Verb } from "./effects";
import type { AnyTypes, Prior, Types } from "./types";

/** `forcedReplacement` is one for which the engine asked for no diff, as under `up --replace`. */
export type Trigger = "edit" | "adoption" | "delete" | "replacement" | "forcedReplacement";

export interface GuardInput<T extends Types> {
  effects: readonly Effect[];
  trigger: Trigger;
  /** The arguments whose switches count: the program's, and in a plain delete those last applied. */
  args: T["args"];
  prior?: Prior<T>;
  /** Lets a message leave out the name that opens its line. */
  urn?: string;
}

export type Guard<T extends Types> = (input: GuardInput<T>) => Iterable<Diagnostic>;

const deletes = (trigger: Trigger): boolean => trigger !== "edit" && trigger !== "adoption";

function describeCause(effects: readonly Effect[]): string {
  const causes = new Set(effects.flatMap(({ cause }) => cause?.message ?? []));
  return causes.size > 0 ? `${[...causes].join(", and ")}, which` : "This change";
}

export function* guardInUse({ effects, trigger, args }: GuardInput<AnyTypes>): Iterable<Diagnostic> {
  if (!deletes(trigger)) return;
  const losses = effects.filter(
    ({ loss, verb }) => loss && verb !== "wipe" && !(verb === "evict" && args.allowPodLoss),
  );
  if (losses.length === 0) return;
  const users = listTargets(losses);
  if (args.onDelete === "delete") {
    yield info(["onDelete"], `It is deleted although it is in use by ${users}.`);
  } else if (trigger === "delete") {
    yield error(
      ["onDelete"],
      `It cannot be deleted while it is in use by ${users}. Remove them first, or run \`pulumi up\` with ` +
        'onDelete: "delete" to lose them, or with onDelete: "release" to leave it working, and delete it then. ' +
        "If this stack deploys them, make them depend on it, by its outputs or dependsOn, so that they go first.",
    );
  } else {
    yield error(
      ["onDelete"],
      `It cannot be replaced while it is in use by ${users}. Remove them first, set onDelete to "delete" to lose ` +
        'them, or to "release" to keep the old one beside a new one of another name.',
    );
  }
}

function* guardPodLoss({ effects, trigger, args }: GuardInput<AnyTypes>): Iterable<Diagnostic> {
  const lost = effects.filter(({ verb, loss }) => verb === "evict" && loss);
  if (deletes(trigger) || lost.length === 0 || args.allowPodLoss) return;
  yield error(
    ["allowPodLoss"],
    `${describeCause(lost)} would evict pods that nothing makes again: ${listTargets(lost)}. Let them end, or set ` +
      "allowPodLoss to true.",
  );
}

/** Taking a resource out of the program, or naming it in `up --replace`, says clearly enough that its disks may go. */
function* guardWipe({ effects, trigger, args, urn }: GuardInput<AnyTypes>): Iterable<Diagnostic> {
  const wiped = effects.filter(({ verb, loss }) => verb === "wipe" && loss);
  if ((trigger !== "edit" && trigger !== "replacement") || wiped.length === 0 || args.allowWipe) return;
  yield error(
    wiped[0]?.cause?.path ?? ["allowWipe"],
    `${describeCause(wiped)} wipes ${listTargets(wiped, urn)}: what runs there ends, and what is on its disks is lost. ` +
      "Set allowWipe to true, or undo the change.",
  );
}

const DISRUPTIVE: readonly Verb[] = ["restart", "drain", "deny", "revert", "reset", "wipe"];

/** No switch lifts this one: adopting first and editing afterwards shows the edit in a preview of its own. */
export function* guardAdoption({ effects, trigger, urn }: GuardInput<AnyTypes>): Iterable<Diagnostic> {
  if (trigger !== "adoption") return;
  for (const verb of DISRUPTIVE) {
    const disrupted = effects.filter((effect) => effect.verb === verb && !effect.possible);
    if (disrupted.length === 0) continue;
    const because = [...new Set(disrupted.flatMap(({ cause }) => cause?.message ?? []))].join(", and ");
    yield error(
      disrupted[0]?.cause?.path ?? ["adopt"],
      `Adopting it would ${verb} ${listTargets(disrupted, urn)}${because && `, since ${because}`}. Adopt it as it is, ` +
        "and edit it afterwards.",
    );
  }
}

export const commonGuards: readonly Guard<AnyTypes>[] = [guardInUse, guardPodLoss, guardWipe, guardAdoption];
