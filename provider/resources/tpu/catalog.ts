// Whether Google lists the accelerator type and the runtime that are asked for.
import { listOf, nearest, quote } from "../../common/text";
import type { TpuApi } from "../../clients/gcp/connect";
import { TpuError } from "../../clients/gcp/errors";
import { type Finding, refusal, warning } from "../../framework/definition";
import { typeOf } from "./accelerators";
import type { Flavor, Order } from "./flavor";

export interface CatalogObservation {
  /** What the zone does not list, with what it lists instead. */
  unlisted: { field: string; id: string; listed: string[] }[];
  /** Why Google did not say. */
  failure?: string;
}

/** Asks about the first zone only: a fallback zone is tried when nothing is left to lose. */
export async function observeCatalog(api: TpuApi, flavor: Flavor, order: Order): Promise<CatalogObservation> {
  const { settings } = order;
  const wanted = {
    type: { field: `spec.accelerator${settings.acceleratorType ? "Type" : "Config"}`, id: typeOf(settings) },
    runtime: { field: flavor.runtimeField, id: settings.runtimeVersion },
  };
  const observed: CatalogObservation = { unlisted: [] };
  for (const catalog of ["type", "runtime"] as const) {
    const { field, id } = wanted[catalog];
    try {
      if (!id || (await api.isListed(order, catalog, id))) continue;
      observed.unlisted.push({ field, id, listed: await api.listCatalog(order, catalog).catch(() => []) });
    } catch (error) {
      if (!(error instanceof TpuError)) throw error;
      observed.failure = error.message;
    }
  }
  return observed;
}

/** Private runtimes exist, so an unlisted name is refused only where trying it would cost the node that is there. */
export function* checkCatalog(
  { unlisted, failure }: CatalogObservation,
  { zone, replacing, allowUnlisted }: { zone: string; replacing: boolean; allowUnlisted?: boolean },
): Iterable<Finding> {
  if (failure) yield warning(`The accelerator type and the runtime are not checked. ${failure}`);
  for (const { field, id, listed } of allowUnlisted ? [] : unlisted) {
    const meant = nearest(id, listed);
    const others = meant ? ` Did you mean ${quote(meant)}?` : listed.length > 0 ? ` It lists ${listOf(listed)}.` : "";
    const problem = `${field} asks for ${quote(id)}, which Google does not list in ${zone}`;
    yield replacing
      ? refusal(`${problem}, so nothing is replaced.${others} If it is private, set allowUnlisted: true.`)
      : warning(`${problem}, so the create fails unless it is private.${others}`);
  }
}
