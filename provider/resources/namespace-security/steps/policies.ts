// The admission policies serve a whole cluster or directory, so the namespaces of a run share the work on them.
import { resolve } from "node:path";
import { NAMESPACE } from "../../../clients/kubernetes/objects";
import { Coalescer } from "../../../common/coalesce";
import { FleetError } from "../../../common/errors";
import { expandHome, quote } from "../../../common/text";
import { cacheKey } from "../../../framework/cache";
import { updatePolicyFiles } from "../admission/files";
import { applyPolicies } from "../admission/install";
import { probePolicies } from "../admission/probes";
import { EXEMPT_ANNOTATION } from "../manifest";
import type { WaitForPoliciesStep } from "../plan";
import type { StepContext } from "./context";

export function installPolicies({ kube, cache }: StepContext): Promise<void> {
  return cache.get(cacheKey<void>("policies installed"), () => applyPolicies(kube));
}

export function waitForPolicies(context: StepContext, { expected, isShared }: WaitForPoliciesStep): Promise<void> {
  const { kube, cache, deadline, log } = context;
  const probe = (): Promise<void> => probePolicies(kube, expected, deadline, log);
  if (!isShared) return probe();
  return cache.get(cacheKey<void>(`policies in force ${expected.enforce} ${expected.skipPods}`), probe);
}

/** A server-side apply leaves what another manager wrote, and the policy would honour it. */
export async function removeForeignExemptions({ kube, object: { current } }: StepContext): Promise<void> {
  if (!current?.metadata.annotations?.[EXEMPT_ANNOTATION]) return;
  const metadata = { annotations: { [EXEMPT_ANNOTATION]: null } };
  const patched = await kube.patchLatest(NAMESPACE, current, () => ({ metadata }));
  const stored = patched?.metadata.annotations?.[EXEMPT_ANNOTATION];
  if (!stored) return;
  throw new FleetError(
    `The cluster stored the annotation ${EXEMPT_ANNOTATION} as ${quote(stored)}, so a mutating webhook or policy has added it. Exempt this Namespace from that, or name the accounts in spec.exemptServiceAccounts.`,
  );
}

export async function syncPolicyFiles({ cache }: StepContext, directory: string): Promise<void> {
  const coalescer = await cache.get(cacheKey<Coalescer>("policy files"), () => new Coalescer());
  await coalescer.coalesce(resolve(expandHome(directory)), () => updatePolicyFiles(directory));
}
