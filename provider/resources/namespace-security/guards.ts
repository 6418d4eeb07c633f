import { type Diagnostic, error, warning } from "../../framework/diagnostics";
import { listTargets } from "../../framework/effects";
import type { GuardInput } from "../../framework/guards";
import type { NamespaceSecurityTypes } from "./schema";

const HINT =
  'Set spec.enforce to "warn", and change it once the workloads use the outputs podSecurityContext and containerSecurityContext.';

/** No switch lifts this one: a workload that is denied runs on until its next restart, and fails then. */
export function* guardDenials({ effects, trigger }: GuardInput<NamespaceSecurityTypes>): Iterable<Diagnostic> {
  const denied = effects.filter(({ verb, loss }) => verb === "deny" && loss);
  const cause = denied[0]?.cause;
  if (!cause) return;
  // The framework's guard refuses an adoption, but cannot know the way out.
  yield trigger === "adoption"
    ? warning(cause.path, HINT)
    : error(
        cause.path,
        `${cause.message}, and the namespace has workloads whose pods would then be denied: ${listTargets(denied)}. ${HINT}`,
      );
}
