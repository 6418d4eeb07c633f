import { formatPath, sameJson } from "../../common/json";
import { quote } from "../../common/text";
import type { Change } from "../../framework/schema/changes";
import type { Prior } from "../../framework/types";
import { ifKnown } from "../../framework/unknown";
import { type Allocation, isSameValue, ALLOCATION_PARTS } from "./ids/allocation";
import { enforcementLabels, enforcementOf, injectsDefaults, pinnedValues, POLICY_REVISION } from "./manifest";
import type { Args, NamespaceSecurityTypes } from "./schema";

type State = Prior<NamespaceSecurityTypes>;
type Recorded = Pick<State, "args" | "status" | "privateState">;

/** The values that a deployed namespace was given. */
export function deployedValuesOf({ args, status, privateState }: Recorded): Partial<Allocation> {
  return privateState.allocation ?? { ...pinnedValues(args.spec), ...status };
}

export function diff(changes: Change[], args: Args, prior: State): Change[] {
  const refusal = ifKnown(() => explainIrreplaceable(prior, args));
  const upgrade = ifKnown(() => explainPolicyUpgrade(prior, args));
  const revised = changes
    .filter((change) => !ifKnown(() => hasNoEffect(change, args, prior)))
    .map((change): Change =>
      refusal && change.onChange === "replace" ? { ...change, onChange: "refuse", reason: refusal } : change,
    );
  return upgrade ? [...revised, { path: [], onChange: "update", reason: upgrade }] : revised;
}

/** Pinning what the namespace has, dropping a pin and writing out a default change nothing. */
function hasNoEffect({ path }: Change, args: Args, prior: State): boolean {
  const field = formatPath(path);
  if (field === "spec.enforce" || field === "spec.podSecurity") {
    return sameJson(enforcementLabels(args.spec), enforcementLabels(prior.args.spec));
  }
  if (field === "spec.injectDefaults") return injectsDefaults(args) === injectsDefaults(prior.args);
  const part = ALLOCATION_PARTS.find((name) => field === `spec.${name}`);
  if (!part) return false;
  const wanted = args.spec[part] ?? prior.privateState.allocation?.[part] ?? pinnedValues(args.spec)[part];
  return isSameValue(part, wanted, deployedValuesOf(prior)[part]);
}

/** Why a namespace that was deployed with older policies needs an update although its arguments are the same. */
function explainPolicyUpgrade({ privateState, mode }: State, args: Args): string | undefined {
  if ((privateState.policyRevision ?? 1) >= POLICY_REVISION) return undefined;
  if (args.cluster?.renderYamlToDirectory) {
    return "Its files get the present enforcement, and are marked as not to be pruned.";
  }
  const isEnforced = mode === "direct" && enforcementOf(args.spec) !== "off";
  return isEnforced ? `Its pods come under revision ${POLICY_REVISION} of the admission policies.` : undefined;
}

/** Why no edit may replace the resource: a clause that follows "but", then the way out. */
export function explainIrreplaceable(prior: Recorded, args: Args): string | undefined {
  if (!prior.args.spec.createNamespace || args.onDelete === "release") return undefined;
  const { uidRange } = deployedValuesOf(prior);
  const block = uidRange ? `, and give up its UID block ${uidRange}` : "";
  return `that would delete namespace ${quote(prior.args.metadata.name)} with all that is in it${block}. Set onDelete to "release" to leave it working. Or add a second NamespaceSecurity, move the workloads, and then remove this one.`;
}
