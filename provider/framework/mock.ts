// What a resource gives to `pulumi-compute-fleet/testing`: the outputs that a deployment would have left.
import type { Program, Types } from "./types";

export interface MockedState<T extends Types> {
  status?: T["status"];
  privateState?: Partial<T["privateState"]>;
  secrets?: Record<string, string>;
}

/** It is made once for each cluster of a program, so it can remember what it has handed out. `args` have passed their checks. */
export type Mock<T extends Types> = () => (args: T["args"], program: Program) => MockedState<T>;

/** Its time is fixed, so that a snapshot of the outputs stays the same. */
export function mockReady(
  reason: string,
): Record<"type" | "reason" | "message" | "lastTransitionTime", string> & { status: "True" } {
  return { type: "Ready", status: "True", reason, message: "", lastTransitionTime: "2000-01-01T00:00:00Z" };
}
