// Whether Google lists the accelerator type and the runtime that are asked for.
import { listOf, findNearest, quote } from "../../common/text";
import type { TpuApi } from "../../clients/gcp/connect";
import { TpuError } from "../../clients/gcp/errors";
import { formatPath, type Path } from "../../common/json";
import { type Diagnostic, error, warning } from "../../framework/diagnostics";
import { acceleratorTypeOf } from "./accelerators";
import type { TpuKind, DesiredNode } from "./types";

export interface CatalogObservation {
  /** What the zone does not list, with what it lists instead. */
  unlisted: { path: Path; id: string; listed: string[] }[];
  /** Why Google did not say. */
  failure?: string;
}

/** Asks about the first zone only: a fallback zone is tried when nothing is left to lose. */
export async function observeCatalog(api: TpuApi, kind: TpuKind, desired: DesiredNode): Promise<CatalogObservation> {
  const { settings } = desired;
  const wanted = {
    type: {
      path: ["spec", settings.acceleratorType ? "acceleratorType" : "acceleratorConfig"],
      id: acceleratorTypeOf(settings),
    },
    runtime: { path: kind.runtimePath, id: settings.runtimeVersion },
  };
  const observed: CatalogObservation = { unlisted: [] };
  for (const catalog of ["type", "runtime"] as const) {
    const { path, id } = wanted[catalog];
    try {
      if (!id || (await api.isListed(desired, catalog, id))) continue;
      observed.unlisted.push({ path, id, listed: await api.listCatalog(desired, catalog).catch(() => []) });
    } catch (cause) {
      if (!(cause instanceof TpuError)) throw cause;
      observed.failure = cause.message;
    }
  }
  return observed;
}

/** Private runtimes exist, so an unlisted name is refused only where trying it would cost the node that is there. */
export function* checkCatalog(
  { unlisted }: CatalogObservation,
  { zone, replacing, allowUnlisted }: { zone: string; replacing: boolean; allowUnlisted?: boolean },
): Iterable<Diagnostic> {
  for (const { path, id, listed } of allowUnlisted ? [] : unlisted) {
    const meant = findNearest(id, listed);
    const others = meant ? ` Did you mean ${quote(meant)}?` : listed.length > 0 ? ` It lists ${listOf(listed)}.` : "";
    const problem = `${formatPath(path)} asks for ${quote(id)}, which Google does not list in ${zone}`;
    yield replacing
      ? error(path, `${problem}, so nothing is replaced.${others} If it is private, set allowUnlisted: true.`)
      : warning(path, `${problem}, so the create fails unless it is private.${others}`);
  }
}
