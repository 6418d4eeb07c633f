import { NAMESPACE } from "../../clients/kubernetes/objects";
import { type AnyDefinition, defineResource } from "../../framework/definition";
import { liveRules } from "./live-rules";
import { manifest } from "./manifest";
import { irreplaceable, pendingWork, planRules, replaceRules, reviseChanges, rules } from "./rules";
import { crd, type NamespaceSecurityTypes, schema, statusSchema } from "./schema";

export const definitions: AnyDefinition[] = [
  defineResource<NamespaceSecurityTypes>({
    className: "NamespaceSecurity",
    kind: NAMESPACE,
    crd,
    schema,
    statusSchema,
    rules,
    planRules,
    liveRules,
    replaceRules,
    pendingWork,
    reviseChanges,
    irreplaceable,
    manifest,
    hasOwnSpec: true,
    borrowsObject: (args) => !args.spec.createNamespace,
    hooks: async () => (await import("./hooks")).hooks,
  }),
];
