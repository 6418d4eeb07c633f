// Proves by dry runs that the admission policies act on a namespace.
import type { Kube } from "../../../clients/kubernetes/client";
import { ApiError } from "../../../clients/kubernetes/errors";
import { QUEUE_LABEL } from "../../../clients/kubernetes/kai";
import { NAMESPACE, pathOf, POD } from "../../../clients/kubernetes/objects";
import type { ApiRequest } from "../../../clients/kubernetes/transport";
import { Deadline, type NotYet, notYet, waitFor } from "../../../common/wait";
import type { Log } from "../../../framework/types";
import type { Allocation } from "../ids/allocation";
import { type Enforcement, REVISION_ANNOTATION } from "../manifest";
import { containerSecurityContext, podSecurityContext } from "../security-context";
import { DEFAULTS_POLICY } from "./injection-policies";
import { NAMESPACE_POLICY, POD_POLICY } from "./policies";
import { QUEUE_POLICY } from "./queue-policies";

/** A new namespace refuses every pod until it has its service account, and other admission may refuse the probe for good. */
const INCONCLUSIVE_MS = 30_000;
const IN_FORCE_MS = 120_000;

export interface ExpectedAdmission {
  namespace: string;
  enforce: Enforcement;
  /** The default service account is exempt, so no pod's IDs can be asked about. */
  skipPods: boolean;
  hasQueues: boolean;
  injects: boolean;
}

/** A dry run that `policy` must object to. */
interface Probe {
  policy: string;
  request: ApiRequest;
}

/** An edit of the revision, a pod with no user and no categories in its level, and a pod in a queue that cannot exist. */
function buildProbes({ namespace, skipPods, hasQueues }: ExpectedAdmission, values: Partial<Allocation>): Probe[] {
  const query = { dryRun: "All", fieldManager: "compute-fleet-probe" };
  const edit: ApiRequest = {
    method: "PATCH",
    path: pathOf(NAMESPACE, { name: namespace }),
    query,
    contentType: "application/merge-patch+json",
    body: { metadata: { annotations: { [REVISION_ANNOTATION]: null } } },
  };
  const createPod = (securityContext?: object, labels?: object): ApiRequest => {
    const containers = [{ name: "probe", image: "probe", securityContext: containerSecurityContext() }];
    const metadata = { generateName: "compute-fleet-probe-", labels };
    const body = { apiVersion: "v1", kind: "Pod", metadata, spec: { securityContext, containers } };
    return { method: "POST", path: pathOf(POD, { namespace }), query, body, noRetryOn: [500] };
  };
  const withoutIds = {
    runAsNonRoot: true,
    seLinuxOptions: { level: "s0" },
    seccompProfile: { type: "RuntimeDefault" },
  };
  const inNoQueue = createPod(podSecurityContext(values), { [QUEUE_LABEL]: "Probe" });
  return [
    { policy: NAMESPACE_POLICY, request: edit },
    ...(skipPods ? [] : [{ policy: POD_POLICY, request: createPod(withoutIds) }]),
    ...(hasQueues ? [{ policy: QUEUE_POLICY, request: inNoQueue }] : []),
  ];
}

/** What a policy does to a probe, and what it or any other admission says. */
async function sendProbe(
  kube: Kube,
  { policy, request }: Probe,
): Promise<{ seen: Enforcement; objection?: string; refusal?: ApiError }> {
  const warnings: string[] = [];
  const refusal = await kube.request({ ...request, onWarning: (text) => warnings.push(text) }).then(
    () => undefined,
    (error: unknown) => {
      if (error instanceof ApiError) return error;
      throw error;
    },
  );
  if (refusal?.message.includes(policy)) return { seen: "deny", objection: refusal.message };
  const objection = warnings.find((text) => text.includes(policy));
  return objection ? { seen: "warn", objection } : { seen: "off", refusal };
}

/**
 * Waits until the probes meet what is expected on each of the connections. Every API server behind a load balancer picks
 * up policies and labels by itself, with a delay.
 */
export async function probePolicies(
  connections: Kube[],
  expected: ExpectedAdmission,
  { values, deadline, log }: { values: Partial<Allocation>; deadline: Deadline; log: Log },
): Promise<void> {
  const inconclusiveTimeout = new Deadline(INCONCLUSIVE_MS);
  const waiting = {
    deadline: deadline.within(IN_FORCE_MS, "Check that the API server runs the ValidatingAdmissionPolicy plugin."),
    progress: (line: string) => log.progress(line),
    maxPauseMs: 250,
  };
  const giveUp = (policy: string, reason: string): false => {
    log.warn(`Could not confirm that the policy ${policy} is in force. ${reason}`);
    return false;
  };
  const confirm = async (kube: Kube, probe: Probe): Promise<NotYet | boolean> => {
    const { seen, objection, refusal } = await sendProbe(kube, probe);
    const isPatient = inconclusiveTimeout.remainingMs > 0;
    if (seen !== expected.enforce) {
      if (!refusal) return notYet(`it acts as if spec.enforce were "${seen}"`);
      return isPatient && !refusal.lacksPermission ? notYet(refusal.message) : giveUp(probe.policy, refusal.message);
    }
    // Once the user is filled in, only the level is left to object to.
    if (!expected.injects || probe.policy !== POD_POLICY || !objection?.includes("must set runAsUser")) return true;
    if (isPatient) return notYet("a pod gets no defaults");
    return giveUp(DEFAULTS_POLICY, "Check that every API server runs the MutatingAdmissionPolicy plugin.");
  };
  for (const probe of buildProbes(expected, values)) {
    for (const kube of connections) {
      if (!(await waitFor(`the policy ${probe.policy} to take effect`, () => confirm(kube, probe), waiting))) break;
    }
  }
}
