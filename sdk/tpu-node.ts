import type * as pulumi from "@pulumi/pulumi";
import { withGcpConfig } from "./gcp";
import { FleetResource } from "./resource";
import { resourceClass, type TPUNodeArgs, type TPUNodeSpec, type TPUNodeStatus } from "./types/tpu-node";

export type { TPUNodeArgs, TPUNodeSpec, TPUNodeSpecArgs, TPUNodeStatus } from "./types/tpu-node";

/**
 * A Cloud TPU, in the shape of Config Connector's `TPUNode`. Google has retired that architecture, so in direct mode a
 * new one is a TPU VM with the same spec; see also `TPUVirtualMachine`. Most changes to the spec replace it, which needs
 * `allowWipe` while it runs.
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
