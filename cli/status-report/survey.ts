import { INVENTORY, type Inventory } from "../../provider/resources/baremetal-machine/inventory";
import { MACHINE, type LiveMachine } from "../../provider/resources/baremetal-machine/machine/schema";
import { type LivePool, POOL } from "../../provider/resources/baremetal-machine/pool/schema";
import type { Kube } from "../../provider/clients/kubernetes/connect";
import { hasStatus } from "../../provider/clients/kubernetes/errors";
import { type Kind, NAMESPACE, NODE } from "../../provider/clients/kubernetes/objects";
import type { Live } from "../../provider/framework/definition";
import { MACHINE_POOL, type PoolTypes } from "../../provider/resources/machine-pool/schema";
import { repair } from "../../provider/resources/namespace-security/commands/repair";
import type { RepairReport } from "../../provider/resources/namespace-security/commands/report";
import { carriedBy } from "../../provider/resources/namespace-security/ids/allocation";
import type { Node } from "../../provider/clients/kubernetes/nodes/node";
import { type LiveQueue, QUEUE } from "../../provider/resources/queue/schema";
import { definitions as tpuDefinitions } from "../../provider/resources/tpu";
import * as rows from "./rows";

/** What `compute-fleet status --json` prints. */
export interface FleetStatus {
  /** The rows below that have a problem, and faults of the UID ledger. */
  unhealthy: rows.Row[];
  pools: rows.Row[];
  baremetal: rows.Row[];
  tpus: rows.Row[];
  queues: rows.Row[];
  tenants: rows.Row[];
  /** In blocks. */
  uidCapacity?: RepairReport["capacity"];
  /** What these credentials may not read. */
  notChecked: string[];
}

/** It only reads, and no Secret. `stack` is a stack's name, with or without its project. */
export async function surveyFleet(kube: Kube, stack?: string): Promise<FleetStatus> {
  const notChecked = new Set<string>();
  const permitted = <T>(read: Promise<T>): Promise<T | undefined> =>
    read.catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      return void notChecked.add(error.message);
    });
  const list = async <T>(kind: Kind): Promise<T[]> => (await permitted(kube.list<T>(kind))) ?? [];

  const [nodes, pools, machines, inventoryPools, inventories, queues, namespaces, uids, tpus] = await Promise.all([
    list<Node>(NODE),
    list<Live<PoolTypes>>(MACHINE_POOL),
    list<LiveMachine>(MACHINE),
    list<LivePool>(POOL),
    list<Inventory>(INVENTORY),
    list<LiveQueue>(QUEUE),
    permitted(kube.list(NAMESPACE, { metadataOnly: true })),
    permitted(repair(kube, {})),
    Promise.all(
      tpuDefinitions.map(async ({ kind }) =>
        (await list<Parameters<typeof rows.tpuRow>[1]>(kind)).map((tpu) => rows.tpuRow(kind.kind, tpu)),
      ),
    ),
  ]);

  const nodesByName = new Map(nodes.map((node) => [node.metadata.name, node]));
  const queueNames = new Set(queues.map(({ metadata }) => metadata.name));
  const findings = uids?.findings ?? [];
  const wanted = stack?.split("/").slice(-2).join("/");
  const chosen = (all: rows.Row[]): rows.Row[] =>
    all.filter((row) => !wanted || row.stack === wanted || row.stack?.endsWith(`/${wanted}`));

  const sections = {
    pools: chosen(pools.flatMap((pool) => rows.poolRows(pool, nodesByName))),
    baremetal: chosen([
      ...inventoryPools.map(rows.inventoryPoolRow),
      ...machines.map((machine) => rows.machineRow(machine, nodes)),
      ...inventories.map((inventory) => rows.inventoryRow(inventory, { machines, pools: inventoryPools })),
    ]),
    tpus: chosen(tpus.flat()),
    queues: chosen(queues.map((queue) => rows.queueRow(queue, queueNames))),
    tenants: chosen(
      (namespaces ?? [])
        .filter((namespace) => carriedBy(namespace).uidRange)
        .map((namespace) => rows.tenantRow(namespace, findings)),
    ),
  };
  const ledgerFaults = findings
    .filter(({ namespaces }) => namespaces.length === 0)
    .map(({ kind, value, message }) => ({
      kind: "RangeAllocation",
      name: "scc-uid",
      state: kind,
      detail: value,
      problem: message,
    }));
  const unhealthy = [...Object.values(sections).flat(), ...chosen(ledgerFaults)].filter(({ problem }) => problem);
  return { unhealthy, ...sections, uidCapacity: uids?.capacity, notChecked: [...notChecked] };
}
