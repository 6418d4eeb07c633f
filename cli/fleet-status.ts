import type { Kube } from "../provider/clients/kubernetes/connect";
import { hasStatus } from "../provider/clients/kubernetes/errors";
import type { Kind } from "../provider/clients/kubernetes/objects";
import type { StatusReader, StatusRow } from "../provider/framework/commands/status";
import { readBaremetalRows } from "../provider/resources/baremetal-machine/cli";
import { readMachinePoolRows } from "../provider/resources/machine-pool/cli";
import { readTenantStatus, type RepairReport } from "../provider/resources/namespace-security/cli";
import { readQueueRows } from "../provider/resources/queue/cli";
import { readTpuRows } from "../provider/resources/tpu/cli";

/** What `compute-fleet status --json` prints. */
export interface FleetStatus {
  /** The rows below that have a problem, and faults of the UID ledger. */
  unhealthy: StatusRow[];
  pools: StatusRow[];
  baremetal: StatusRow[];
  tpus: StatusRow[];
  queues: StatusRow[];
  tenants: StatusRow[];
  /** In blocks. */
  uidCapacity?: RepairReport["capacity"];
  /** What these credentials may not read. */
  notChecked: string[];
}

/** Writes nothing and reads no Secret. `stack` is a stack's name, with or without its project. */
export async function readFleetStatus(kube: Kube, stack?: string): Promise<FleetStatus> {
  const notChecked = new Set<string>();
  const reader = createReader(kube, notChecked);
  const [pools, baremetal, tpus, queues, tenants] = await Promise.all([
    readMachinePoolRows(reader),
    readBaremetalRows(reader),
    readTpuRows(reader),
    readQueueRows(reader),
    readTenantStatus(reader),
  ]);

  const wanted = stack?.split("/").slice(-2).join("/");
  const ofStack = (rows: StatusRow[]): StatusRow[] =>
    rows.filter((row) => !wanted || row.stack === wanted || row.stack?.endsWith(`/${wanted}`));
  const sections = {
    pools: ofStack(pools),
    baremetal: ofStack(baremetal),
    tpus: ofStack(tpus),
    queues: ofStack(queues),
    tenants: ofStack(tenants.rows),
  };
  const unhealthy = [...Object.values(sections).flat(), ...ofStack(tenants.ledgerFaults)].filter(
    ({ problem }) => problem,
  );
  return { unhealthy, ...sections, uidCapacity: tenants.capacity, notChecked: [...notChecked] };
}

/** The message of each read that is forbidden is added to `notChecked`. */
function createReader(kube: Kube, notChecked: Set<string>): StatusReader {
  const lists = new Map<Kind, Promise<unknown[] | undefined>>();
  const tryRead: StatusReader["tryRead"] = (read) =>
    read(kube).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      return void notChecked.add(error.message);
    });
  return {
    tryRead,
    async list<T>(kind: Kind) {
      if (!lists.has(kind))
        lists.set(
          kind,
          tryRead(() => kube.list(kind)),
        );
      return ((await lists.get(kind)) ?? []) as T[];
    },
  };
}
