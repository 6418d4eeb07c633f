import { KEY_PREFIX } from "../../../clients/kubernetes/annotations";
import type { Spec } from "../schema";

/**
 * `isolated` or `open`, on a namespace that has members or is isolated. Other tenants' NetworkPolicies keep it out by
 * this label, also where nothing is enforced on it.
 */
export const TENANT_LABEL = `${KEY_PREFIX}tenant`;

export function tenantLabels({ isolateNetwork, members }: Spec): Record<string, string> {
  if (isolateNetwork) return { [TENANT_LABEL]: "isolated" };
  return members?.groups?.length || members?.users?.length ? { [TENANT_LABEL]: "open" } : {};
}
