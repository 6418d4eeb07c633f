// What `compute-fleet status` shows of machine pools and their Nodes.
import { MODE_ANNOTATION } from "../../clients/kubernetes/annotations";
import { findCondition } from "../../clients/kubernetes/conditions";
import { DamagedAnnotation } from "../../clients/kubernetes/json-annotation";
import { isMasterNode, type Node } from "../../clients/kubernetes/nodes/node";
import { plainVersion } from "../../clients/kubernetes/nodes/versions";
import { NODE, qualifiedName } from "../../clients/kubernetes/objects";
import {
  describeExpiry,
  judgeNode,
  NO_STATUS,
  type RowFacts,
  stackOf,
  type StatusReader,
  type StatusRow,
  statusRow,
  type StatusSection,
  whyConditionNotReady,
} from "../../framework/commands/status";
import { countOf } from "../../common/text";
import type { Live } from "../../framework/types";
import { listPartsBehind, readRevisions, type Revisions, revisionsOn } from "./control-plane/stored-configuration";
import { membershipOn } from "./membership";
import { poolOf } from "./node-labels";
import { maintenanceOf, recordedSoftwareOf } from "./node-metadata";
import { MACHINE_POOL, type PoolMember, type PoolMembership, type PoolTypes } from "./schema";
import { describeStray, isMemberNode } from "./strays";

type LivePool = Live<PoolTypes>;

interface Cluster {
  id?: string;
  /** By name. Absent where they may not be listed. */
  nodes?: ReadonlyMap<string, Node>;
  /** Of kubeadm's configuration. */
  revisions?: Revisions;
  now: number;
}

export async function readMachinePoolStatus(reader: StatusReader): Promise<StatusSection> {
  const [nodes, pools, id] = await Promise.all([
    reader.tryList<Node>(NODE),
    reader.tryList<LivePool>(MACHINE_POOL),
    reader.tryRead((kube) => kube.clusterId()),
  ]);
  if (!pools) return { rows: [] };
  const revisions = pools.length > 0 ? await reader.tryRead(readRevisions) : undefined;
  const cluster = {
    id,
    revisions,
    nodes: nodes && new Map(nodes.map((node) => [node.metadata.name, node])),
    now: reader.now,
  };
  const sections = pools.map((pool) => describePool(pool, cluster));
  // The pool of a Node that has finished its join may be kept in another cluster, or have released it.
  const names = new Set<string | undefined>(pools.map(({ metadata }) => qualifiedName(metadata)));
  const poolless = (nodes ?? []).filter(
    (node) => poolOf(node) && !names.has(poolOf(node)) && !recordedSoftwareOf(node),
  );
  return {
    rows: [...sections.flatMap(({ rows }) => rows), ...poolless.map((node) => strayRow(node))],
    notes: sections.flatMap(({ notes = [] }) => notes),
  };
}

function describePool(pool: LivePool, cluster: Cluster): StatusSection {
  const { metadata, spec, status } = pool;
  const { membership, damage } = readOwnMembership(pool);
  const isElsewhere =
    membership?.cluster !== undefined && cluster.id !== undefined && membership.cluster.id !== cluster.id;
  const nodes = isElsewhere ? undefined : cluster.nodes;
  const seesNodes = membership !== undefined && nodes !== undefined;

  const members = (status?.machines ?? []).map((name): StatusRow => {
    // An operator names its machines as it likes, and they may be in another cluster.
    const node = nodes?.get(name);
    const version = node?.status?.nodeInfo?.kubeletVersion;
    const detail = [`in ${metadata.name}`, version, maintenanceOf(node)].filter(Boolean).join(", ");
    const facts =
      node || seesNodes ? judgeMember(name, node, seesNodes ? spec?.version : undefined) : { state: "Unknown" };
    const member = Object.values(membership?.hosts ?? {}).find((one) => one.node === name);
    const lag = member && !("problem" in facts && facts.problem) ? findLag(member, node, cluster) : undefined;
    return { kind: "Node", name, stack: stackOf(pool), detail, ...facts, ...lag };
  });
  const strays = [...(seesNodes ? nodes.values() : [])].filter(
    (node) => poolOf(node) === qualifiedName(metadata) && membership && !isMemberNode(membership, node),
  );

  const expiry = describeExpiry("its certificates", membership?.certificateExpiry, cluster.now);
  const joined = `${members.length} of ${countOf(spec?.pool?.length ?? 0, "host")} joined`;
  const maintenance = findCondition(status?.conditions, "Maintenance")?.message;
  const row = statusRow("MachinePool", pool, {
    state: status?.phase ?? "Unknown",
    detail: `${spec?.role ?? "node"} ${spec?.version}, ${joined}${maintenance ? `. ${maintenance}` : ""}`,
    problem:
      damage ??
      (expiry && `${expiry}. "pulumi up" renews them within controlPlane.renewBefore of that`) ??
      whyUnprovisioned(pool, seesNodes),
  });
  const note = `The Nodes of MachinePool ${row.name} are in the cluster at ${membership?.cluster?.server}. A refresh checks them.`;
  return { rows: [row, ...members, ...strays.map((node) => strayRow(node, pool))], notes: isElsewhere ? [note] : [] };
}

/** Absent for an operator's pool, where one may be left from the time before the handover. */
function readOwnMembership(pool: LivePool): { membership?: PoolMembership; damage?: string } {
  if (pool.metadata.annotations?.[MODE_ANNOTATION] !== "direct") return {};
  try {
    return { membership: membershipOn(pool) };
  } catch (error) {
    if (error instanceof DamagedAnnotation) return { damage: error.message };
    throw error;
  }
}

/** What the status says of the Nodes is as old as the last deployment, so it counts only where they cannot be seen. */
function whyUnprovisioned({ status }: LivePool, seesNodes: boolean): string | undefined {
  if (!status) return NO_STATUS;
  const provisioned = findCondition(status.conditions, "HostsProvisioned");
  const conditions = seesNodes && provisioned ? [{ ...provisioned, type: "Ready" }] : status.conditions;
  return whyConditionNotReady(conditions) ?? (status.phase === "Failed" ? "it has failed" : undefined);
}

function judgeMember(name: string, node: Node | undefined, wanted: string | undefined): Omit<RowFacts, "detail"> {
  if (node && maintenanceOf(node) !== undefined) {
    const problem = `the Node ${name} is in maintenance, but someone has uncordoned it. Run "pulumi up --refresh"`;
    return { state: "Maintenance", ...(!node.spec?.unschedulable && { problem }) };
  }
  const facts = judgeNode(name, node);
  const running = node?.status?.nodeInfo?.kubeletVersion;
  if (facts.problem || !wanted || !running || plainVersion(running) === plainVersion(wanted)) return facts;
  return {
    state: "Behind",
    problem: `its kubelet is ${running}, and its pool asks for ${wanted}. Take it off skipHosts, and run "pulumi up --refresh"`,
  };
}

/** What the pool's next deployment would bring up to date on a host. */
function findLag(member: PoolMember, node: Node | undefined, cluster: Cluster): Omit<RowFacts, "detail"> | undefined {
  const expiry = describeExpiry("its certificates", member.certificateExpiry, cluster.now);
  if (expiry) {
    const hint = '"pulumi up" renews them within controlPlane.renewBefore of that, unless the host is left alone';
    return { state: "Expiring", problem: `${expiry}. ${hint}` };
  }
  if (!node || !cluster.revisions || maintenanceOf(node)) return undefined;
  if (listPartsBehind(revisionsOn(node), cluster.revisions, isMasterNode(node)).length === 0) return undefined;
  const hint = 'Take it off skipHosts if it is there, and run "pulumi up --refresh"';
  return { state: "Behind", problem: `it has another kubeadm or kubelet configuration than the cluster. ${hint}` };
}

function strayRow(node: Node, pool?: LivePool): StatusRow {
  const facts = { state: "Stray", detail: `labelled with ${poolOf(node)}`, problem: describeStray(node) };
  return { kind: "Node", name: node.metadata.name, stack: stackOf(pool), ...facts };
}
