// Installs the admission policies, and proves that they act.
import { FleetError } from "../../../common/errors";
import { formatPath, isPlainObject, type Path, valueAt } from "../../../common/json";
import { listOf, quote } from "../../../common/text";
import { Deadline, type NotYet, notYet, waitFor } from "../../../common/wait";
import type { Kube } from "../../../clients/kubernetes/connect";
import { ApiError, ignoring } from "../../../clients/kubernetes/errors";
import { type LiveObject, NAMESPACE, pathOf, POD } from "../../../clients/kubernetes/objects";
import type { ApiRequest } from "../../../clients/kubernetes/transport";
import type { Log } from "../../../framework/definition";
import { POLICY } from "../kinds";
import { type Enforcement, REVISION_ANNOTATION } from "../manifest";
import { containerSecurityContext } from "../status";
import { isOfLaterRevision, NAMESPACE_POLICY, POD_POLICY, POLICY_OBJECTS, type PolicyObject } from "./policies";

/** A new namespace refuses every pod until it has its service account, and other admission may refuse the probe for good. */
const INCONCLUSIVE_MS = 30_000;
const IN_FORCE_MS = 120_000;

/** Why the cluster cannot enforce anything, if it cannot. */
export async function tooOld(kube: Kube, enforce: Enforcement): Promise<string | undefined> {
  const served = await kube
    .request<{ resources: { name: string }[] }>({ method: "GET", path: `/apis/${POLICY.apiVersion}` })
    .catch(ignoring(404));
  if (served?.resources.some(({ name }) => name === POLICY.plural)) return undefined;
  const { gitVersion } = await kube.request<{ gitVersion: string }>({ method: "GET", path: "/version" });
  return `spec.enforce is "${enforce}", but this cluster (${gitVersion}) does not serve ValidatingAdmissionPolicy, which comes with Kubernetes 1.30. Upgrade it, or set spec.enforce to "off".`;
}

/** Where `live` does not say what `wanted` does, or says more than the API server fills in. */
function findDifferences(live: unknown, wanted: unknown, path: Path = ["spec"]): Path[] {
  if (Array.isArray(wanted) && Array.isArray(live) && live.length === wanted.length)
    return wanted.flatMap((item, index) => findDifferences(live[index], item, [...path, index]));
  if (!isPlainObject(wanted) || !isPlainObject(live)) return live === wanted ? [] : [path];
  const isDefault = (value: unknown): boolean =>
    ["Equivalent", "*", "{}"].includes(typeof value === "string" ? value : JSON.stringify(value));
  return Object.keys({ ...live, ...wanted })
    .filter((key) => key in wanted || !isDefault(live[key]))
    .flatMap((key) => findDifferences(live[key], wanted[key], [...path, key]));
}

/** The policies and bindings that are missing or edited. One from a later version of this package is left alone. */
export async function findStalePolicies(kube: Kube): Promise<(PolicyObject & { live?: LiveObject })[]> {
  const found = await Promise.all(
    POLICY_OBJECTS.map(async (object) => ({ ...object, live: await kube.get(object.kind, object.manifest.metadata) })),
  );
  return found.filter(
    ({ live, manifest }) => !isOfLaterRevision(live) && findDifferences(live?.spec, manifest.spec).length > 0,
  );
}

function assertStoredAsSent({ kind, manifest }: PolicyObject, stored: LiveObject): void {
  const changed = isOfLaterRevision(stored) ? [] : findDifferences(stored.spec, manifest.spec);
  if (changed.length === 0) return;
  const fields = changed.map((at) => `${formatPath(at)} as ${quote(valueAt(stored, at))}`);
  throw new FleetError(
    `The cluster stored the ${kind.kind} ${quote(manifest.metadata.name)} with ${listOf(fields)}, which is not what was sent, so something on the way has changed it. Exempt it from that.`,
  );
}

export async function installPolicies(kube: Kube, enforce: Enforcement): Promise<void> {
  const problem = await tooOld(kube, enforce);
  if (problem) throw new FleetError(problem);
  for (const { kind, manifest, live } of await findStalePolicies(kube)) {
    // An apply would keep a field that someone has added, such as a selector that matches nothing.
    const mend = (current: LiveObject): LiveObject | undefined => {
      if (isOfLaterRevision(current)) return undefined;
      const annotations = { ...current.metadata.annotations, ...manifest.metadata.annotations };
      return { ...current, metadata: { ...current.metadata, annotations }, spec: manifest.spec };
    };
    const replaced = live && (await kube.update(kind, manifest.metadata, mend));
    assertStoredAsSent({ kind, manifest }, replaced ?? (await kube.apply(kind, manifest)));
  }
}

/** Two dry runs that the policies must object to: a pod with no categories in its level, and an edit of the revision. */
function probes(namespace: string): Record<string, ApiRequest> {
  const pod = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { generateName: "compute-fleet-probe-" },
    spec: {
      securityContext: {
        runAsNonRoot: true,
        seLinuxOptions: { level: "s0" },
        seccompProfile: { type: "RuntimeDefault" },
      },
      containers: [{ name: "probe", image: "probe", securityContext: containerSecurityContext() }],
    },
  };
  const query = { dryRun: "All", fieldManager: "compute-fleet-probe" };
  return {
    [NAMESPACE_POLICY]: {
      method: "PATCH",
      path: pathOf(NAMESPACE, { name: namespace }),
      query,
      contentType: "application/merge-patch+json",
      body: { metadata: { annotations: { [REVISION_ANNOTATION]: null } } },
    },
    [POD_POLICY]: { method: "POST", path: pathOf(POD, { namespace }), query, body: pod, final: [500] },
  };
}

export interface ExpectedAdmission {
  namespace: string;
  enforce: Enforcement;
  /** The default service account is exempt, so no pod can be asked about. */
  skipPods: boolean;
}

/** What a policy does to a probe, and the refusal if something else refuses it. */
async function ask(kube: Kube, policy: string, request: ApiRequest): Promise<{ seen: Enforcement; refusal?: string }> {
  const warnings: string[] = [];
  const refusal = await kube.request({ ...request, onWarning: (text) => warnings.push(text) }).then(
    () => undefined,
    (error: unknown) => {
      if (error instanceof ApiError) return error.message;
      throw error;
    },
  );
  if (refusal?.includes(policy)) return { seen: "deny" };
  return warnings.some((text) => text.includes(policy)) ? { seen: "warn" } : { seen: "off", refusal };
}

/** Waits until the API server, which picks up policies and labels with a delay, does to the probes what is expected. */
export async function waitForPolicies(
  kube: Kube,
  expected: ExpectedAdmission,
  deadline: Deadline,
  log: Log,
): Promise<void> {
  const inconclusiveTimeout = new Deadline(INCONCLUSIVE_MS);
  const waiting = {
    deadline: deadline.within(IN_FORCE_MS, "Check that the API server runs the ValidatingAdmissionPolicy plugin."),
    progress: (line: string) => log.progress(line),
    maxPauseMs: 250,
  };
  for (const [policy, request] of Object.entries(probes(expected.namespace))) {
    if (policy === POD_POLICY && expected.skipPods) continue;
    const probe = async (): Promise<NotYet | undefined> => {
      const { seen, refusal } = await ask(kube, policy, request);
      if (seen === expected.enforce) return undefined;
      if (!refusal) return notYet(`it acts as if spec.enforce were "${seen}"`);
      const isForbidden = refusal.includes(" cannot ");
      if (inconclusiveTimeout.remainingMs > 0 && !isForbidden) return notYet(refusal);
      log.warn(`Could not confirm that the policy ${policy} is in force. ${refusal}`);
      return undefined;
    };
    await waitFor(`the policy ${policy} to take effect`, probe, waiting);
  }
}
