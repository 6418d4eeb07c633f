// Generated from the schema by `npm run generate`. Do not edit.
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterArgs } from "./cluster";

/** The arguments of a `BaremetalMachine`. */
export interface BaremetalMachineArgs {
  /** Optional, so that a manifest can be pasted in. */
  apiVersion?: pulumi.Input<"infrastructure.cluster.x-k8s.io/v1beta1">;
  /** Optional, so that a manifest can be pasted in. */
  kind?: pulumi.Input<"BaremetalMachine">;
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
    /** Controller mode only: the Cluster API Machine that owns this one. */
    ownerReferences?: pulumi.Input<
      | pulumi.Input<{
          /** The owner's API version, such as `cluster.x-k8s.io/v1beta1`. */
          apiVersion: pulumi.Input<string>;
          /** The owner's kind. Upstream waits for a `Machine`. */
          kind: pulumi.Input<string>;
          /** The owner's name. */
          name: pulumi.Input<string>;
          /** The owner's UID. */
          uid: pulumi.Input<string>;
          /** Whether the owner manages this object. */
          controller?: pulumi.Input<boolean | undefined>;
          /** Whether a foreground deletion of the owner waits for this object. */
          blockOwnerDeletion?: pulumi.Input<boolean | undefined>;
        }>[]
      | undefined
    >;
  }>;
  /** Where the machine's host comes from. */
  spec: pulumi.Input<BaremetalMachineSpecArgs>;
  /** Direct mode: the Kubernetes version, a key of the image catalog. Changing it wipes the host. */
  version?: pulumi.Input<string | undefined>;
  /** Direct mode: the OS image, in place of `version`. Changing it wipes the host. */
  image?: pulumi.Input<string | undefined>;
  /** Direct mode: the ConfigMap that maps each version to an image. */
  imageCatalog?: pulumi.Input<{
    /** Defaults to `elemental-image-catalog`. */
    name?: pulumi.Input<string | undefined>;
    /** Defaults to `cpaas-system`. */
    namespace?: pulumi.Input<string | undefined>;
  }>;
  /**
   * Direct mode: what the host runs at its first boot. Left out, it joins this cluster with a short-lived
   * token.
   */
  bootstrap?: pulumi.Input<{
    /**
     * A cloud-config of at most 256 KiB that joins the host as a worker. Changing more than its token wipes the
     * host. Stored as a secret.
     */
    userData?: pulumi.Input<string | undefined>;
    /**
     * A Secret in the machine's namespace with such a cloud-config under `value`. It is read when the host is
     * installed.
     */
    secretName?: pulumi.Input<string | undefined>;
  }>;
  /** Lets a change reinstall or give up the host, which erases its node data. */
  allowWipe?: pulumi.Input<boolean | undefined>;
  /**
   * Lets a drain evict pods that nothing makes again: those with no controller, and those whose Job would
   * fail.
   */
  allowPodLoss?: pulumi.Input<boolean | undefined>;
  /**
   * Direct mode: lets a delete finish although the host is in use or cannot be cleaned. One that is not
   * cleaned is marked Unavailable.
   */
  forgetHost?: pulumi.Input<boolean | undefined>;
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

/** Where the machine's host comes from. */
export interface BaremetalMachineSpecArgs {
  /**
   * The pool that the host comes from. Changing it gives up the host, and needs `allowWipe`. Changing it
   * replaces the resource.
   */
  machineInventoryPoolRef: pulumi.Input<{
    /** A MachineInventoryPool in the machine's namespace. */
    name: pulumi.Input<string>;
  }>;
  /** `baremetal:///<inventory>`. It is written for you once a host is claimed, so leave it out. */
  providerID?: pulumi.Input<string | undefined>;
}

/** The `spec` output of a `BaremetalMachine`. */
export interface BaremetalMachineSpec {
  /** The pool that the host comes from. Changing it gives up the host, and needs `allowWipe`. */
  machineInventoryPoolRef: {
    /** A MachineInventoryPool in the machine's namespace. */
    name: string;
  };
  /** `baremetal:///<inventory>`. It is written for you once a host is claimed, so leave it out. */
  providerID?: string;
}

/** The `status` output of a `BaremetalMachine`. */
export interface BaremetalMachineStatus {
  /** Where the machine is in its life. `Preparing` means that its host is being cleaned. */
  phase?: "Pending" | "Allocated" | "Reprovisioning" | "Running" | "Preparing" | "Failed";
  /** Whether a Node with the machine's provider id is Ready. */
  ready?: boolean;
  /** The host that the machine holds. */
  machineInventoryRef?: {
    /** Its name. */
    name: string;
  };
  /** That host's plan Secret. */
  planSecretRef?: {
    /** Its name. */
    name: string;
  };
  /** The SHA-256 of the user data in the last reprovision plan. */
  lastAppliedBootstrapHash?: string;
  /** The SHA-256 of the plan that was last written. */
  lastAppliedPlanChecksum?: string;
  /** Why the machine has failed, in one word. */
  failureReason?: string;
  /** Why the machine has failed, with the agent's output. */
  failureMessage?: string;
  /** The Node's addresses, or else those that the inventory reports. */
  addresses?: {
    /** `Hostname`, `InternalIP` or `ExternalIP`. */
    type: string;
    /** The name or address. */
    address: string;
  }[];
  /**
   * `Ready`, `InventoryAllocated`, `ImageResolved`, `BootstrapReady`, `PlanApplied` and, with volumes,
   * `StorageReady`.
   */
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
export const resourceClass = { className: "BaremetalMachine", secrets: [["bootstrap", "userData"]] };
