import type { JsonObject } from "../../common/json";
import type { Diagnostic } from "../diagnostics";
import type { DeployRequest } from "../hooks";
import type { Args } from "../resource";
import type { AnyResourceType } from "../resource-type";
import type { AnyTypes } from "../types";
import { ifKnown, throwOnUnknown } from "../unknown";
import { validate } from "../validate";
import { checkDeclaration } from "./check";
import type { Hints, Registrations } from "./program";

/**
 * The checks and the plan of a new resource, with nothing observed and no engine. `given` has a `metadata.name`. The
 * resource is checked against those in `registrations`, and then joins them. Reading an unknown value of `args` throws.
 * `hints` come from a constructor, and add the checks of how it was called.
 */
export async function previewOffline(
  { type, urn, given, hints }: { type: AnyResourceType; urn: string; given: JsonObject; hints?: Hints },
  registrations: Registrations,
): Promise<{ args: Args; diagnostics: Diagnostic[] }> {
  const program = registrations.programOf({ desired: { type, urn, args: given as Args }, hints: {} });
  const validated = validate(type, given, (given as Args).metadata.name, program);
  const desired = { type, urn, args: validated.args, secretPaths: hints?.secretPaths };
  const rival = registrations.add({ desired, given, hints: {} });
  const declared = hints ? checkDeclaration(desired, hints, { rival, isNew: true }) : [];

  const args = throwOnUnknown(validated.args);
  const request: DeployRequest<AnyTypes> = {
    urn,
    args,
    given: throwOnUnknown(given),
    program,
    mode: ifKnown(() => args.mode) ?? "direct",
    store: "none",
    secretPaths: desired.secretPaths ?? [],
    privateState: {},
    adopting: false,
    dependent: false,
    isOwn: () => false,
  };
  const { deploy } = await type.hooks();
  const plan = ifKnown(() => deploy.plan(request, undefined));
  return { args, diagnostics: [...validated.diagnostics, ...declared, ...(plan?.diagnostics ?? [])] };
}
