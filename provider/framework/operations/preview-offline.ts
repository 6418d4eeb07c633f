import type { JsonObject } from "../../common/json";
import type { Diagnostic } from "../diagnostics";
import type { DeployRequest } from "../hooks";
import type { Args } from "../resource";
import type { AnyResourceType } from "../resource-type";
import type { AnyTypes } from "../types";
import { ifKnown, throwOnUnknown } from "../unknown";
import { validate } from "../validate";
import type { Registrations } from "./program";

/**
 * The checks and the plan of a new resource, with nothing observed and no engine. `given` has a `metadata.name`. The
 * resource is checked against those in `registrations`, and then joins them. Reading an unknown value of `args` throws.
 */
export async function previewOffline(
  { type, urn, given }: { type: AnyResourceType; urn: string; given: JsonObject },
  registrations: Registrations,
): Promise<{ args: Args; diagnostics: Diagnostic[] }> {
  const program = registrations.programOf({ desired: { type, urn, args: given as Args }, hints: {} });
  const validated = validate(type, given, (given as Args).metadata.name, program);
  registrations.add({ desired: { type, urn, args: validated.args }, given, hints: {} });

  const args = throwOnUnknown(validated.args);
  const request: DeployRequest<AnyTypes> = {
    urn,
    args,
    given: throwOnUnknown(given),
    program,
    mode: ifKnown(() => args.mode) ?? "direct",
    store: "none",
    secretPaths: [],
    privateState: {},
    adopting: false,
    dependent: false,
    isOwn: () => false,
  };
  const { deploy } = await type.hooks();
  const plan = ifKnown(() => deploy.plan(request, undefined));
  return { args, diagnostics: [...validated.diagnostics, ...(plan?.diagnostics ?? [])] };
}
