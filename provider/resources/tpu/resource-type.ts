import { type AnyResourceType, defineResourceType, type ResourceType } from "../../framework/resource-type";
import { tpuChecks } from "./checks";
import { withDefaultApi } from "./default-api";
import { diffTpu } from "./diff";
import { CREATION_LABEL, tpuManifestOf } from "./manifest";
import type { TpuKind, TpuTypes } from "./types";

type OwnParts<T extends TpuTypes> = Pick<ResourceType<T>, "className" | "schema" | "statusSchema" | "checks" | "diff">;

/** Adds what both kinds share to what one of them says of itself. Direct mode works without a cluster. */
export function defineTpuType<T extends TpuTypes>(ownKind: TpuKind<T["args"]>, ownParts: OwnParts<T>): AnyResourceType {
  // The shared code hands a kind no arguments but those that its own schema has parsed.
  const [kind, own] = [ownKind, ownParts] as unknown as [TpuKind, OwnParts<TpuTypes>];
  return defineResourceType<TpuTypes>({
    ...own,
    kind: kind.crd.kind,
    crd: kind.crd,
    timeoutMs: 30 * 60_000,
    manifest: tpuManifestOf,
    generatedLabels: [CREATION_LABEL],
    checks: [...tpuChecks, ...(own.checks ?? [])],
    diff: (changes, args, prior) =>
      diffTpu(withDefaultApi(kind, prior), own.diff?.(changes, args, prior) ?? changes, args, prior),
    isUnconfirmed: ({ mode, privateState }) => mode === "direct" && privateState.operation !== undefined,
    hooks: async () => (await import("./hooks")).createTpuHooks(kind),
  });
}
