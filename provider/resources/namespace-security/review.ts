import type { Reviewer } from "../../framework/commands/review";
import type { NamespaceSecurityTypes } from "./schema";

export const reviewers: Reviewer[] = [
  {
    className: "NamespaceSecurity",
    observesOnlyMetadata: true,
    borrowsObject: (args) => !(args as NamespaceSecurityTypes["args"]).spec.createNamespace,
  },
];
