import { formatPath, isPlainObject, type Path, valueAt } from "../../provider/common/json";
import { findNearest, quote } from "../../provider/common/text";
import {
  type LiveQueue,
  POD_GROUP,
  type PodGroup,
  QUEUE,
  QueueSnapshot,
  readAmount,
  RESOURCES,
  UsageReader,
} from "../../provider/resources/queue/cli";
import { type ManifestEntry, readManifests, type FileMessage } from "../manifests";
import { findOrphanedWork, type QueueListing, listQueuesWithUsage } from "./from-cluster";
import { toScenarioQueue } from "./scenario";

const TYPES = {
  "an object": isPlainObject,
  text: (value: unknown) => typeof value === "string",
  "a number": (value: unknown) => typeof value === "number",
};

/** The fields that the tree and the shares are computed from. If one has the wrong type, nothing is drawn. */
const FIELDS: [Path, keyof typeof TYPES][] = [
  [["metadata", "name"], "text"],
  [["metadata", "labels"], "an object"],
  [["spec"], "an object"],
  [["spec", "parentQueue"], "text"],
  [["spec", "priority"], "a number"],
  [["spec", "resources"], "an object"],
  ...RESOURCES.flatMap((resource): typeof FIELDS => [
    [["spec", "resources", resource], "an object"],
    [["spec", "resources", resource, "quota"], "a number"],
    [["spec", "resources", resource, "limit"], "a number"],
    [["spec", "resources", resource, "overQuotaWeight"], "a number"],
  ]),
];

function* checkFieldTypes(entry: ManifestEntry): Iterable<FileMessage> {
  const at = (path: Path, message: string): FileMessage => ({ file: entry.file, line: entry.lineOf(path), message });
  for (const key of ["apiVersion", "kind"] as const) {
    if (entry.object[key] !== QUEUE[key])
      yield at([key], `${key} is ${quote(entry.object[key])}. Write "${QUEUE[key]}".`);
  }
  if ((valueAt(entry.object, ["metadata", "name"]) ?? "") === "")
    yield at(["metadata"], "metadata.name is missing. Set it.");
  for (const [path, type] of FIELDS) {
    const value = valueAt(entry.object, path) ?? undefined;
    if (value === undefined || TYPES[type](value)) continue;
    const resource = RESOURCES.find((name) => name === path[2]);
    const amount = resource && type === "a number" ? readAmount(resource, value) : undefined;
    const written = typeof value === "string" ? quote(value) : (entry.textOf(path) ?? quote(value));
    const hint = typeof amount === "number" ? ` Write ${amount}.` : type === "text" ? " Put it in quotes." : "";
    yield at(path, `${formatPath(path)} is ${written}, but in a manifest it must be ${type}.${hint}`);
  }
}

/** The queues of manifests, with the work that their statuses and any PodGroups among them report. */
export async function readQueuesFromFiles(paths: string[]): Promise<QueueListing> {
  const { entries, problems } = await readManifests(paths);
  const entriesOfKind = (kind: string): ManifestEntry[] =>
    entries.filter(
      ({ object }) => /run\.ai\b/i.test(object.apiVersion) && findNearest(object.kind, [kind]) !== undefined,
    );

  const byName = new Map<unknown, ManifestEntry>();
  for (const entry of entriesOfKind(QUEUE.kind)) {
    const name = valueAt(entry.object, ["metadata", "name"]);
    const first = name ? byName.get(name) : undefined;
    problems.push(...checkFieldTypes(entry));
    if (first) {
      const message = `the queue ${quote(name)} is in ${first.file}:${first.lineOf([])} too. Remove or rename one.`;
      problems.push({ file: entry.file, line: entry.lineOf(["metadata", "name"]), message });
    }
    byName.set(name, first ?? entry);
  }
  if (problems.length > 0) return { queues: [], problems, orphanedWork: [] };

  const podGroups = entriesOfKind(POD_GROUP.kind).map(({ object }) => object as unknown as PodGroup);
  const stored = [...byName.values()].map(({ object }) => object as unknown as LiveQueue);
  // A dump has no managedFields to tell who wrote a status, so every status that reports work is believed.
  const isReported = ({ status }: LiveQueue): boolean => Boolean(status?.requested ?? status?.allocated);
  const reader = new UsageReader(new QueueSnapshot(stored), () => Promise.resolve(podGroups), isReported);
  const queues = await listQueuesWithUsage(reader, (queue) => ({
    ...toScenarioQueue(queue),
    entry: byName.get(queue.metadata.name),
  }));
  return { queues, problems, orphanedWork: await findOrphanedWork(reader) };
}
