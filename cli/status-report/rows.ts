// What each kind of object says about its health. Nothing here talks to a cluster.
import {
  holderOf,
  type Inventory,
  allocationOf,
  inventoryStateOf,
} from "../../provider/resources/baremetal-machine/inventory";
import type { LiveMachine } from "../../provider/resources/baremetal-machine/machine/schema";
import type { LivePool } from "../../provider/resources/baremetal-machine/pool/schema";
import { valueAt } from "../../provider/common/json";
import { type Condition, findCondition } from "../../provider/clients/kubernetes/conditions";
import { ownerOf } from "../../provider/clients/kubernetes/annotations";
import { type LiveObject, qualifiedName } from "../../provider/clients/kubernetes/objects";
import type { Live } from "../../provider/framework/definition";
import { parseUrn } from "../../provider/framework/urn";
import type { PoolTypes } from "../../provider/resources/machine-pool/schema";
import type { RepairFinding } from "../../provider/resources/namespace-security/commands/report";
import { carriedBy } from "../../provider/resources/namespace-security/ids/allocation";
import { isReady, type Node, whyNotReady } from "../../provider/clients/kubernetes/nodes/node";
import { amountsOf, formatAmount, RESOURCES } from "../../provider/resources/queue/amounts";
import { allowed, parentOf } from "../../provider/resources/queue/hierarchy";
import type { LiveQueue } from "../../provider/resources/queue/schema";

export interface Row {
  kind: string;
  name: string;
  /** `project/stack` of the owner, if it has one. */
  stack?: string;
  state: string;
  detail: string;
  /** Set when it is unhealthy. */
  problem?: string;
}

function stackOf(object: LiveObject | undefined): string | undefined {
  const owner = object && ownerOf(object);
  return owner && `${parseUrn(owner).project}/${parseUrn(owner).stack}`;
}

function row(kind: string, object: LiveObject, facts: Pick<Row, "state" | "detail" | "problem">): Row {
  const dying = object.metadata.deletionTimestamp && {
    state: "Terminating",
    problem: facts.problem ?? "it is being deleted",
  };
  return { kind, name: qualifiedName(object.metadata), stack: stackOf(object), ...facts, ...dying };
}

function whyUnready(conditions: readonly Condition[] | undefined): string | undefined {
  const ready = findCondition(conditions, "Ready");
  return ready && ready.status !== "True" ? ready.message || ready.reason || "it is not ready" : undefined;
}

const NO_STATUS = "nothing has written its status";

export function poolRows(pool: Live<PoolTypes>, nodes: ReadonlyMap<string, Node>): Row[] {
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
    ? (whyUnready(status.conditions) ?? (status.phase === "Failed" ? "it has failed" : undefined))
    : NO_STATUS;
  const detail = `${spec?.role ?? "node"} ${spec?.version}, ${members.length} of ${spec?.pool?.length ?? 0} hosts joined`;
  return [row("MachinePool", pool, { state: status?.phase ?? "Unknown", detail, problem }), ...members];
}

export function machineRow(machine: LiveMachine, nodes: readonly Node[]): Row {
  const { spec, status } = machine;
  const node = nodes.find(
    (candidate) => spec?.providerID && valueAt(candidate, ["spec", "providerID"]) === spec.providerID,
  );
  const unready =
    status?.failureMessage?.split("\n")[0] ??
    whyUnready(status?.conditions) ??
    (status ? "it is not ready" : NO_STATUS);
  return row("BaremetalMachine", machine, {
    state: status?.phase ?? "Unknown",
    detail: `on ${status?.machineInventoryRef?.name ?? "no host"} of ${spec?.machineInventoryPoolRef.name}`,
    problem: status?.ready ? node && whyNotReady(node.metadata.name, node) : unready,
  });
}

export function inventoryPoolRow(pool: LivePool): Row {
  const total = pool.spec?.machineInventories?.length ?? 0;
  const problem = whyUnready(pool.status?.conditions);
  return row("MachineInventoryPool", pool, {
    state: problem ? "NotReady" : pool.status ? "Ready" : "Unknown",
    detail: `${pool.status?.available ?? "?"} of ${total} hosts free`,
    problem,
  });
}

/** An inventory belongs to the stack of the machine that holds it, or else to its pool's. */
export function inventoryRow(inventory: Inventory, owners: { machines: LiveObject[]; pools: LiveObject[] }): Row {
  const { pool, machine } = allocationOf(inventory);
  const beside = (objects: LiveObject[], name?: string): LiveObject | undefined =>
    objects.find(({ metadata }) => metadata.name === name && metadata.namespace === inventory.metadata.namespace);
  const { state, why } = inventoryStateOf(inventory.metadata, inventory, { pool: pool ?? "", nodes: new Set() });
  const holder = holderOf(inventory);
  const isAbandoned = machine !== undefined && !beside(owners.machines, machine);
  return {
    ...row("MachineInventory", inventory, {
      state: state.replace(/^./, (first) => first.toUpperCase()),
      detail: [pool ? `in ${pool}` : "in no pool", holder && `held by ${holder}`].filter(Boolean).join(", "),
      problem:
        state === "unavailable"
          ? `it ${why}`
          : isAbandoned
            ? `it is held by ${holder}, which does not exist`
            : undefined,
    }),
    stack: stackOf(beside(owners.machines, machine) ?? beside(owners.pools, pool)),
  };
}

export function tpuRow(kind: string, tpu: LiveObject<Record<string, unknown>, { conditions?: Condition[] }>): Row {
  const { spec = {}, status } = tpu;
  const ready = findCondition(status?.conditions, "Ready");
  const hardware = spec.acceleratorType ?? Object.values(spec.acceleratorConfig ?? {}).join(" ");
  return row(kind, tpu, {
    state: ready?.status === "True" ? "Ready" : (ready?.reason ?? "Unknown"),
    detail: [hardware, spec.zone ?? spec.location].join(" in "),
    problem: ready ? whyUnready(status?.conditions) : NO_STATUS,
  });
}

export function queueRow(queue: LiveQueue, names: ReadonlySet<string>): Row {
  const parent = parentOf(queue);
  const blocked = RESOURCES.filter((resource) => resource !== "gpu" && allowed(queue, resource, "limit") === 0);
  const [quota, limit] = (["quota", "limit"] as const).map((key) => formatAmount("gpu", allowed(queue, "gpu", key)));
  const gpus = `GPUs: ${amountsOf(queue.status?.allocated).gpu} allocated, quota ${quota}, limit ${limit}`;
  const detail = parent ? `${gpus}, under ${parent}` : gpus;
  if (parent && !names.has(parent))
    return row("Queue", queue, { state: "Orphan", detail, problem: `its parent ${parent} does not exist` });
  if (blocked.length === 0) return row("Queue", queue, { state: "Active", detail });
  return row("Queue", queue, {
    state: "Blocked",
    detail,
    problem: `its ${blocked.join(" and ")} limit is 0, which blocks pods that ask for any`,
  });
}

export function tenantRow(namespace: LiveObject, findings: readonly RepairFinding[]): Row {
  const { uidRange, mcs } = carriedBy(namespace);
  const problem = findings.find(({ namespaces }) => namespaces.includes(namespace.metadata.name))?.message;
  return row("Namespace", namespace, { state: "Active", detail: [uidRange, mcs].filter(Boolean).join(" "), problem });
}
