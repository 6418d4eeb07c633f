// What `compute-fleet status` shows of tenants and the UID ledger.
import { type LiveObject, NAMESPACE } from "../../clients/kubernetes/objects";
import { type StatusReader, type StatusRow, statusRow } from "../../framework/commands/status";
import type { RepairFinding, RepairReport } from "./commands/report";
import { readAllocation } from "./ids/allocation";

interface TenantStatus {
  rows: StatusRow[];
  /** The problems that concern no namespace. */
  ledgerFaults: StatusRow[];
  capacity?: RepairReport["capacity"];
}

export async function readTenantStatus(reader: StatusReader): Promise<TenantStatus> {
  const { repair } = await import("./commands/repair");
  const [namespaces = [], report] = await Promise.all([
    reader.tryRead((kube) => kube.list(NAMESPACE, { metadataOnly: true })),
    reader.tryRead((kube) => repair(kube, {})),
  ]);
  const findings = report?.findings ?? [];
  return {
    rows: namespaces
      .filter((namespace) => readAllocation(namespace).uidRange)
      .map((namespace) => tenantRow(namespace, findings)),
    ledgerFaults: findings.filter(({ namespaces }) => namespaces.length === 0).map(ledgerFaultRow),
    capacity: report?.capacity,
  };
}

function tenantRow(namespace: LiveObject, findings: readonly RepairFinding[]): StatusRow {
  const { uidRange, mcs } = readAllocation(namespace);
  const problem = findings.find(({ namespaces }) => namespaces.includes(namespace.metadata.name))?.message;
  return statusRow("Namespace", namespace, {
    state: "Active",
    detail: [uidRange, mcs].filter(Boolean).join(" "),
    problem,
  });
}

function ledgerFaultRow({ kind, value, message }: RepairFinding): StatusRow {
  return { kind: "RangeAllocation", name: "scc-uid", state: kind, detail: value, problem: message };
}
