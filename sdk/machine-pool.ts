import type * as kubernetes from "@pulumi/kubernetes/types/output";
import * as pulumi from "@pulumi/pulumi";
import { isPlainObject } from "../provider/common/json";
import { checkLimits, nodeSelectorOf, tolerationsOf } from "../provider/resources/machine-pool/sdk";
import { programError } from "./errors";
import { holdsPending } from "./inputs";
import { watchPool } from "./pool-outline";
import { FleetResource } from "./resource";
import {
  type MachinePoolArgs,
  type MachinePoolSpec,
  type MachinePoolStatus,
  resourceClass,
} from "./types/machine-pool";

export type {
  MachinePoolArgs,
  MachinePoolCredentialArgs,
  MachinePoolHostArgs,
  MachinePoolSpec,
  MachinePoolSpecArgs,
  MachinePoolStatus,
  MachinePoolTaintArgs,
} from "./types/machine-pool";

/**
 * A destroy deletes all that is in a cluster before its masters can refuse. Only the option `protect` stops it in the
 * preview, and that cannot wait for an Output.
 */
function needsProtection({ spec, controlPlane, onDelete }: Partial<MachinePoolArgs> = {}): boolean {
  const role = isPlainObject(spec) ? spec.role : undefined;
  const hasControlPlane = isPlainObject(controlPlane);
  const allowDestroy = hasControlPlane ? controlPlane.allowDestroy : controlPlane;
  const isMaster = hasControlPlane || role === "master" || role === "control-plane";
  return isMaster && allowDestroy !== true && onDelete !== "release" && !holdsPending([allowDestroy, onDelete]);
}

/**
 * Hosts that are reached over SSH and joined to a cluster with kubeadm, as workers or as its control plane. A change
 * touches only the hosts that it concerns. A host that leaves the pool is drained and reset, unless another pool of
 * the program lists it.
 *
 * @example
 * const gpu = new fleet.MachinePool("gpu", {
 *   spec: {
 *     version: "1.34.3",
 *     cri: { type: "containerd", version: "1.7" },
 *     pool: [{ ip: "192.0.2.11", credentialRef: { name: "gpu-ssh" }, labels: { rack: "a" } }],
 *   },
 * });
 */
export class MachinePool extends FleetResource<MachinePoolSpec, MachinePoolStatus> {
  /** The names of the pool's Nodes. Under an operator, the machines that it lists. */
  readonly nodes: pulumi.Output<string[]>;
  /** A pod's `nodeSelector` for this pool. Under an operator, the labels that all of its hosts share. */
  readonly nodeSelector: pulumi.Output<Record<string, string>>;
  /** A pod's `tolerations` for the taints that all of the pool's hosts have. */
  readonly tolerations: pulumi.Output<Partial<kubernetes.core.v1.Toleration>[]>;
  /** The admin kubeconfig of the cluster that this pool created, as a secret. Any other pool has none, and gives `undefined`. */
  readonly kubeconfig: pulumi.Output<string>;

  /** @internal What the hooks keep in `context.secrets`. */
  declare private readonly secrets: pulumi.Output<Record<string, string> | undefined>;

  constructor(name: string, args: MachinePoolArgs, options?: pulumi.CustomResourceOptions) {
    // The provider would refuse it too, but only after Pulumi has spent long on sending it every host.
    const [excess] = checkLimits({ ...args });
    if (excess) throw programError(`MachinePool ${JSON.stringify(name)}: ${excess.message}`);
    const withProtection = needsProtection(args) ? { ...options, protect: true } : options;
    // Until the pool that creates a cluster has written its Secret, `clusterName` leads nowhere.
    const creatingPool = {
      className: "MachinePool",
      path: ["spec", "clusterName"],
      providedBy: [
        ["controlPlane", "endpoint"],
        ["controlPlane", "virtualIP"],
      ],
    };
    super(resourceClass, name, { ...args, secrets: undefined }, withProtection, creatingPool, (declaration) =>
      watchPool(name, { ...args }, options ?? {}, declaration),
    );
    this.nodes = this.status.apply((status: MachinePoolStatus | undefined) => status?.machines ?? []);
    this.nodeSelector = pulumi
      .all([this.mode, this.metadata, this.spec])
      .apply(([mode, metadata, spec]) => nodeSelectorOf(mode, metadata, spec));
    this.tolerations = this.spec.apply(tolerationsOf);
    this.kubeconfig = pulumi.secret(this.secrets.apply((secrets) => secrets?.kubeconfig as string));
  }
}
