// What a plan destroys that no later deployment can bring back.
import { NAMESPACE } from "../../provider/clients/kubernetes/objects";
import { groupBy } from "../../provider/common/group";
import type { Effect } from "../../provider/framework/effects";
import { refOf } from "../../provider/framework/resource";
import { parseUrn, titleOf } from "../../provider/framework/urn";
import type { Loss } from "./report";
import { isRefused, readArgs, resourceOf, type Row, subjectOf } from "./rows";

/** The rest of what a delete removes with no `loss` at all is what the program itself would make again. */
const IRREPLACEABLE = ["cluster", "etcd member", "TPU"];

/** An effect's own `loss` only says whether a guard minds it. A switch that lifts the guard does not bring the data back. */
function isLoss({ verb, target, loss }: Effect, { op }: Row): boolean {
  if (loss || verb === "reset") return true;
  if (verb === "wipe") return loss !== false;
  // An update deletes only what it can make again, such as a TPU that is dead already.
  const isRemoved = verb === "delete" && (op === "delete" || op === "replace");
  return isRemoved && (loss === false || IRREPLACEABLE.includes(target.kind));
}

/** The namespace that a row deletes with all that it holds. */
export function findDeletedNamespace(row: Row): string | undefined {
  const { prior, deletesObject } = row;
  if (!deletesObject || prior?.type.kind.kind !== NAMESPACE.kind) return undefined;
  return readArgs(prior, ({ metadata }) => metadata.name) ?? "[secret]";
}

export function listLosses(row: Row, advice: string | undefined): Loss[] {
  if (isRefused(row)) return [];
  const namespace = findDeletedNamespace(row);
  const subject = subjectOf(row);
  const losses = row.plan.effects
    .filter((effect) => isLoss(effect, row))
    .map(({ verb, target, possible }): Loss => ({
      ...subject,
      verb,
      ...target,
      namespace,
      possible: possible || undefined,
    }));
  // Even an empty one has its UID block, and may hold Secrets, which a previewer cannot list.
  if (namespace) losses.unshift({ ...subject, verb: "delete", kind: NAMESPACE.kind, name: namespace });
  return losses.map((loss) => ({ ...loss, advice }));
}

/** For each delete beside a create of the same class, by URN: the alias that would make one resource of the two. */
export function suggestAliases(rows: readonly Row[]): Map<string, string> {
  const classOf = ({ urn }: Row): string => parseUrn(urn).className;
  const created = rows.filter(({ op }) => op === "create");
  // The likeliest successor has the same object, or else the same logical name under another parent.
  const likenesses = [
    (row: Row) => JSON.stringify([classOf(row), refOf(resourceOf(row))]),
    (row: Row) => JSON.stringify([classOf(row), parseUrn(row.urn).name]),
    classOf,
  ].map((keyOf) => ({ keyOf, candidates: groupBy(created, keyOf) }));

  const advice = new Map<string, string>();
  for (const row of rows.filter(({ op }) => op === "delete")) {
    const successors = likenesses.map(({ keyOf, candidates }) => candidates.get(keyOf(row))).find(Boolean);
    if (!successors) continue;
    const [{ urn }, ...others] = successors;
    const old = parseUrn(row.urn);
    const alias = parseUrn(urn).type === old.type ? `{ name: ${JSON.stringify(old.name)} }` : JSON.stringify(row.urn);
    const successor =
      others.length > 0 ? `a new ${old.className}, such as ${JSON.stringify(parseUrn(urn).name)}` : titleOf(urn);
    advice.set(row.urn, `If it was renamed or moved to ${successor}, give that the option aliases: [${alias}].`);
  }
  return advice;
}
