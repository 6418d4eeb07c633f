import { types as baremetalMachine } from "./baremetal-machine";
import type { AnyDefinition } from "../framework/definition";
import { types as machinePool } from "./machine-pool";
import { types as namespaceSecurity } from "./namespace-security";
import { types as queue } from "./queue";
import { types as tpu } from "./tpu";

export const definitions: readonly AnyDefinition[] = [
  ...machinePool,
  ...baremetalMachine,
  ...tpu,
  ...queue,
  ...namespaceSecurity,
];
