import type { Kube } from "../provider/clients/kubernetes/connect";
import { hasStatus } from "../provider/clients/kubernetes/errors";
import type { Kind } from "../provider/clients/kubernetes/objects";
import type { StatusReader, StatusRow } from "../provider/framework/commands/status";
import { readBaremetalRows } from "../provider/resources/baremetal-machine/cli";
import { readMachinePoolStatus } from "../provider/resources/machine-pool/cli";
import { readTenantStatus, type RepairReport } from "../provider/resources/namespace-security/cli";
import { readQueueStatus } from "../provider/resources/queue/cli";
import { readTpuRows } from "../provider/resources/tpu/cli";
import { readCapacityStatus } from "./status-capacity";
import { readCertificateFaults } from "./status-certificates";

/** What `compute-fleet status --json` prints. */
export interface FleetStatus {
  /** The rows below that have a problem, and the faults that belong to no one object. */
  unhealthy: StatusRow[];
  pools: StatusRow[];
  baremetal: StatusRow[];
  tpus: StatusRow[];
  queues: StatusRow[];
  tenants: StatusRow[];
  /** In blocks. */
  uidCapacity?: RepairReport["capacity"];
  /** What these credentials may not read, or that `stack` names nothing. */
  notChecked: string[];
  /** What this cluster cannot show. */
  notes: string[];
}

/** Writes nothing and reads no Secret. `stack` is a stack's name, with or without its project. */
export async function readFleetStatus(kube: Kube, stack?: string, now: number = Date.now()): Promise<FleetStatus> {
  const notChecked = new Set<string>();
  const reader = createReader(kube, notChecked, now);
  const certificates = await readCertificateFaults(reader, kube);
  const [pools, baremetal, tpus, queues, capacity, tenants] = await Promise.all([
    readMachinePoolStatus(reader),
    readBaremetalRows(reader),
    readTpuRows(reader),
    readQueueStatus(reader),
    readCapacityStatus(reader),
    readTenantStatus(reader),
  ]);

  const wanted = stack?.split("/").slice(-2).join("/");
  const ofStack = (rows: StatusRow[]): StatusRow[] =>
    rows.filter((row) => !wanted || row.stack === wanted || row.stack?.endsWith(`/${wanted}`));
  const sections = {
    pools: ofStack(pools.rows),
    baremetal: ofStack(baremetal),
    tpus: ofStack(tpus),
    queues: ofStack(queues.rows),
    tenants: ofStack(tenants.rows),
  };
  const rows = Object.values(sections).flat();
  if (wanted && rows.length === 0) notChecked.add(`The stack ${stack} owns nothing here.`);

  // What belongs to no one object concerns every stack that has an object of that section.
  const shared = [
    { own: sections.pools, ...pools },
    { own: sections.queues, ...queues },
    { own: sections.queues, ...capacity },
    { own: sections.tenants, ...tenants },
  ].filter(({ own }) => !wanted || own.length > 0);
  return {
    unhealthy: [
      ...certificates,
      ...shared.flatMap(({ faults = [] }) => faults),
      ...rows.filter(({ problem }) => problem),
    ],
    ...sections,
    uidCapacity: tenants.capacity,
    notChecked: [...notChecked],
    notes: shared.flatMap(({ notes = [] }) => notes),
  };
}

/** The message of each read that is forbidden is added to `notChecked`. */
function createReader(kube: Kube, notChecked: Set<string>, now: number): StatusReader {
  const lists = new Map<Kind, Promise<unknown[] | undefined>>();
  const tryRead: StatusReader["tryRead"] = (read) =>
    read(kube).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      return void notChecked.add(error.message);
    });
  const tryList = <T>(kind: Kind): Promise<T[] | undefined> => {
    const listing = lists.get(kind) ?? tryRead(() => kube.list(kind));
    lists.set(kind, listing);
    return listing as Promise<T[] | undefined>;
  };
  return { now, tryRead, tryList, list: async <T>(kind: Kind) => (await tryList<T>(kind)) ?? [] };
}
