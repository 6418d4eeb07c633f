// Installs the admission policies in a cluster.
import type { Kube } from "../../../clients/kubernetes/client";
import { ignoring } from "../../../clients/kubernetes/errors";
import { readServerVersion } from "../../../clients/kubernetes/nodes/control-plane";
import type { Kind, LiveObject } from "../../../clients/kubernetes/objects";
import { FleetError } from "../../../common/errors";
import { formatPath, isPlainObject, type Path, valueAt } from "../../../common/json";
import { listOf, quote } from "../../../common/text";
import { cacheKey } from "../../../framework/cache";
import type { ReadContext } from "../../../framework/hooks";
import { mutatingKinds, POLICY } from "../kinds";
import type { Labels } from "../labels";
import { isOfLaterRevision, listNeededPolicies, nameOf, type PolicyObject } from "./catalog";

type Cluster = Pick<ReadContext<unknown>, "kube" | "cache">;

export interface PolicySupport {
  /** The cluster's version, if it does not serve ValidatingAdmissionPolicy. */
  versionWithoutPolicies?: string;
  /** The API version in which it serves MutatingAdmissionPolicy, if it does. */
  mutatingVersion?: string;
  /** It serves the first and not the second. */
  onlyValidates?: boolean;
}

/** A policy or binding that is edited, or else missing. */
export type StalePolicy = PolicyObject & { live?: LiveObject };

async function isServed(kube: Kube, { apiVersion, plural }: Kind): Promise<boolean> {
  const served = await kube
    .request<{ resources: { name: string }[] }>({ method: "GET", path: `/apis/${apiVersion}` })
    .catch(ignoring(404));
  return served?.resources.some(({ name }) => name === plural) ?? false;
}

async function findPolicySupport(kube: Kube): Promise<PolicySupport> {
  if (!(await isServed(kube, POLICY))) return { versionWithoutPolicies: await readServerVersion(kube) };
  for (const mutatingVersion of ["v1", "v1beta1"]) {
    if (await isServed(kube, mutatingKinds(mutatingVersion).policy)) return { mutatingVersion };
  }
  return { onlyValidates: true };
}

export function getPolicySupport({ kube, cache }: Cluster): Promise<PolicySupport> {
  return cache.get(cacheKey<PolicySupport>("policy support"), () => findPolicySupport(kube));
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

/**
 * What a namespace with these labels needs, and the cluster lacked or had otherwise when the run first looked. A policy
 * from a later version of this package is left alone.
 */
export async function findStalePolicies(cluster: Cluster, labels: Labels = {}): Promise<StalePolicy[]> {
  const { kube, cache } = cluster;
  const needed = listNeededPolicies(labels, (await getPolicySupport(cluster)).mutatingVersion);
  const check = async (object: PolicyObject): Promise<StalePolicy[]> => {
    const live = await kube.get(object.kind, object.manifest.metadata);
    const isCurrent = isOfLaterRevision(live) || findDifferences(live?.spec, object.manifest.spec).length === 0;
    return isCurrent ? [] : [{ ...object, live }];
  };
  const found = needed.map((object) =>
    cache.get(cacheKey<StalePolicy[]>(`stale ${nameOf(object)}`), () => check(object)),
  );
  return (await Promise.all(found)).flat();
}

function assertStoredAsSent({ kind, manifest }: PolicyObject, stored: LiveObject): void {
  const changed = isOfLaterRevision(stored) ? [] : findDifferences(stored.spec, manifest.spec);
  if (changed.length === 0) return;
  const fields = changed.map((at) => `${formatPath(at)} as ${quote(valueAt(stored, at))}`);
  throw new FleetError(
    `The cluster stored the ${kind.kind} ${quote(manifest.metadata.name)} with ${listOf(fields)}, which is not what was sent, so something on the way has changed it. Exempt it from that.`,
  );
}

export async function applyPolicy(kube: Kube, { kind, manifest }: PolicyObject): Promise<void> {
  // An apply would keep a field that someone has added, such as a selector that matches nothing.
  const restoreSpec = (current: LiveObject): LiveObject | undefined => {
    if (isOfLaterRevision(current)) return undefined;
    const annotations = { ...current.metadata.annotations, ...manifest.metadata.annotations };
    return { ...current, metadata: { ...current.metadata, annotations }, spec: manifest.spec };
  };
  const replaced = await kube.update(kind, manifest.metadata, restoreSpec);
  assertStoredAsSent({ kind, manifest }, replaced ?? (await kube.apply(kind, manifest)));
}
