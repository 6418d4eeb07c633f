// What `compute-fleet status` shows of bare metal.
import { countOf } from "../../common/text";
import { MODE_ANNOTATION } from "../../clients/kubernetes/annotations";
import type { Node } from "../../clients/kubernetes/nodes/node";
import { type LiveObject, NODE } from "../../clients/kubernetes/objects";
import { valueAt } from "../../common/json";
import {
  judgeNode,
  NO_STATUS,
  stackOf,
  type StatusReader,
  type StatusRow,
  statusRow,
  whyConditionNotReady,
} from "../../framework/commands/status";
import { allocationOf, holderOf, INVENTORY, type Inventory, inventoryStateOf } from "./inventory";
import { type LiveMachine, MACHINE } from "./machine/schema";
import { type LivePool, POOL } from "./pool/schema";

export async function readBaremetalRows(reader: StatusReader): Promise<StatusRow[]> {
  const [nodes, machines, pools, inventories] = await Promise.all([
    reader.tryList<Node>(NODE),
    reader.list<LiveMachine>(MACHINE),
    reader.list<LivePool>(POOL),
    reader.list<Inventory>(INVENTORY),
  ]);
  return [
    ...pools.map(inventoryPoolRow),
    ...machines.map((machine) => machineRow(machine, nodes)),
    ...inventories.map((inventory) => inventoryRow(inventory, { machines, pools })),
  ];
}

function machineRow(machine: LiveMachine, nodes: readonly Node[] | undefined): StatusRow {
  const { spec, status } = machine;
  const node = nodes?.find(
    (candidate) => spec?.providerID && valueAt(candidate, ["spec", "providerID"]) === spec.providerID,
  );
  const unready =
    status?.failureMessage?.split("\n")[0] ??
    whyConditionNotReady(status?.conditions) ??
    (status ? "it is not ready" : NO_STATUS);
  // An operator's Node may be in another cluster.
  const isExpected = nodes !== undefined && machine.metadata.annotations?.[MODE_ANNOTATION] === "direct";
  const hostname = status?.addresses?.find(({ type }) => type === "Hostname")?.address ?? machine.metadata.name;
  const seen = status?.ready && (node || isExpected) ? judgeNode(node?.metadata.name ?? hostname, node) : undefined;
  return statusRow("BaremetalMachine", machine, {
    state: seen?.problem ? seen.state : (status?.phase ?? "Unknown"),
    detail: `on ${status?.machineInventoryRef?.name ?? "no host"} of ${spec?.machineInventoryPoolRef.name}`,
    problem: status?.ready ? seen?.problem : unready,
  });
}

function inventoryPoolRow(pool: LivePool): StatusRow {
  const total = pool.spec?.machineInventories?.length ?? 0;
  const problem = whyConditionNotReady(pool.status?.conditions);
  return statusRow("MachineInventoryPool", pool, {
    state: problem ? "NotReady" : pool.status ? "Ready" : "Unknown",
    detail: `${pool.status?.available ?? "?"} of ${countOf(total, "host")} free`,
    problem,
  });
}

/** An inventory belongs to the stack of the machine that holds it, or else to its pool's. */
function inventoryRow(inventory: Inventory, owners: { machines: LiveObject[]; pools: LiveObject[] }): StatusRow {
  const { pool, machine } = allocationOf(inventory);
  const findInNamespace = (objects: LiveObject[], name?: string): LiveObject | undefined =>
    objects.find(({ metadata }) => metadata.name === name && metadata.namespace === inventory.metadata.namespace);
  const { state, why } = inventoryStateOf(inventory.metadata, inventory, { pool: pool ?? "", nodes: new Set() });
  const holder = holderOf(inventory);
  const isHolderMissing = machine !== undefined && !findInNamespace(owners.machines, machine);
  return {
    ...statusRow("MachineInventory", inventory, {
      state: state.replace(/^./, (first) => first.toUpperCase()),
      detail: [pool ? `in ${pool}` : "in no pool", holder && `held by ${holder}`].filter(Boolean).join(", "),
      problem:
        state === "unavailable"
          ? `it ${why}`
          : isHolderMissing
            ? `it is held by ${holder}, which does not exist`
            : undefined,
    }),
    stack: stackOf(findInNamespace(owners.machines, machine) ?? findInNamespace(owners.pools, pool)),
  };
}
