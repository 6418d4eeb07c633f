import * as pulumi from "@pulumi/pulumi";
import { FleetResource } from "./resource";
import type { BaremetalMachineArgs, BaremetalMachineSpec, BaremetalMachineStatus } from "./types/baremetal-machine";
import { resourceClass } from "./types/baremetal-machine";

export type {
  BaremetalMachineArgs,
  BaremetalMachineSpec,
  BaremetalMachineSpecArgs,
  BaremetalMachineStatus,
} from "./types/baremetal-machine";

/**
 * A worker Node on an Elemental host. It claims the first free host of its pool, installs an image on it and waits for
 * the Node. Deleting it drains the Node, cleans the host and gives it back.
 *
 * @example
 * new fleet.BaremetalMachine("worker-0", {
 *   version: "v1.34.3",
 *   spec: { machineInventoryPoolRef: { name: rack.metadata.name } },
 * });
 */
export class BaremetalMachine extends FleetResource<BaremetalMachineSpec, BaremetalMachineStatus> {
  /** The spec, with `providerID` once the machine has a host. */
  declare readonly spec: pulumi.Output<BaremetalMachineSpec>;

  constructor(name: string, args: BaremetalMachineArgs, options?: pulumi.CustomResourceOptions) {
    const pool = { className: "MachineInventoryPool", path: ["spec", "machineInventoryPoolRef", "name"] };
    super(resourceClass, name, args, options, pool);
    const { spec, status } = this as FleetResource<BaremetalMachineSpec, BaremetalMachineStatus | undefined>;
    this.spec = pulumi.all([spec, status]).apply(([given, seen]) => {
      const host = seen?.machineInventoryRef?.name;
      return host ? { ...given, providerID: `baremetal:///${host}` } : given;
    });
  }
}
