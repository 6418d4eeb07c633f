// What `compute-fleet status` shows of machine pools and their Nodes.
import { isReady, type Node, whyNotReady } from "../../clients/kubernetes/nodes/node";
import { NODE } from "../../clients/kubernetes/objects";
import { valueAt } from "../../common/json";
import {
  NO_STATUS,
  stackOf,
  type StatusReader,
  type StatusRow,
  statusRow,
  whyConditionNotReady,
} from "../../framework/commands/status";
import type { Live } from "../../framework/types";
import { MACHINE_POOL, type PoolTypes } from "./schema";

export async function readMachinePoolRows(reader: StatusReader): Promise<StatusRow[]> {
  const [nodes, pools] = await Promise.all([reader.list<Node>(NODE), reader.list<Live<PoolTypes>>(MACHINE_POOL)]);
  const nodesByName = new Map(nodes.map((node) => [node.metadata.name, node]));
  return pools.flatMap((pool) => poolRows(pool, nodesByName));
}

function poolRows(pool: Live<PoolTypes>, nodes: ReadonlyMap<string, Node>): StatusRow[] {
  const { spec, status } = pool;
  const members = (status?.machines ?? []).map((name) => {
    // An operator names its machines as it likes, and they may be in another cluster.
    const node = nodes.get(name);
    const state = node ? (isReady(node) ? "Ready" : "NotReady") : "Unknown";
    const detail = [`in ${pool.metadata.name}`, valueAt(node, ["status", "nodeInfo", "kubeletVersion"])]
      .filter(Boolean)
      .join(", ");
    return { kind: "Node", name, stack: stackOf(pool), state, detail, problem: node && whyNotReady(name, node) };
  });
  const problem = status
    ? (whyConditionNotReady(status.conditions) ?? (status.phase === "Failed" ? "it has failed" : undefined))
    : NO_STATUS;
  const detail = `${spec?.role ?? "node"} ${spec?.version}, ${members.length} of ${spec?.pool?.length ?? 0} hosts joined`;
  return [statusRow("MachinePool", pool, { state: status?.phase ?? "Unknown", detail, problem }), ...members];
}
