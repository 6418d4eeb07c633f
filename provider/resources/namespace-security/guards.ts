import { type Diagnostic, error, warning } from "../../framework/diagnostics";
import { listTargets } from "../../framework/effects";
import type { GuardInput } from "../../framework/guards";
import { enforcementOf } from "./manifest";
import type { NamespaceSecurityTypes } from "./schema";

const WARN_FIRST_HINT =
  'spec.enforce to "warn", and change it once the workloads use the outputs podSecurityContext and containerSecurityContext.';

/** No switch lifts this one: a workload that is denied runs on until its next restart, and fails then. */
export function* guardDenials({ effects, trigger }: GuardInput<NamespaceSecurityTypes>): Iterable<Diagnostic> {
  const denied = effects.filter(({ verb, loss }) => verb === "deny" && loss);
  const cause = denied[0]?.cause;
  if (!cause) return;
  const hint =
    cause.path.at(-1) === "queues"
      ? 'Correct the workloads, or add their queues to spec.queues.allowed. With spec.enforce "warn", nothing is denied.'
      : `Set ${WARN_FIRST_HINT}`;
  // The framework's guard refuses an adoption, but cannot know the way out.
  yield trigger === "adoption"
    ? warning(cause.path, hint)
    : error(
        cause.path,
        `${cause.message}, and the namespace has workloads whose pods would then be denied: ${listTargets(denied)}. ${hint}`,
      );
}

/** A pod that starts as another user is admitted, and may then fail to read its files or to bind its port. */
export function* guardInjection({ effects, args }: GuardInput<NamespaceSecurityTypes>): Iterable<Diagnostic> {
  const altered = effects.filter(({ verb, loss }) => verb === "update" && loss);
  if (altered.length === 0) return;
  const enforce = enforcementOf(args.spec);
  const [change, hint] =
    enforce === "deny"
      ? [
          "other IDs or fewer privileges",
          `Set spec.injectDefaults to true if they can. Otherwise set ${WARN_FIRST_HINT}`,
        ]
      : [
          "other IDs, since theirs would no longer be filled in",
          'Set spec.injectDefaults to false if they can. Otherwise set it to true, with spec.enforce "warn".',
        ];
  yield error(
    ["spec", "injectDefaults"],
    `spec.enforce is "${enforce}", and the namespace has workloads that would start again with ${change}, and may not be able to read their files: ${listTargets(altered)}. ${hint}`,
  );
}
