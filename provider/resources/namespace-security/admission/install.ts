// Installs the admission policies in a cluster.
import type { Kube } from "../../../clients/kubernetes/client";
import { ignoring } from "../../../clients/kubernetes/errors";
import type { LiveObject } from "../../../clients/kubernetes/objects";
import { FleetError } from "../../../common/errors";
import { formatPath, isPlainObject, type Path, valueAt } from "../../../common/json";
import { listOf, quote } from "../../../common/text";
import { POLICY } from "../kinds";
import { isOfLaterRevision, POLICY_OBJECTS, type PolicyObject } from "./policies";

/** The cluster's version, if it does not serve ValidatingAdmissionPolicy. */
export async function findVersionWithoutPolicies(kube: Kube): Promise<string | undefined> {
  const served = await kube
    .request<{ resources: { name: string }[] }>({ method: "GET", path: `/apis/${POLICY.apiVersion}` })
    .catch(ignoring(404));
  if (served?.resources.some(({ name }) => name === POLICY.plural)) return undefined;
  const { gitVersion } = await kube.request<{ gitVersion: string }>({ method: "GET", path: "/version" });
  return gitVersion;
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

export async function applyPolicies(kube: Kube): Promise<void> {
  for (const { kind, manifest, live } of await findStalePolicies(kube)) {
    // An apply would keep a field that someone has added, such as a selector that matches nothing.
    const restoreSpec = (current: LiveObject): LiveObject | undefined => {
      if (isOfLaterRevision(current)) return undefined;
      const annotations = { ...current.metadata.annotations, ...manifest.metadata.annotations };
      return { ...current, metadata: { ...current.metadata, annotations }, spec: manifest.spec };
    };
    const replaced = live && (await kube.update(kind, manifest.metadata, restoreSpec));
    assertStoredAsSent({ kind, manifest }, replaced ?? (await kube.apply(kind, manifest)));
  }
}
