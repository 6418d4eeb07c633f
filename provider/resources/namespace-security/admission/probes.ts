// Proves by dry runs that the admission policies act on a namespace.
import type { Kube } from "../../../clients/kubernetes/client";
import { ApiError } from "../../../clients/kubernetes/errors";
import { NAMESPACE, pathOf, POD } from "../../../clients/kubernetes/objects";
import type { ApiRequest } from "../../../clients/kubernetes/transport";
import { Deadline, type NotYet, notYet, waitFor } from "../../../common/wait";
import type { Log } from "../../../framework/types";
import { type Enforcement, REVISION_ANNOTATION } from "../manifest";
import { containerSecurityContext } from "../security-context";
import { NAMESPACE_POLICY, POD_POLICY } from "./policies";

/** A new namespace refuses every pod until it has its service account, and other admission may refuse the probe for good. */
const INCONCLUSIVE_MS = 30_000;
const IN_FORCE_MS = 120_000;

/** Two dry runs that the policies must object to: a pod with no categories in its level, and an edit of the revision. */
function buildProbes(namespace: string): Record<string, ApiRequest> {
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
    [POD_POLICY]: { method: "POST", path: pathOf(POD, { namespace }), query, body: pod, noRetryOn: [500] },
  };
}

export interface ExpectedAdmission {
  namespace: string;
  enforce: Enforcement;
  /** The default service account is exempt, so no pod can be asked about. */
  skipPods: boolean;
}

/** What a policy does to a probe, and the refusal if something else refuses it. */
async function sendProbe(
  kube: Kube,
  policy: string,
  request: ApiRequest,
): Promise<{ seen: Enforcement; refusal?: ApiError }> {
  const warnings: string[] = [];
  const refusal = await kube.request({ ...request, onWarning: (text) => warnings.push(text) }).then(
    () => undefined,
    (error: unknown) => {
      if (error instanceof ApiError) return error;
      throw error;
    },
  );
  if (refusal?.message.includes(policy)) return { seen: "deny" };
  return warnings.some((text) => text.includes(policy)) ? { seen: "warn" } : { seen: "off", refusal };
}

/** Waits until the API server, which picks up policies and labels with a delay, does to the probes what is expected. */
export async function probePolicies(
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
  for (const [policy, request] of Object.entries(buildProbes(expected.namespace))) {
    if (policy === POD_POLICY && expected.skipPods) continue;
    const probe = async (): Promise<NotYet | undefined> => {
      const { seen, refusal } = await sendProbe(kube, policy, request);
      if (seen === expected.enforce) return undefined;
      if (!refusal) return notYet(`it acts as if spec.enforce were "${seen}"`);
      if (inconclusiveTimeout.remainingMs > 0 && !refusal.lacksPermission) return notYet(refusal.message);
      log.warn(`Could not confirm that the policy ${policy} is in force. ${refusal.message}`);
      return undefined;
    };
    await waitFor(`the policy ${policy} to take effect`, probe, waiting);
  }
}
