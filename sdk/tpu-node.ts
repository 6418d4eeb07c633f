import type * as pulumi from "@pulumi/pulumi";
import { withGcpConfig } from "./gcp";
import { FleetResource } from "./resource";
import { resourceClass, type TPUNodeArgs, type TPUNodeSpec, type TPUNodeStatus } from "./types/tpu-node";

export type { TPUNodeArgs, TPUNodeSpec, TPUNodeSpecArgs, TPUNodeStatus } from "./types/tpu-node";

/**
 * A Cloud TPU node, in the shape of Config Connector's `TPUNode`. A new `tensorflowVersion` reimages it, and any other
 * change to its spec replaces it. While the node runs, both need `allowWipe`.
 *
 * Google has retired this architecture. `api: "v2"` makes a TPU VM from the same spec; see also `TPUVirtualMachine`.
 *
 * @example
 * new fleet.TPUNode("trainer", {
 *   spec: {
 *     projectRef: { external: "my-project" },
 *     zone: "us-central1-b",
 *     acceleratorType: "v3-8",
 *     tensorflowVersion: "2.13.0",
 *   },
 * });
 */
export class TPUNode extends FleetResource<TPUNodeSpec, TPUNodeStatus> {
  constructor(name: string, args: TPUNodeArgs, options?: pulumi.CustomResourceOptions) {
    super(resourceClass, name, withGcpConfig(args), options);
  }
}
