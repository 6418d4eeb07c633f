// Reviews a whole plan: what the provider logged in the preview, the deletes, and what all of it does to each cluster.
import type { Kube } from "../../provider/clients/kubernetes/connect";
import type { Connection } from "../../provider/clients/kubernetes/connection";
import type { Node } from "../../provider/clients/kubernetes/nodes/node";
import { NODE } from "../../provider/clients/kubernetes/objects";
import { FleetError } from "../../provider/common/errors";
import { groupBy } from "../../provider/common/group";
import { quote } from "../../provider/common/text";
import { readRowPlans } from "../../provider/framework/row-plan";
import { changesHosts, countDeclared, countGpus, findNodeChanges } from "./capacity";
import { countOtherChanges, describeRow } from "./changes";
import { AFTER_DELETES, ClusterView } from "./cluster-view";
import { connectClusters } from "./clusters";
import { planDeletes } from "./deletes";
import { listEvictions, type TryRead } from "./evictions";
import { listLosses, suggestAliases } from "./losses";
import { isStack, parsePreview, type Preview } from "./preview";
import type { Finding, Review } from "./report";
import { type Cluster, isRefused, readRows, type Row, stripPrefix, subjectOf } from "./rows";
import {
  findOvercommit,
  hasUnknownSpec,
  isQueue,
  listMovedShares,
  readQueueChanges,
  readQueuesFromPlan,
} from "./shares";

export { NotAPreview } from "./preview";

type ClusterSections = Pick<Review, "evictions" | "shares" | "overcommit" | "capacity" | "notChecked">;

const FAILED =
  "The preview failed, so its plan is incomplete. More may be refused, lost or stopped than is shown here.";
const NO_SAMES =
  "The preview leaves out the resources that do not change, so the counts of hosts and TPU chips lack them. Add " +
  "--show-sames to it.";

/** `text` is what `pulumi preview --json` printed. It only reads. */
export async function reviewPreview(text: string, connection: Connection = {}): Promise<Review> {
  const preview = parsePreview(text);
  const rows = readRows(preview);
  const { kubeconfig, context } = connection;
  const clusters = await connectClusters(rows, { kubeconfig, context }, preview.lacksSames);
  await planDeletes(preview, rows, clusters);
  const sections = await Promise.all(clusters.map(reviewCluster));
  const declared = countDeclared(rows);

  const aliases = suggestAliases(rows);
  const changed = rows.filter(({ op }) => op !== "same");
  const losses = changed.flatMap((row) => listLosses(row, aliases.get(row.urn)));
  const losing = new Set(losses.map(({ urn }) => urn));
  const withAdvice = (row: Row, messages: string[]): string[] =>
    messages.map((message, index) =>
      index === 0 && aliases.has(row.urn) ? `${message} ${aliases.get(row.urn)}` : message,
    );
  const findingsOf = (row: Row, messages: string[]): Finding[] =>
    [...new Set(messages)].map((message) => ({ ...subjectOf(row), message }));
  return {
    failed: preview.failed,
    refusals: [
      ...listPreviewErrors(preview, rows),
      ...rows.flatMap((row) => findingsOf(row, withAdvice(row, row.plan.refusals))),
    ],
    losses,
    evictions: sections.flatMap(({ evictions }) => evictions),
    shares: sections.flatMap(({ shares }) => shares),
    overcommit: sections.flatMap(({ overcommit }) => overcommit),
    capacity: [
      ...declared.filter(({ of }) => of === "hosts"),
      ...sections.flatMap(({ capacity }) => capacity),
      ...declared.filter(({ of }) => of === "tpuChips"),
    ],
    changes: changed.map((row) =>
      describeRow(row, losing.has(row.urn) || isRefused(row) ? undefined : aliases.get(row.urn)),
    ),
    otherChanges: countOtherChanges(preview),
    notChecked: [
      ...(preview.failed ? [{ message: FAILED }] : []),
      ...(preview.lacksSames ? [{ message: NO_SAMES }] : []),
      ...sections.flatMap(({ notChecked }) => notChecked),
      ...rows.flatMap((row) => findingsOf(row, isRefused(row) ? [] : row.plan.notChecked)),
    ],
  };
}

/** The errors that no row holds: those of resources that failed before they had a step, the engine's and the program's. */
function listPreviewErrors({ diagnostics }: Preview, rows: readonly Row[]): Finding[] {
  const plans = readRowPlans(diagnostics);
  const shown = new Set(rows.filter(isRefused).map(({ urn }) => urn));
  const errors = groupBy(
    diagnostics.filter(({ severity }) => severity === "error"),
    ({ urn = "" }) => urn,
  );
  const findings = [...errors].flatMap(([urn, reported]): Finding[] => {
    const logged = plans.get(urn)?.refusals ?? [];
    if (logged.length > 0 && shown.has(urn)) return [];
    const messages = logged.length > 0 ? logged : reported.map(({ message }) => stripPrefix(message, urn));
    return [...new Set(messages)].map((message) => ({ ...(urn && !isStack(urn) && subjectOf({ urn })), message }));
  });
  // The engine sums up with a line that says nothing more.
  const telling = findings.filter(({ message }) => !/^(preview|update|destroy) failed$/.test(message));
  return telling.length + shown.size > 0 ? telling : findings;
}

async function reviewCluster(cluster: Cluster): Promise<ClusterSections> {
  const { kube, rows, name, obstacle, timeline } = cluster;
  const notes = new Set<string>();
  if (obstacle)
    notes.add(
      `The cluster was not read, so what its deletes would meet, GPUs and fair shares are not known. ${obstacle}`,
    );
  const tryRead: TryRead = async (what, read) => {
    try {
      return kube && (await read(kube));
    } catch (error) {
      if (!(error instanceof FleetError)) throw error;
      notes.add(`Could not read ${what}. ${error.message}`);
      return undefined;
    }
  };

  const movesShares = rows.some((row) => changesHosts(row) || (isQueue(row) && row.op !== "same"));
  const nodes = movesShares ? await tryRead("the Nodes", (kube) => kube.list<Node>(NODE)) : undefined;
  const nodeChanges = findNodeChanges(cluster, nodes ?? []);
  for (const [{ metadata, spec }, unschedulable] of nodeChanges.cordons)
    timeline.recordWrite(NODE.kind, { metadata, spec: { ...spec, unschedulable } });
  for (const node of nodeChanges.leaving.keys()) timeline.recordDelete(NODE.kind, node.metadata, 0);
  const afterwards = (now: Kube): Kube => new ClusterView(now, timeline, AFTER_DELETES);
  const live = movesShares ? await tryRead("the queues", (now) => readQueueChanges(now, afterwards(now))) : [];
  const pools = live ?? readQueuesFromPlan(rows);
  const gpus =
    nodes &&
    (await tryRead("the GPUs", async (now) => ({
      before: await countGpus(now, nodes),
      after: await countGpus(afterwards(now), nodes),
    })));

  for (const { nodePool } of live?.filter(({ after }) => after.gpus === undefined) ?? []) {
    const where = nodePool === undefined ? "" : ` in the node pool ${quote(nodePool)}`;
    notes.add(`No Node${where} can take work, so fair shares and overcommit are not known.`);
  }
  if (nodeChanges.joining > 0 && (gpus?.before || live?.length)) {
    const hosts = nodeChanges.joining === 1 ? "the host that joins" : `the ${nodeChanges.joining} hosts that join`;
    notes.add(`GPUs and shares leave out ${hosts}, since only a Node reports its GPUs.`);
  }
  for (const { op, desired, plan } of rows.filter(isQueue)) {
    if (op !== "same" && desired && hasUnknownSpec(desired)) {
      plan.notChecked.push("One of its values is secret or not known yet, so the shares leave out its change.");
    }
  }
  return {
    evictions: await listEvictions(cluster, nodeChanges.leaving, tryRead),
    shares: pools.flatMap(listMovedShares).map((share) => ({ cluster: name, ...share })),
    overcommit: pools.flatMap(findOvercommit).map((overcommit) => ({ cluster: name, ...overcommit })),
    capacity: gpus?.before ? [{ of: "gpus", cluster: name, ...gpus }] : [],
    notChecked: [...notes].map((note) => ({ message: name ? `Cluster ${name}: ${note}` : note })),
  };
}
