// Generated from the schema by `npm run generate`. Do not edit.
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterArgs } from "./cluster";

/** The arguments of a `MachineInventoryPool`. */
export interface MachineInventoryPoolArgs {
  /** Optional, so that a manifest can be pasted in. */
  apiVersion?: pulumi.Input<"infrastructure.cluster.x-k8s.io/v1beta1">;
  /** Optional, so that a manifest can be pasted in. */
  kind?: pulumi.Input<"MachineInventoryPool">;
  /** The object's name, labels and annotations. */
  metadata?: pulumi.Input<{
    /** The object's name. Defaults to the resource's own, with no suffix. Changing it replaces the resource. */
    name?: pulumi.Input<string | undefined>;
    /** Defaults to `cluster.namespace`. Changing it replaces the resource. */
    namespace?: pulumi.Input<string | undefined>;
    /** Labels of the object. Those that others add are kept. */
    labels?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
    /** Annotations of the object. Those that others add are kept. */
    annotations?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
  }>;
  /** The hosts that machines may claim. */
  spec: pulumi.Input<MachineInventoryPoolSpecArgs>;
  /**
   * How many of the pool's machines may be down at once for a wipe or a replacement, across all stacks.
   * Default: `1`.
   */
  maxUnavailable?: pulumi.Input<number | undefined>;
  /** The cluster that holds the object. */
  cluster?: pulumi.Input<ClusterArgs>;
  /**
   * Who does the work: this package (`direct`) or an operator (`controller`). Left out, it is `direct` where
   * the CRD is this package's. Changing it hands over.
   */
  mode?: pulumi.Input<"direct" | "controller" | undefined>;
  /**
   * `true` takes over an object that exists and has no owner. An owner's URN takes it from that owner, and
   * `project/stack` from any resource of that stack.
   */
  adopt?: pulumi.Input<boolean | string | undefined>;
  /**
   * What a delete does, also the one in a replacement. `deleteIfIdle`, the default, is refused while the
   * thing is in use. `delete` goes on. `release` leaves it working and with no owner.
   */
  onDelete?: pulumi.Input<"deleteIfIdle" | "delete" | "release" | undefined>;
  /**
   * `false` returns without waiting for readiness. The `customTimeouts` option bounds the wait. Default:
   * `true`.
   */
  wait?: pulumi.Input<boolean | undefined>;
}

/** The hosts that machines may claim. */
export interface MachineInventoryPoolSpecArgs {
  /**
   * The cluster that the hosts are for, which in direct mode is this one. Each claimed host is marked with
   * it.
   */
  clusterName: pulumi.Input<string>;
  /**
   * The hosts, in the order in which they are handed out. One that is in use cannot be removed. Default:
   * `[]`.
   */
  machineInventories?: pulumi.Input<
    | pulumi.Input<{
        /** A MachineInventory in the pool's namespace. */
        name: pulumi.Input<string>;
        /**
         * The host's name, and so its Node's. Defaults to `name`. A host that is in use keeps its name until it is
         * released.
         */
        hostname?: pulumi.Input<string | undefined>;
      }>[]
    | undefined
  >;
}

/** The `spec` output of a `MachineInventoryPool`. */
export interface MachineInventoryPoolSpec {
  /**
   * The cluster that the hosts are for, which in direct mode is this one. Each claimed host is marked with
   * it.
   */
  clusterName: string;
  /** The hosts, in the order in which they are handed out. One that is in use cannot be removed. */
  machineInventories: {
    /** A MachineInventory in the pool's namespace. */
    name: string;
    /**
     * The host's name, and so its Node's. Defaults to `name`. A host that is in use keeps its name until it is
     * released.
     */
    hostname?: string;
  }[];
}

/** The `status` output of a `MachineInventoryPool`. */
export interface MachineInventoryPoolStatus {
  /** The number of members, which is the sum of the other five counts. */
  total?: number;
  /** Members that are free. */
  available?: number;
  /** Members that a machine holds. */
  allocated?: number;
  /** Members that are being installed. */
  reprovisioning?: number;
  /** Members that are being cleaned. */
  preparing?: number;
  /** Members that are missing, not Ready, marked Unavailable or otherwise unfit. */
  unavailable?: number;
  /** `Ready` and `MembersValid`. */
  conditions?: {
    /** What the condition is about. */
    type: string;
    /** Whether it holds. */
    status: "True" | "False" | "Unknown";
    /** The cause, in one word. */
    reason: string;
    /** The cause, for people. It may be empty. */
    message: string;
    /** When `status` last changed. */
    lastTransitionTime: string;
    /** The generation that an operator based the condition on. */
    observedGeneration?: number;
  }[];
}

/** @internal */
export const resourceClass = { className: "MachineInventoryPool", secrets: [] };
