import type { Definition } from "../../framework/definition";
import { reviseChanges } from "./changes";
import type { Flavor, TpuShape } from "./flavor";
import { liveRules } from "./live-rules";
import { manifestOf } from "./manifest";
import { planRules, rules } from "./rules";
import { findExposedSecrets } from "./secrets";
import { checkWipeWithoutCluster } from "./wipe";

type Own<R extends TpuShape> = Omit<Definition<R>, "kind" | "hooks">;

/** Adds what both kinds share to what one of them says of itself. */
export function withSharedParts<R extends TpuShape>(flavor: Flavor<R["args"]>, own: Own<R>): Definition<R> {
  return {
    ...own,
    kind: flavor.kind,
    timeoutMs: 30 * 60_000,
    directWithoutCluster: true,
    manifest: manifestOf,
    rules: [...rules, ...(own.rules ?? [])],
    planRules: [...planRules(flavor), ...(own.planRules ?? [])],
    liveRules: [...liveRules(flavor), ...(own.liveRules ?? [])],
    replaceRules: [checkWipeWithoutCluster],
    pendingWork: findExposedSecrets,
    reviseChanges: (changes, args, previous) =>
      reviseChanges(flavor, own.reviseChanges?.(changes, args, previous) ?? changes, args, previous),
    hooks: async () => (await import("./hooks")).hooksOf(flavor),
  };
}
