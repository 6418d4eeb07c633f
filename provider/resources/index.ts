import type { AnyResourceType } from "../framework/resource-type";
import { types as baremetalMachine } from "./baremetal-machine";
import { types as machinePool } from "./machine-pool";
import { types as namespaceSecurity } from "./namespace-security";
import { types as queue } from "./queue";
import { types as tpu } from "./tpu";

export const resourceTypes: readonly AnyResourceType[] = [
  ...machinePool,
  ...baremetalMachine,
  ...tpu,
  ...queue,
  ...namespaceSecurity,
];
