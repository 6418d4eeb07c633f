// The policies as files, beside the rendered namespaces that need them.
import { readdir } from "node:fs/promises";
import { codeOf } from "../../../common/errors";
import { sameJson } from "../../../common/json";
import { expandHome } from "../../../common/text";
import { NAMESPACE } from "../../../clients/kubernetes/objects";
import { DirectoryStore } from "../../../framework/stores/directory";
import type { Labels } from "../labels";
import { withoutPruning } from "../manifest";
import { ALL_POLICIES, isOfLaterRevision, listNeededPolicies, nameOf, type PolicyObject } from "./catalog";

/** No cluster can be asked, so files have the version that needs no feature gate. */
const listRendered = (labels: Labels = {}): PolicyObject[] => listNeededPolicies(labels, "v1");

/** A file from a later version of this package is left alone. */
async function isStale(directory: string, { kind, manifest }: PolicyObject): Promise<boolean> {
  const file = await new DirectoryStore(directory, kind).get(manifest.metadata);
  return !isOfLaterRevision(file) && !sameJson(file?.spec, manifest.spec);
}

/** What a namespace with these labels needs, and whose file is missing or edited. */
export async function findStalePolicyFiles(directory: string, labels?: Labels): Promise<PolicyObject[]> {
  const stale: PolicyObject[] = [];
  for (const object of listRendered(labels)) if (await isStale(directory, object)) stale.push(object);
  return stale;
}

async function listNeededNames(directory: string): Promise<Set<string>> {
  const files = await readdir(expandHome(directory)).catch((error: unknown) => {
    if (codeOf(error) !== "ENOENT") throw error;
    return [];
  });
  const namespaces = new DirectoryStore(directory, NAMESPACE);
  const needed = new Set<string>();
  for (const name of files.flatMap((file) => /^namespace_(.+)\.yaml$/.exec(file)?.[1] ?? [])) {
    for (const object of listRendered((await namespaces.get({ name }))?.metadata.labels)) needed.add(nameOf(object));
  }
  return needed;
}

/** Leaves the directory with each policy exactly while one of its namespaces needs it. */
export async function updatePolicyFiles(directory: string): Promise<void> {
  const needed = await listNeededNames(directory);
  for (const object of ALL_POLICIES) {
    const { kind, manifest } = object;
    const store = new DirectoryStore(directory, kind);
    if (!needed.has(nameOf(object))) {
      const file = await store.get(manifest.metadata);
      if (file) await store.delete(file);
    } else if (await isStale(directory, object)) {
      // They must outlast their files for as long as the namespaces do.
      const metadata = { ...manifest.metadata, annotations: withoutPruning(manifest.metadata.annotations) };
      await store.put({ ...manifest, metadata });
    }
  }
}
