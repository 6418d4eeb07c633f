// What `compute-fleet status` shows of tenants, their policies and the UID ledger.
import type { Kube } from "../../clients/kubernetes/connect";
import { type LiveObject, NAMESPACE } from "../../clients/kubernetes/objects";
import { listOf } from "../../common/text";
import { Cache } from "../../framework/cache";
import { type StatusReader, type StatusRow, statusRow, type StatusSection } from "../../framework/commands/status";
import { TENANT_LABEL } from "./access/label";
import { ISOLATION_NAME, NETWORK_POLICY } from "./access/objects";
import type { RepairFinding, RepairReport } from "./commands/report";
import { readAllocation } from "./ids/allocation";
import { ENFORCE_LABEL, POLICY_REVISION, REVISION_ANNOTATION } from "./manifest";

interface TenantStatus extends StatusSection {
  capacity?: RepairReport["capacity"];
}

export async function readTenantStatus(reader: StatusReader): Promise<TenantStatus> {
  const { repair } = await import("./commands/repair");
  const [namespaces = [], report] = await Promise.all([
    reader.tryRead((kube) => kube.list(NAMESPACE, { metadataOnly: true })),
    reader.tryRead((kube) => repair(kube, {})),
  ]);
  const findings = report?.findings ?? [];
  const enforced = namespaces.filter(isEnforced);
  const broken = await reader.tryRead((kube) => findBrokenPolicies(kube, enforced));
  const opened = await reader.tryRead((kube) => findOpened(kube, namespaces));
  return {
    rows: namespaces
      .filter((namespace) => readAllocation(namespace).uidRange || isEnforced(namespace))
      .map((namespace) => tenantRow(namespace, findings, broken?.get(namespace), opened?.has(namespace))),
    faults: findings.filter(({ namespaces }) => namespaces.length === 0).map(ledgerFaultRow),
    capacity: report?.capacity,
  };
}

function isEnforced({ metadata }: LiveObject): boolean {
  return metadata.labels?.[ENFORCE_LABEL] !== undefined;
}

/** Policies that an earlier release wrote differ from today's, which is no fault until a namespace relies on today's. */
async function findBrokenPolicies(kube: Kube, enforced: readonly LiveObject[]): Promise<Map<LiveObject, string[]>> {
  const { findStalePolicies } = await import("./admission/install");
  const cluster = { kube, cache: new Cache() };
  const isCurrent = enforced.some(
    ({ metadata }) => Number(metadata.annotations?.[REVISION_ANNOTATION]) >= POLICY_REVISION,
  );
  const broken = new Map<LiveObject, string[]>();
  for (const namespace of enforced) {
    const problems = (await findStalePolicies(cluster, namespace.metadata.labels))
      .filter(({ live }) => isCurrent || !live)
      .map(({ manifest, live }) => `${manifest.metadata.name} is ${live ? "edited" : "missing"}`);
    broken.set(namespace, [...new Set(problems)]);
  }
  return broken;
}

/** The namespaces that are meant to be isolated, and lack their NetworkPolicy. */
async function findOpened(kube: Kube, namespaces: readonly LiveObject[]): Promise<Set<LiveObject>> {
  const isolated = namespaces.filter(({ metadata }) => metadata.labels?.[TENANT_LABEL] === "isolated");
  if (isolated.length === 0) return new Set();
  const policies = await kube.list(NETWORK_POLICY, {
    fieldSelector: `metadata.name=${ISOLATION_NAME}`,
    metadataOnly: true,
  });
  const closed = new Set(policies.map(({ metadata }) => metadata.namespace));
  return new Set(isolated.filter(({ metadata }) => !closed.has(metadata.name)));
}

function tenantRow(
  namespace: LiveObject,
  findings: readonly RepairFinding[],
  broken: string[] = [],
  isOpened = false,
): StatusRow {
  const { uidRange, mcs } = readAllocation(namespace);
  const detail = [uidRange, mcs].filter(Boolean).join(" ");
  if (broken.length > 0) {
    const problem = `of its admission policies and bindings, ${listOf(broken, "and", 3)}. Run "pulumi up --refresh"`;
    return statusRow("Namespace", namespace, { state: "Unenforced", detail, problem });
  }
  if (isOpened) {
    const problem = `its NetworkPolicy ${ISOLATION_NAME} is missing, so other tenants get in. Run "pulumi up --refresh"`;
    return statusRow("Namespace", namespace, { state: "Unenforced", detail, problem });
  }
  const problem = findings.find(({ namespaces }) => namespaces.includes(namespace.metadata.name))?.message;
  return statusRow("Namespace", namespace, { state: "Active", detail, problem });
}

function ledgerFaultRow({ kind, value, message }: RepairFinding): StatusRow {
  return { kind: "RangeAllocation", name: "scc-uid", state: kind, detail: value, problem: message };
}
