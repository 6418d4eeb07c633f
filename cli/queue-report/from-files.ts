import { groupBy } from "../../provider/common/group";
import { formatPath, valueAt, withValueAt } from "../../provider/common/json";
import { countOf, findNearest, listOf, quote } from "../../provider/common/text";
import type { Draft, Report } from "../../provider/framework/commands/convert";
import { isUnknownField } from "../../provider/framework/schema/fields";
import { parse } from "../../provider/framework/schema/parse";
import {
  type LiveQueue,
  POD_GROUP,
  type PodGroup,
  QueueSnapshot,
  queueType,
  readAmount,
  RESOURCES,
  UsageReader,
} from "../../provider/resources/queue/cli";
import { isMeantAs, readDraft } from "../conversion/drafts";
import { type FileMessage, type ManifestEntry, readManifests, toSourceObject } from "../manifests";
import { findOrphanedWork, type QueueListing, listQueuesWithUsage } from "./from-cluster";
import type { ReportedDiagnostic } from "./report";
import { toScenarioQueue } from "./scenario";

/** The fields that the tree and the shares are computed from. If one is not valid, nothing is drawn. */
const DRAWN = /^(metadata\.labels|spec|spec\.(parentQueue|priority|resources(\..*)?))$/;

const AMOUNT_PATHS = RESOURCES.flatMap((resource) =>
  ["quota", "limit"].map((key) => [resource, ["spec", "resources", resource, key]] as const),
);

/** Amounts as the scheduler has them. A program may give one as text, but the API server takes only numbers. */
function withNumbers({ args }: Draft, report: Report): Draft["args"] {
  return AMOUNT_PATHS.reduce((result, [resource, path]) => {
    const value = valueAt(args, path);
    const amount = typeof value === "string" ? readAmount(resource, value) : undefined;
    if (typeof amount !== "number") return result;
    const message = `${formatPath(path)} is ${quote(value)}, which \`convert\` takes but kubectl does not. For that, write ${amount}.`;
    report("warning", path, message);
    return withValueAt(result, path, amount);
  }, args);
}

function readQueue(entry: ManifestEntry, report: Report): LiveQueue | undefined {
  const draft = readDraft(queueType, toSourceObject(entry), report);
  if (!draft) return undefined;
  const invalid = parse(queueType.schema, draft.args).problems.filter(
    ({ path }) => DRAWN.test(path.join(".")) && !isUnknownField(queueType.schema, path),
  );
  for (const { path, message } of invalid) report("error", path, message);
  const { metadata, spec } = withNumbers(draft, report);
  const creationTimestamp = valueAt(entry.object, ["metadata", "creationTimestamp"]);
  return { metadata: { ...metadata, creationTimestamp }, spec, status: entry.object.status } as LiveQueue;
}

function isPodGroup({ object }: ManifestEntry): boolean {
  return /run\.ai\b/i.test(object.apiVersion) && findNearest(object.kind, [POD_GROUP.kind]) !== undefined;
}

function describeSkipped(entries: ManifestEntry[], skipped: FileMessage[]): string[] {
  const kinds = [...groupBy(entries, ({ object }) => `${object.kind} of ${object.apiVersion}`).keys()];
  return [
    ...(kinds.length > 0 ? [`Skipped ${countOf(entries.length, "other object")}: ${listOf(kinds)}.`] : []),
    ...[...groupBy(skipped, ({ message }) => message)].map(
      ([message, alike]) => `Skipped ${listOf(alike.map(({ file, line }) => `${file}:${line}`))}: ${message}`,
    ),
  ];
}

/** The queues of manifests, with the work that their statuses and any PodGroups among them report. */
export async function readQueuesFromFiles(paths: string[]): Promise<QueueListing> {
  const { entries, problems, skipped } = await readManifests(paths);
  const findings = problems.map((problem): ReportedDiagnostic => ({ severity: "error", ...problem }));
  const byName = new Map<string, { queue: LiveQueue; entry: ManifestEntry }>();
  const others: ManifestEntry[] = [];
  for (const entry of entries) {
    if (!isMeantAs(queueType, entry.object)) {
      others.push(entry);
      continue;
    }
    const report: Report = (severity, path, message) => {
      const found = { file: entry.file, line: entry.lineOf(path), message };
      if (severity === "skipped") skipped.push(found);
      else findings.push({ severity, ...found });
    };
    const queue = readQueue(entry, report);
    if (!queue) continue;
    const { name } = queue.metadata;
    const first = byName.get(name)?.entry;
    if (!first) byName.set(name, { queue, entry });
    else {
      const message = `the queue ${quote(name)} is in ${first.file}:${first.lineOf([])} too. Remove or rename one.`;
      report("error", ["metadata", "name"], message);
    }
  }
  const notes = describeSkipped(
    others.filter((entry) => !isPodGroup(entry)),
    skipped,
  );
  if (findings.some(({ severity }) => severity === "error")) return { queues: [], findings, notes };

  const podGroups = others.filter(isPodGroup).map(({ object }) => object as unknown as PodGroup);
  const stored = [...byName.values()].map(({ queue }) => queue);
  // A dump has no managedFields to tell who wrote a status, so every status that reports work is believed.
  const isReported = ({ status }: LiveQueue): boolean => Boolean(status?.requested ?? status?.allocated);
  const reader = new UsageReader(new QueueSnapshot(stored), () => Promise.resolve(podGroups), isReported);
  const queues = await listQueuesWithUsage(reader, (queue) => {
    const { creationTimestamp, ...metadata } = queue.metadata;
    return { ...toScenarioQueue(queue), metadata, entry: byName.get(metadata.name)?.entry };
  });
  return { queues, findings: findings.concat(await findOrphanedWork(reader)), notes };
}
