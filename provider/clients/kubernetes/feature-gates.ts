import { parseVersion } from "./nodes/versions";

/** What makes the API server of Kubernetes 1.34 or 1.35 serve MutatingAdmissionPolicy. Later ones need neither flag. */
export const MUTATING_POLICY_FLAGS = {
  "feature-gates": "MutatingAdmissionPolicy=true",
  "runtime-config": "admissionregistration.k8s.io/v1beta1=true",
};

/** The newest minor version whose API server is known to accept the gate. */
export const LAST_MINOR_WITH_POLICY_GATE = 37;

/** Whether MutatingAdmissionPolicy is beta in this version, and so is off by default. */
export function hasMutatingPolicyGate(version: string): boolean {
  return [34, 35].includes(parseVersion(version)?.minor ?? 0);
}
