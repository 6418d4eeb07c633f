import type { ApplyContext } from "../../../framework/hooks";
import type { NamespaceSecurityTypes } from "../schema";

/** A step has no use for the request: the plan gives it all that it needs. */
export type StepContext = ApplyContext<NamespaceSecurityTypes, unknown>;
