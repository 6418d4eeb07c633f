// Installs the admission policies, and proves that they act.
import { FleetError } from "../../common/errors";
import { isPlainObject } from "../../common/json";
import { Deadline, type NotYet, notYet, waitFor } from "../../common/wait";
import type { Kube } from "../../kubernetes/connect";
import { ApiError, ignoring } from "../../kubernetes/errors";
import { type LiveObject, NAMESPACE, pathOf, POD } from "../../kubernetes/objects";
import type { ApiRequest } from "../../kubernetes/transport";
import type { Log } from "../../lifecycle/definition";
import { ANNOTATIONS } from "../ids/allocation";
import { POLICY } from "../kinds";
import type { Enforcement } from "../manifest";
import { containerSecurityContext } from "../status";
import { NAMESPACE_POLICY, POD_POLICY, POLICY_OBJECTS, type PolicyObject, REVISION, REVISION_MARK } from "./policies";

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

/** Whether `live` says all that `wanted` does, and beyond that only what the API server fills in. */
function matches(live: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted)) {
    return (
      Array.isArray(live) && live.length === wanted.length && wanted.every((item, index) => matches(live[index], item))
    );
  }
  if (!isPlainObject(wanted) || !isPlainObject(live)) return live === wanted;
  const isDefault = (value: unknown): boolean =>
    ["Equivalent", "*", "{}"].includes(typeof value === "string" ? value : JSON.stringify(value));
  return Object.keys({ ...live, ...wanted }).every((key) =>
    key in wanted ? matches(live[key], wanted[key]) : isDefault(live[key]),
  );
}

/** The policies and bindings that are missing or edited. One from a later version of this package is left alone. */
export async function stalePolicies(kube: Kube): Promise<(PolicyObject & { live?: LiveObject })[]> {
  const found = await Promise.all(
    POLICY_OBJECTS.map(async (object) => ({ ...object, live: await kube.get(object.kind, object.manifest.metadata) })),
  );
  return found.filter(({ live, manifest }) => {
    const isNewer = Number(live?.metadata.annotations?.[REVISION_MARK]) > REVISION;
    return !isNewer && !matches(live?.spec, manifest.spec);
  });
}

export async function installPolicies(kube: Kube, enforce: Enforcement): Promise<void> {
  const problem = await tooOld(kube, enforce);
  if (problem) throw new FleetError(problem);
  for (const { kind, manifest, live } of await stalePolicies(kube)) {
    // An apply would keep a field that someone has added, such as a selector that matches nothing.
    const replaced =
      live &&
      (await kube.update(kind, manifest.metadata, (current) => ({
        ...current,
        metadata: {
          ...current.metadata,
          annotations: { ...current.metadata.annotations, ...manifest.metadata.annotations },
        },
        spec: manifest.spec,
      })));
    if (!replaced) await kube.apply(kind, manifest);
  }
}

/** Two dry runs that the policies must object to: a pod with no categories in its level, and an edit of the block. */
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
      body: { metadata: { annotations: { [ANNOTATIONS.uidRange]: null } } },
    },
    [POD_POLICY]: { method: "POST", path: pathOf(POD, { namespace }), query, body: pod, final: [500] },
  };
}

export interface Expectation {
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
export async function awaitInForce(kube: Kube, expected: Expectation, deadline: Deadline, log: Log): Promise<void> {
  const patience = new Deadline(INCONCLUSIVE_MS);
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
      if (patience.remainingMs > 0 && !isForbidden) return notYet(refusal);
      log.warn(`Could not confirm that the policy ${policy} is in force. ${refusal}`);
      return undefined;
    };
    await waitFor(`the policy ${policy} to take effect`, probe, waiting);
  }
}
