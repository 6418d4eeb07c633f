import { NAMESPACE } from "../../clients/kubernetes/objects";
import { type AnyResourceType, checkDirectModeHasCluster, defineResourceType } from "../../framework/resource-type";
import { argumentChecks } from "./checks/arguments";
import { diff } from "./diff";
import { manifest } from "./manifest";
import { CLASS_NAME, crd, type NamespaceSecurityTypes, schema, statusSchema } from "./schema";

export const types: AnyResourceType[] = [
  defineResourceType<NamespaceSecurityTypes>({
    className: CLASS_NAME,
    kind: NAMESPACE,
    crd,
    schema,
    statusSchema,
    checks: [checkDirectModeHasCluster, ...argumentChecks],
    diff,
    manifest,
    hooks: async () => (await import("./hooks")).hooks,
  }),
];
