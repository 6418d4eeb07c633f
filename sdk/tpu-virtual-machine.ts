import * as pulumi from "@pulumi/pulumi";
import { listSlices, sizeOf } from "../provider/resources/tpu/sdk";
import { parseResourceName } from "../provider/clients/gcp/names";
import { withGcpConfig } from "./gcp";
import { FleetResource } from "./resource";
import {
  resourceClass,
  type TPUVirtualMachineArgs,
  type TPUVirtualMachineSpec,
  type TPUVirtualMachineStatus,
} from "./types/tpu-virtual-machine";

export type {
  TPUVirtualMachineArgs,
  TPUVirtualMachineSpec,
  TPUVirtualMachineSpecArgs,
  TPUVirtualMachineStatus,
} from "./types/tpu-virtual-machine";

/** Where one worker of a TPU VM is reached. */
export interface TPUEndpoint {
  ipAddress: string;
  port: number;
  /** Present with `enableExternalIPs`. */
  externalIp?: string;
  /** In a Multislice group, the number of the worker's slice, from 0. */
  slice?: number;
}

/** One slice, which is one node to Google. */
export interface TPUSlice {
  /** `projects/P/locations/Z/nodes/N`. */
  name: string;
  endpoints: TPUEndpoint[];
  /** The `MEGASCALE_` variables by which JAX on its workers finds the other slices. Empty where there is only one. */
  env: Record<string, string>;
}

/**
 * A Cloud TPU VM or slice. Its description, tags, labels, metadata and external IPs change in place, and any other
 * change replaces it, which needs `allowWipe` while it runs.
 *
 * @example
 * const slice = new fleet.TPUVirtualMachine("slice", {
 *   spec: {
 *     projectRef: { external: "my-project" },
 *     location: "us-west4-a",
 *     acceleratorType: "v5litepod-16",
 *     runtimeVersion: "v2-alpha-tpuv5-lite",
 *   },
 *   fallbackZones: ["us-south1-a"],
 * });
 * export const { zone, endpoints } = slice;
 */
export class TPUVirtualMachine extends FleetResource<TPUVirtualMachineSpec, TPUVirtualMachineStatus> {
  /** The number of TPU chips, of all slices. It is `undefined` for a family that this package does not know. */
  readonly chips: pulumi.Output<number | undefined>;
  /** The number of VMs, of all slices. */
  readonly workers: pulumi.Output<number>;
  /** One for each worker, the coordinator first. It is empty until direct mode has seen the node. */
  readonly endpoints: pulumi.Output<TPUEndpoint[]>;
  /** One for each slice, in order. It is empty in controller mode. */
  readonly nodes: pulumi.Output<TPUSlice[]>;
  /** The zone that the node is in: `spec.location`, or one of `fallbackZones`. */
  readonly zone: pulumi.Output<string>;

  /** @internal `memory` is where the state keeps the hooks' `privateState`. */
  declare private readonly record: pulumi.Output<{
    memory?: { node?: string; slices?: number; endpoints?: TPUEndpoint[] };
  }>;

  constructor(name: string, args: TPUVirtualMachineArgs, options?: pulumi.CustomResourceOptions) {
    super(resourceClass, name, { ...withGcpConfig(args), record: undefined }, options);
    // A secret elsewhere in the spec, such as a startup script, says nothing about these.
    const spec = pulumi.unsecret(this.spec);
    const size = pulumi.all([spec, pulumi.output(args.slices)]).apply(([known, slices]) => {
      const one = sizeOf(known);
      return one && { chips: one.chips * (slices ?? 1), workers: one.workers * (slices ?? 1) };
    });
    this.chips = size.apply((known) => known?.chips);
    this.nodes = this.record.apply((record) => listSlices(record?.memory ?? {}));
    this.endpoints = this.record.apply((record) => record?.memory?.endpoints ?? []);
    this.workers = size.apply((known) => pulumi.output(known?.workers ?? this.endpoints.length));
    this.zone = this.record.apply((record) => {
      const node = record?.memory?.node;
      return node ? pulumi.output(parseResourceName(node).zone) : spec.location;
    });
  }
}
