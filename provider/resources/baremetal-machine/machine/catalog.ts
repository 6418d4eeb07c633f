import { sameVersion } from "../../../clients/kubernetes/nodes/versions";
import { listOf, quote } from "../../../common/text";
import type { ConfigMap, ObjectRef } from "../../../clients/kubernetes/objects";
import { qualifiedName } from "../../../clients/kubernetes/objects";
import type { Args } from "./schema";

export function catalogOf({ imageCatalog }: Args): ObjectRef {
  return {
    name: imageCatalog?.name ?? "elemental-image-catalog",
    namespace: imageCatalog?.namespace ?? "cpaas-system",
  };
}

export function imageIn(catalog: ConfigMap | undefined, version: string): string | undefined {
  const images = catalog?.data ?? {};
  const key = Object.hasOwn(images, version) ? version : Object.keys(images).find((key) => sameVersion(key, version));
  // A YAML block scalar ends in a line break.
  return (key && images[key]?.trim()) || undefined;
}

export function describeCatalogMiss(args: Args, catalog: ConfigMap | undefined): string {
  const name = qualifiedName(catalogOf(args));
  const opening = `version is ${quote(args.version)}, but the image catalog ${name}`;
  if (!catalog) return `${opening} does not exist. Create that ConfigMap, name another in imageCatalog, or set image.`;
  const versions = Object.keys(catalog.data ?? {})
    .filter((version) => imageIn(catalog, version))
    .sort((a, b) => b.localeCompare(a, "en", { numeric: true }));
  if (versions.length === 0) return `${opening} is empty. Add the version to it, or set image.`;
  return `${opening} has only ${listOf(versions, "and", 30)}. Use one of them, add the version, or set image.`;
}
