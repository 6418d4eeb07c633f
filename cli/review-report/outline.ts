// A review as sentences and tables of plain text, which the terminal and Markdown each draw in their own way.
import { groupBy } from "../../provider/common/group";
import { addS, capitalize, countOf, listOf, quote } from "../../provider/common/text";
import { parseUrn } from "../../provider/framework/urn";
import { UNLIMITED } from "../../provider/resources/queue/cli";
import { bar } from "../terminal";
import { roundAmount, sumOf } from "./amounts";
import type { Capacity, Evictions, Finding, Loss, Move, Review, Share } from "./report";

export type SectionKey = Exclude<keyof Review, "failed" | "otherChanges">;

export interface Item {
  /** What it is about, such as `Queue "vision"`. */
  label?: string;
  text: string;
  details?: string[];
}

export interface Table {
  header: string[];
  rows: string[][];
  /** The columns of numbers. */
  numeric: number[];
}

export interface Section {
  key: SectionKey;
  title: string;
  items: Item[];
  table?: Table;
  note?: string;
}

export interface Outline {
  headline: string;
  sections: Section[];
}

const NAMES_SHOWN = 8;
const LOSS_VERBS: Partial<Record<Loss["verb"], string>> = { orphan: "strand", deny: "strand" };

const listNames = (names: string[]): string => listOf(names, "and", NAMES_SHOWN);
const formatGpus = (gpus: number): string => countOf(gpus, "GPU");

function describePlace({ cluster, nodePool }: { cluster?: string; nodePool?: string }): string {
  const parts = [cluster && `cluster ${cluster}`, nodePool && `node pool ${quote(nodePool)}`].filter(Boolean);
  return parts.length > 0 ? ` (${parts.join(", ")})` : "";
}

/** One cause, such as a missing permission, may strike a thousand resources. */
function outlineFindings(findings: readonly Finding[]): Item[] {
  return [...groupBy(findings, ({ message }) => message)].map(([message, alike]) => {
    const [text = "", ...details] = message.split(/\r?\n/).filter((line) => line.trim());
    const resources = alike.flatMap((finding) => (finding.resource ? finding.resource + describePlace(finding) : []));
    return { label: listOf(resources, "and", 4) || undefined, text, details };
  });
}

/** `Resets 2 hosts: "a" and "b".` `isRemoved` is for a resource that is deleted, alone or in a replacement. */
function describeLosses(losses: readonly Loss[], isRemoved: boolean): string[] {
  return [...groupBy(losses, ({ verb, kind, possible }) => [verb, kind, possible].join()).values()].map((alike) => {
    const [{ verb, kind, possible, namespace, name, detail, urn }] = alike;
    const inBrackets = (text: string | undefined): string => (text && !namespace ? ` (${text})` : "");
    const names = listNames(alike.map((loss) => quote(loss.name) + inBrackets(loss.detail)));
    const counted = `${countOf(alike.length, kind)}: ${names}`;
    if (namespace) return counted;
    const word = isRemoved && kind === "TPU" ? "delete" : (LOSS_VERBS[verb] ?? verb);
    // The resource's name opens the line already.
    const single = name === parseUrn(urn).name ? `the ${kind}${inBrackets(detail)}` : `the ${kind} ${names}`;
    return `${possible ? `May ${word}` : capitalize(addS(word))} ${alike.length === 1 ? single : counted}.`;
  });
}

function outlineLosses({ losses, changes }: Review): Item[] {
  const removed = new Set(changes.filter(({ op }) => op === "delete" || op === "replace").map(({ urn }) => urn));
  return [...groupBy(losses, ({ urn }) => urn)].map(([urn, own]) => {
    const [{ resource, cluster, advice }] = own;
    const [text = "", ...rest] = describeLosses(
      own.filter(({ namespace }) => !namespace),
      removed.has(urn),
    );
    const contents = describeLosses(
      own.filter(({ namespace }) => namespace),
      true,
    );
    return {
      label: resource + describePlace({ cluster }),
      text: contents.length > 0 ? text.replace(/\.$/, ", which holds:") : text,
      details: [...contents, ...rest, ...(advice ? [advice] : [])],
    };
  });
}

function outlineEvictions(evictions: Evictions): Item {
  const { namespace, pods, gpus, budgets } = evictions;
  const certainty = pods.every(({ possible }) => possible) ? "may stop" : pods.length === 1 ? "stops" : "stop";
  const names = pods
    .toSorted((a, b) => (b.gpus ?? 0) - (a.gpus ?? 0))
    .map((pod) => quote(pod.name) + (pod.gpus ? ` (${formatGpus(pod.gpus)})` : ""));
  return {
    label: `Namespace ${quote(namespace)}${describePlace(evictions)}`,
    text: `${countOf(pods.length, "pod")}${gpus ? ` with ${formatGpus(gpus)}` : ""} ${certainty}: ${listNames(names)}.`,
    details: budgets.map(
      ({ name, disruptionsAllowed, pods }) =>
        `The PodDisruptionBudget ${quote(name)}, which allows ${countOf(disruptionsAllowed, "disruption")}, would ` +
        `block the drain of ${listNames(pods.map(quote))}.`,
    ),
  };
}

function formatMove({ before, after }: Move): string {
  const [from, to] = [before, after].map((amount) =>
    amount === null ? "none" : amount === UNLIMITED ? "all" : String(amount),
  );
  return from === to ? String(to) : `${from} → ${to}`;
}

/** Those who lose most come first, so that a table that is cut keeps them. */
function outlineShares(shares: readonly Share[]): Pick<Section, "items" | "table" | "note"> {
  if (shares.length === 0) return { items: [] };
  const drawn = ({ share, guarantee }: Share): number[] =>
    [share ?? guarantee].flatMap(({ before, after }) => [before ?? 0, after ?? 0]);
  const gainOf = (share: Share): number => drawn(share).reduce((before, after) => after - before);
  const whole = shares.reduce((most, share) => Math.max(most, ...drawn(share)), 1);
  const hasShares = shares.some(({ share }) => share);
  const sorted = shares.toSorted((a, b) => gainOf(a) - gainOf(b));
  const rows = sorted.map((row) => [
    row.queue + describePlace(row),
    formatMove(row.guarantee),
    ...(hasShares ? [row.share ? formatMove(row.share) : ""] : []),
    ...drawn(row).map((amount) => bar(amount === UNLIMITED ? whole : amount, whole)),
    ...(hasShares ? [String(row.allocated ?? "")] : []),
  ]);
  const items = sorted
    .filter(({ above }) => above)
    .map((row) => ({
      label: `Queue ${quote(row.queue)}${describePlace(row)}`,
      text: `Runs on ${formatGpus(row.allocated ?? 0)}, ${row.above} above its new share. The scheduler may take those back.`,
    }));
  if (!hasShares)
    return {
      items,
      table: { header: ["Queue", "Guarantee", "Before", "After"], rows, numeric: [1] },
      note: "In GPUs.",
    };
  return {
    items,
    table: { header: ["Queue", "Guarantee", "Fair share", "Before", "After", "In use"], rows, numeric: [1, 2, 5] },
    note: "In GPUs. A fair share is what a queue gets when every queue is busy.",
  };
}

const CAPACITIES: Record<Capacity["of"], string> = { hosts: "Hosts", gpus: "GPUs", tpuChips: "TPU chips" };

function outlineCapacity(capacity: Capacity): Item {
  const gain = roundAmount(capacity.after - capacity.before);
  const change = gain === 0 ? ", as before" : ` (${gain > 0 ? "+" : ""}${gain})`;
  return { label: CAPACITIES[capacity.of] + describePlace(capacity), text: formatMove(capacity) + change };
}

/** A resource that is refused or loses something has its lines above. */
function outlineChanges({ changes, otherChanges, refusals, losses }: Review): Item[] {
  const shown = new Set([...refusals, ...losses].map(({ urn }) => urn));
  const others = Object.entries(otherChanges).map(([op, count]) => `${count} to ${op}`);
  const items = changes
    .filter(({ urn, op, warnings }) => !shown.has(urn) || op !== "delete" || warnings.length > 0)
    .toSorted((a, b) => Math.sign(b.warnings.length) - Math.sign(a.warnings.length))
    .map((change) => ({
      label: change.resource + describePlace(change),
      text: change.summary,
      details: change.warnings,
    }));
  return [...(others.length > 0 ? [{ label: "Other providers", text: `${listOf(others)}.` }] : []), ...items];
}

function writeHeadline(review: Review): string {
  const { failed, refusals, losses, evictions, overcommit, changes, otherChanges, notChecked } = review;
  const count = changes.length + sumOf(Object.values(otherChanges), (number) => number);
  const pods = sumOf(evictions, ({ pods }) => pods.length);
  const facts = [
    refusals.length > 0 && countOf(refusals.length, "refusal"),
    losses.length > 0 && countOf(losses.length, "loss"),
    pods > 0 && `${countOf(pods, "pod")} to stop`,
    overcommit.length > 0 && "more GPUs guaranteed than there are",
  ].filter((fact) => fact !== false);
  const changed = failed ? "The preview failed" : count === 0 ? "No changes" : countOf(count, "change");
  const caveat = notChecked.length > 0 && !failed ? ", as far as could be checked" : "";
  if (facts.length > 0) return `${changed}, with ${listOf(facts)}${caveat}.`;
  if (failed || count === 0) return `${changed}.`;
  return `${changed}. Nothing is refused, lost or stopped${caveat}.`;
}

export function outlineReview(review: Review): Outline {
  const overcommit = review.overcommit.map((found) => ({
    label: `GPUs${describePlace(found)}`,
    text: found.message,
  }));
  const sections: Section[] = [
    { key: "refusals", title: "Refusals", items: outlineFindings(review.refusals) },
    { key: "losses", title: "Losses", items: outlineLosses(review) },
    { key: "evictions", title: "Evictions", items: review.evictions.map(outlineEvictions) },
    { key: "shares", title: "Shares", ...outlineShares(review.shares) },
    { key: "overcommit", title: "Overcommit", items: overcommit },
    { key: "capacity", title: "Capacity", items: review.capacity.map(outlineCapacity) },
    { key: "changes", title: "Changes", items: outlineChanges(review) },
    { key: "notChecked", title: "Not checked", items: outlineFindings(review.notChecked) },
  ];
  return {
    headline: writeHeadline(review),
    sections: sections.filter(({ items, table }) => items.length > 0 || table),
  };
}
