import type * as pulumi from "@pulumi/pulumi";
import { FleetResource } from "./resource";
import {
  type MachineInventoryPoolArgs,
  type MachineInventoryPoolSpec,
  type MachineInventoryPoolStatus,
  resourceClass,
} from "./types/machine-inventory-pool";

export type {
  MachineInventoryPoolArgs,
  MachineInventoryPoolSpec,
  MachineInventoryPoolSpecArgs,
  MachineInventoryPoolStatus,
} from "./types/machine-inventory-pool";

/**
 * The Elemental hosts that BaremetalMachines may claim, in the order in which they are handed out. A host is in one
 * pool at most, and cannot leave it while a machine holds it.
 *
 * @example
 * const rack = new fleet.MachineInventoryPool("rack-b", {
 *   spec: { clusterName: "prod", machineInventories: [{ name: "inventory-1", hostname: "gpu-01" }] },
 * });
 */
export class MachineInventoryPool extends FleetResource<MachineInventoryPoolSpec, MachineInventoryPoolStatus> {
  constructor(name: string, args: MachineInventoryPoolArgs, options?: pulumi.CustomResourceOptions) {
    super(resourceClass, name, args, options);
  }
}
