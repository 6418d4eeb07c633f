// Generated from the schema by `npm run generate`. Do not edit.
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterArgs } from "./cluster";

/** The arguments of a `TPUVirtualMachine`. */
export interface TPUVirtualMachineArgs {
  /** Optional, so that a manifest can be pasted in. */
  apiVersion?: pulumi.Input<"tpu.cnrm.cloud.google.com/v1alpha1">;
  /** Optional, so that a manifest can be pasted in. */
  kind?: pulumi.Input<"TPUVirtualMachine">;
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
  /** The TPU VM. Changing it replaces the resource. */
  spec: pulumi.Input<TPUVirtualMachineSpecArgs>;
  /**
   * Asks through a queued resource, which waits for capacity. `{}` is enough. Changing it replaces the
   * resource.
   */
  queued?: pulumi.Input<{
    /** Asks for Spot capacity. */
    spot?: pulumi.Input<boolean | undefined>;
    /**
     * The reservation to take the node from: `projects/P/locations/Z/reservations/R`, with `-` for any. A
     * shared one is under its own project, `folders/F` or `organizations/O`.
     */
    reservationName?: pulumi.Input<string | undefined>;
    /**
     * When a request that is still waiting expires: a duration such as `36h`, or a time. Defaults to the
     * time-out, or with `wait: false` to never. A change holds from the next request on.
     */
    validUntil?: pulumi.Input<string | undefined>;
  }>;
  /** Zones to try in order when `spec.location` has no room for the node. A change never moves a node. */
  fallbackZones?: pulumi.Input<pulumi.Input<string>[] | undefined>;
  /** Who may log in to the workers. Keys that `gcloud` adds are kept. */
  sshKeys?: pulumi.Input<
    | pulumi.Input<{
        /** The user to log in as, whom the workers create with the right to `sudo`. */
        user: pulumi.Input<string>;
        /** The content of a `.pub` file. */
        publicKey: pulumi.Input<string>;
      }>[]
    | undefined
  >;
  /**
   * The number of slices, each as `spec` describes it. More than one make a Multislice group, which goes
   * through the queue. At most 256. Changing it replaces the resource.
   */
  slices?: pulumi.Input<number | undefined>;
  /**
   * With `createFirst`, a change that needs a new node gets it before it deletes the old one. Defaults to
   * `deleteFirst`.
   */
  replacement?: pulumi.Input<"deleteFirst" | "createFirst" | undefined>;
  /** How direct mode signs in to Google Cloud. Defaults to the `gcp:` stack config, then to the environment. */
  gcp?: pulumi.Input<GcpArgs>;
  /**
   * Lets a change replace or reimage a node that is running or stopped, which ends its work and erases its
   * boot disks.
   */
  allowWipe?: pulumi.Input<boolean | undefined>;
  /**
   * Lets a replacement go on with an accelerator type or a runtime that Google does not list, such as a
   * private one.
   */
  allowUnlisted?: pulumi.Input<boolean | undefined>;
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

/** The TPU VM. */
export interface TPUVirtualMachineSpecArgs {
  /**
   * The Google Cloud project. Defaults to the `gcp:project` stack config, then to variables such as
   * `GOOGLE_PROJECT`.
   */
  projectRef?: pulumi.Input<{
    /** The project's id or number, with or without `projects/`. */
    external?: pulumi.Input<string | undefined>;
    /** The name of a Config Connector `Project`, in place of `external`. */
    name?: pulumi.Input<string | undefined>;
    /** That object's namespace. Defaults to this one's. */
    namespace?: pulumi.Input<string | undefined>;
    /** Always `Project`. */
    kind?: pulumi.Input<"Project" | undefined>;
  }>;
  /** The zone, such as `us-central2-b`. */
  location: pulumi.Input<string>;
  /** The node's id in Google Cloud. Defaults to `metadata.name`. */
  resourceID?: pulumi.Input<string | undefined>;
  /** The hardware, such as `v5litepod-16`. Give this or `acceleratorConfig`. */
  acceleratorType?: pulumi.Input<string | undefined>;
  /** The hardware as a generation and a topology. */
  acceleratorConfig?: pulumi.Input<{
    /** The TPU generation. */
    type: pulumi.Input<"V2" | "V3" | "V4" | "V5LITE_POD" | "V5P" | "V6E">;
    /** The chips in each dimension, such as `2x2x1` or `4x4x8_twisted`. */
    topology: pulumi.Input<string>;
  }>;
  /** The VM image, such as `tpu-ubuntu2204-base`. */
  runtimeVersion: pulumi.Input<string>;
  /** At most 512 characters. */
  description?: pulumi.Input<string | undefined>;
  /** Network tags, which firewall rules select. */
  tags?: pulumi.Input<pulumi.Input<string>[] | undefined>;
  /**
   * VM metadata, such as `startup-script`. Keys that others add are kept, and so are their lines in
   * `ssh-keys`.
   */
  metadata?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
  /**
   * The /29 that the node takes its address from. Left out, the service chooses, and a node keeps the one it
   * has. A wider range has to be the one that the node shows.
   */
  cidrBlock?: pulumi.Input<string | undefined>;
  /** The node's one network. */
  networkConfig?: pulumi.Input<{
    /** The VPC network. Defaults to `default`. */
    networkRef?: pulumi.Input<{
      /** A name, or `projects/P/global/networks/N`. */
      external?: pulumi.Input<string | undefined>;
      /** The name of a Config Connector `ComputeNetwork`, in place of `external`. */
      name?: pulumi.Input<string | undefined>;
      /** That object's namespace. Defaults to this one's. */
      namespace?: pulumi.Input<string | undefined>;
    }>;
    /** The subnetwork. Defaults to `default`. */
    subnetworkRef?: pulumi.Input<{
      /** A name, or `projects/P/regions/R/subnetworks/S`. */
      external?: pulumi.Input<string | undefined>;
      /** The name of a Config Connector `ComputeSubnetwork`, in place of `external`. */
      name?: pulumi.Input<string | undefined>;
      /** That object's namespace. Defaults to this one's. */
      namespace?: pulumi.Input<string | undefined>;
    }>;
    /** Gives each worker an external address. Without one the subnetwork needs Private Google Access. */
    enableExternalIPs?: pulumi.Input<boolean | undefined>;
    /** Lets the workers forward packets. */
    canIPForward?: pulumi.Input<boolean | undefined>;
    /** The number of queues of the network interface. */
    queueCount?: pulumi.Input<number | undefined>;
  }>;
  /** Several networks, in place of `networkConfig`. */
  networkConfigs?: pulumi.Input<
    | pulumi.Input<{
        /** The VPC network. Defaults to `default`. */
        networkRef?: pulumi.Input<{
          /** A name, or `projects/P/global/networks/N`. */
          external?: pulumi.Input<string | undefined>;
          /** The name of a Config Connector `ComputeNetwork`, in place of `external`. */
          name?: pulumi.Input<string | undefined>;
          /** That object's namespace. Defaults to this one's. */
          namespace?: pulumi.Input<string | undefined>;
        }>;
        /** The subnetwork. Defaults to `default`. */
        subnetworkRef?: pulumi.Input<{
          /** A name, or `projects/P/regions/R/subnetworks/S`. */
          external?: pulumi.Input<string | undefined>;
          /** The name of a Config Connector `ComputeSubnetwork`, in place of `external`. */
          name?: pulumi.Input<string | undefined>;
          /** That object's namespace. Defaults to this one's. */
          namespace?: pulumi.Input<string | undefined>;
        }>;
        /** Gives each worker an external address. Without one the subnetwork needs Private Google Access. */
        enableExternalIPs?: pulumi.Input<boolean | undefined>;
        /** Lets the workers forward packets. */
        canIPForward?: pulumi.Input<boolean | undefined>;
        /** The number of queues of the network interface. */
        queueCount?: pulumi.Input<number | undefined>;
      }>[]
    | undefined
  >;
  /** Disks to attach, in any order. Those that others attach are kept. */
  dataDisks?: pulumi.Input<
    | pulumi.Input<{
        /** An existing disk: `projects/P/zones/Z/disks/D`. */
        sourceDisk: pulumi.Input<string>;
        /**
         * Defaults to `READ_WRITE` on one worker, and to `READ_ONLY` on several, which cannot share a disk
         * otherwise.
         */
        mode?: pulumi.Input<"READ_WRITE" | "READ_ONLY" | undefined>;
      }>[]
    | undefined
  >;
  /** Left out, the node is on demand. */
  schedulingConfig?: pulumi.Input<{
    /** Cheaper, but Google may end it at any time, and does within 24 hours. */
    preemptible?: pulumi.Input<boolean | undefined>;
    /** Like `preemptible`, without the limit of 24 hours. */
    spot?: pulumi.Input<boolean | undefined>;
    /** Takes the node from a reservation. */
    reserved?: pulumi.Input<boolean | undefined>;
  }>;
  /** Who the workers act as. */
  serviceAccount?: pulumi.Input<{
    /** Defaults to the project's Compute Engine account. */
    serviceAccountRef?: pulumi.Input<{
      /** The account's e-mail address. */
      external?: pulumi.Input<string | undefined>;
      /** The name of a Config Connector `IAMServiceAccount`, in place of `external`. */
      name?: pulumi.Input<string | undefined>;
      /** That object's namespace. Defaults to this one's. */
      namespace?: pulumi.Input<string | undefined>;
    }>;
    /** OAuth scopes. Left out, all Cloud APIs. The service adds `pubsub`. */
    scope?: pulumi.Input<pulumi.Input<string>[] | undefined>;
  }>;
  /** Shielded VM options. */
  shieldedInstanceConfig?: pulumi.Input<{
    /** Boots only signed software. */
    enableSecureBoot?: pulumi.Input<boolean | undefined>;
  }>;
}

/** How direct mode signs in to Google Cloud. Defaults to the `gcp:` stack config, then to the environment. */
export interface GcpArgs {
  /** A Google key file's content or path. Stored as a secret. */
  credentials?: pulumi.Input<string | undefined>;
  /** An OAuth token or its file's path, in place of a key. Stored as a secret. */
  accessToken?: pulumi.Input<string | undefined>;
  /** The e-mail address of a service account to act as. */
  impersonateServiceAccount?: pulumi.Input<string | undefined>;
  /** The service accounts through which that one is reached. */
  impersonateServiceAccountDelegates?: pulumi.Input<pulumi.Input<string>[] | undefined>;
  /** Counts the calls against a quota project. */
  userProjectOverride?: pulumi.Input<boolean | undefined>;
  /** That quota project. Defaults to the TPU's own. */
  billingProject?: pulumi.Input<string | undefined>;
}

/** The `spec` output of a `TPUVirtualMachine`. */
export interface TPUVirtualMachineSpec {
  /**
   * The Google Cloud project. Defaults to the `gcp:project` stack config, then to variables such as
   * `GOOGLE_PROJECT`.
   */
  projectRef?: {
    /** The project's id or number, with or without `projects/`. */
    external?: string;
    /** The name of a Config Connector `Project`, in place of `external`. */
    name?: string;
    /** That object's namespace. Defaults to this one's. */
    namespace?: string;
    /** Always `Project`. */
    kind?: "Project";
  };
  /** The zone, such as `us-central2-b`. */
  location: string;
  /** The node's id in Google Cloud. Defaults to `metadata.name`. */
  resourceID?: string;
  /** The hardware, such as `v5litepod-16`. Give this or `acceleratorConfig`. */
  acceleratorType?: string;
  /** The hardware as a generation and a topology. */
  acceleratorConfig?: {
    /** The TPU generation. */
    type: "V2" | "V3" | "V4" | "V5LITE_POD" | "V5P" | "V6E";
    /** The chips in each dimension, such as `2x2x1` or `4x4x8_twisted`. */
    topology: string;
  };
  /** The VM image, such as `tpu-ubuntu2204-base`. */
  runtimeVersion: string;
  /** At most 512 characters. */
  description?: string;
  /** Network tags, which firewall rules select. */
  tags?: string[];
  /**
   * VM metadata, such as `startup-script`. Keys that others add are kept, and so are their lines in
   * `ssh-keys`.
   */
  metadata?: Record<string, string>;
  /**
   * The /29 that the node takes its address from. Left out, the service chooses, and a node keeps the one it
   * has. A wider range has to be the one that the node shows.
   */
  cidrBlock?: string;
  /** The node's one network. */
  networkConfig?: {
    /** The VPC network. Defaults to `default`. */
    networkRef?: {
      /** A name, or `projects/P/global/networks/N`. */
      external?: string;
      /** The name of a Config Connector `ComputeNetwork`, in place of `external`. */
      name?: string;
      /** That object's namespace. Defaults to this one's. */
      namespace?: string;
    };
    /** The subnetwork. Defaults to `default`. */
    subnetworkRef?: {
      /** A name, or `projects/P/regions/R/subnetworks/S`. */
      external?: string;
      /** The name of a Config Connector `ComputeSubnetwork`, in place of `external`. */
      name?: string;
      /** That object's namespace. Defaults to this one's. */
      namespace?: string;
    };
    /** Gives each worker an external address. Without one the subnetwork needs Private Google Access. */
    enableExternalIPs?: boolean;
    /** Lets the workers forward packets. */
    canIPForward?: boolean;
    /** The number of queues of the network interface. */
    queueCount?: number;
  };
  /** Several networks, in place of `networkConfig`. */
  networkConfigs?: {
    /** The VPC network. Defaults to `default`. */
    networkRef?: {
      /** A name, or `projects/P/global/networks/N`. */
      external?: string;
      /** The name of a Config Connector `ComputeNetwork`, in place of `external`. */
      name?: string;
      /** That object's namespace. Defaults to this one's. */
      namespace?: string;
    };
    /** The subnetwork. Defaults to `default`. */
    subnetworkRef?: {
      /** A name, or `projects/P/regions/R/subnetworks/S`. */
      external?: string;
      /** The name of a Config Connector `ComputeSubnetwork`, in place of `external`. */
      name?: string;
      /** That object's namespace. Defaults to this one's. */
      namespace?: string;
    };
    /** Gives each worker an external address. Without one the subnetwork needs Private Google Access. */
    enableExternalIPs?: boolean;
    /** Lets the workers forward packets. */
    canIPForward?: boolean;
    /** The number of queues of the network interface. */
    queueCount?: number;
  }[];
  /** Disks to attach, in any order. Those that others attach are kept. */
  dataDisks?: {
    /** An existing disk: `projects/P/zones/Z/disks/D`. */
    sourceDisk: string;
    /**
     * Defaults to `READ_WRITE` on one worker, and to `READ_ONLY` on several, which cannot share a disk
     * otherwise.
     */
    mode?: "READ_WRITE" | "READ_ONLY";
  }[];
  /** Left out, the node is on demand. */
  schedulingConfig?: {
    /** Cheaper, but Google may end it at any time, and does within 24 hours. */
    preemptible?: boolean;
    /** Like `preemptible`, without the limit of 24 hours. */
    spot?: boolean;
    /** Takes the node from a reservation. */
    reserved?: boolean;
  };
  /** Who the workers act as. */
  serviceAccount?: {
    /** Defaults to the project's Compute Engine account. */
    serviceAccountRef?: {
      /** The account's e-mail address. */
      external?: string;
      /** The name of a Config Connector `IAMServiceAccount`, in place of `external`. */
      name?: string;
      /** That object's namespace. Defaults to this one's. */
      namespace?: string;
    };
    /** OAuth scopes. Left out, all Cloud APIs. The service adds `pubsub`. */
    scope?: string[];
  };
  /** Shielded VM options. */
  shieldedInstanceConfig?: {
    /** Boots only signed software. */
    enableSecureBoot?: boolean;
  };
}

/** The `status` output of a `TPUVirtualMachine`. */
export interface TPUVirtualMachineStatus {
  /** The `Ready` condition. */
  conditions?: {
    /** Always `Ready`. */
    type: string;
    /** `True`, `False` or `Unknown`. */
    status: string;
    /** `UpToDate`, `Updating` or `UpdateFailed`, or the state of a node that cannot be used, such as `Stopped`. */
    reason?: string;
    /** The reason, for people. */
    message?: string;
    /** When `status` last changed. */
    lastTransitionTime?: string;
  }[];
  /** The generation of the object that this status is about. */
  observedGeneration?: number;
  /** The node's full name: `projects/P/locations/Z/nodes/N`. */
  externalRef?: string;
  /** The node as last seen. */
  observedState?: {
    /** Such as `READY`, `STOPPED` or `PREEMPTED`. */
    state?: string;
    /** Such as `HEALTHY`. A good node may have none. */
    health?: string;
    /** Why it is unhealthy. */
    healthDescription?: string;
    /** Whether it is part of a Multislice group. */
    multisliceNode?: boolean;
    /** The queued resource that asked for it. */
    queuedResource?: string;
    /** One for each worker. */
    networkEndpoints?: {
      /** Access from outside. */
      accessConfig?: {
        /** The worker's external address. */
        externalIP?: string;
      };
    }[];
    /** Faults that the node has had. */
    symptoms?: {
      /** When it occurred. */
      createTime?: string;
      /** Such as `OUT_OF_MEMORY`. */
      symptomType?: string;
      /** What happened. */
      details?: string;
      /** The worker that had it. */
      workerID?: string;
    }[];
  };
}

/** @internal */
export const resourceClass = {
  className: "TPUVirtualMachine",
  secrets: [
    ["gcp", "credentials"],
    ["gcp", "accessToken"],
  ],
};
