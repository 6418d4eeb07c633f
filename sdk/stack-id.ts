import * as pulumi from "@pulumi/pulumi";
import { randomUUID } from "node:crypto";
import { UNKNOWN } from "../provider/framework/unknown";
import { settledAt } from "./inputs";

/** Kept on the stack's own resource under a global symbol, so that two copies of this package register one id. */
const STACK_ID = Symbol.for("pulumi-compute-fleet.stackId");

/** The engine gives a provider a UUID, and stores it before anything else is made. This one starts no process. */
class StackIdentity extends pulumi.ProviderResource {
  constructor() {
    super("pulumi", "compute-fleet-stack", {});
  }
}

/** What tells this stack from others with the same URNs. Under mocks there is no stack, and so no id. */
export function getStackId(): Promise<string> | undefined {
  const stack = pulumi.runtime.getStackResource() as { [STACK_ID]?: Promise<string> } | undefined;
  if (!stack) return undefined;
  // The first preview has no id yet, and a new stack owns nothing.
  return (stack[STACK_ID] ??= settledAt(new StackIdentity().id).then((id) =>
    typeof id === "string" && id && id !== UNKNOWN ? id : randomUUID(),
  ));
}
