// The policies as files, beside the rendered namespaces that need them.
import { readdir } from "node:fs/promises";
import { codeOf } from "../../../common/errors";
import { sameJson } from "../../../common/json";
import { expandHome } from "../../../common/text";
import { NAMESPACE } from "../../../clients/kubernetes/objects";
import { DirectoryStore } from "../../../framework/stores/directory";
import { ENFORCE_LABEL, withoutPruning } from "../manifest";
import { isOfLaterRevision, POLICY_OBJECTS, type PolicyObject } from "./policies";

/** The policies and bindings whose files are missing or edited. One from a later version of this package is left alone. */
export async function findStalePolicyFiles(directory: string): Promise<PolicyObject[]> {
  const stale: PolicyObject[] = [];
  for (const object of POLICY_OBJECTS) {
    const file = await new DirectoryStore(directory, object.kind).get(object.manifest.metadata);
    if (!isOfLaterRevision(file) && !sameJson(file?.spec, object.manifest.spec)) stale.push(object);
  }
  return stale;
}

async function hasEnforcedNamespace(directory: string): Promise<boolean> {
  const files = await readdir(expandHome(directory)).catch((error: unknown) => {
    if (codeOf(error) !== "ENOENT") throw error;
    return [];
  });
  const namespaces = new DirectoryStore(directory, NAMESPACE);
  for (const name of files.flatMap((file) => /^namespace_(.+)\.yaml$/.exec(file)?.[1] ?? [])) {
    if ((await namespaces.get({ name }))?.metadata.labels?.[ENFORCE_LABEL]) return true;
  }
  return false;
}

/** Leaves the directory with the policies exactly while one of its namespaces is under them. */
export async function updatePolicyFiles(directory: string): Promise<void> {
  if (await hasEnforcedNamespace(directory)) {
    for (const { kind, manifest } of await findStalePolicyFiles(directory)) {
      // They must outlast their files for as long as the namespaces do.
      const metadata = { ...manifest.metadata, annotations: withoutPruning(manifest.metadata.annotations) };
      await new DirectoryStore(directory, kind).put({ ...manifest, metadata });
    }
    return;
  }
  for (const { kind, manifest } of POLICY_OBJECTS) {
    const store = new DirectoryStore(directory, kind);
    const file = await store.get(manifest.metadata);
    if (file) await store.delete(file);
  }
}
