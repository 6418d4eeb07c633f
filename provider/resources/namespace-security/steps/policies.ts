// The admission policies serve a whole cluster or directory, so the namespaces of a run share the work on them.
import { resolve } from "node:path";
import { Kube } from "../../../clients/kubernetes/client";
import { type Metadata, NAMESPACE } from "../../../clients/kubernetes/objects";
import { Coalescer } from "../../../common/coalesce";
import { FleetError } from "../../../common/errors";
import { expandHome, listOf } from "../../../common/text";
import { cacheKey } from "../../../framework/cache";
import { nameOf } from "../admission/catalog";
import { updatePolicyFiles } from "../admission/files";
import { applyPolicy, findStalePolicies } from "../admission/install";
import { probePolicies } from "../admission/probes";
import { findForeignRules, type Labels, planRemoval } from "../labels";
import type { WaitForPoliciesStep } from "../plan";
import type { StepContext } from "./context";

/** Enough for a load balancer that takes turns to lead to each of five masters. */
const PROBE_CONNECTIONS = 6;

export async function installPolicies(context: StepContext, labels: Labels): Promise<void> {
  for (const object of await findStalePolicies(context, labels)) {
    await context.cache.get(cacheKey<void>(`installed ${nameOf(object)}`), () => applyPolicy(context.kube, object));
  }
}

export async function waitForPolicies(context: StepContext, step: WaitForPoliciesStep): Promise<void> {
  const { kube, cache, deadline, log, privateState } = context;
  const connections = await cache.get(cacheKey<Kube[]>("probe connections"), () =>
    Array.from({ length: PROBE_CONNECTIONS }, () => new Kube(kube.target)),
  );
  const values = privateState.allocation ?? {};
  const probe = (): Promise<void> => probePolicies(connections, step.expected, { values, deadline, log });
  if (!step.isShared) return probe();
  return cache.get(cacheKey<void>(`policies in force ${JSON.stringify({ ...step.expected, namespace: "" })}`), probe);
}

export async function removeForeignRules({ kube, object: { current } }: StepContext, wanted: Metadata): Promise<void> {
  if (!current) return;
  const patched = await kube.patchLatest(NAMESPACE, current, ({ metadata }) => {
    const { labels, annotations } = findForeignRules(metadata, wanted);
    if (labels.length + annotations.length === 0) return undefined;
    return { metadata: { labels: planRemoval(labels), annotations: planRemoval(annotations) } };
  });
  const stored = patched ? Object.values(findForeignRules(patched.metadata, wanted)).flat() : [];
  if (stored.length === 0) return;
  throw new FleetError(
    `The cluster stored the Namespace with ${listOf(stored)}, which the policies would honour, so a mutating webhook or policy has added that. Exempt this Namespace from it, or say the same in spec.`,
  );
}

export async function syncPolicyFiles({ cache }: StepContext, directory: string): Promise<void> {
  const coalescer = await cache.get(cacheKey<Coalescer>("policy files"), () => new Coalescer());
  await coalescer.coalesce(resolve(expandHome(directory)), () => updatePolicyFiles(directory));
}
