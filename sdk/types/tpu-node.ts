// Generated from the schema by `npm run generate`. Do not edit.
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterArgs } from "./cluster";

/** The arguments of a `TPUNode`. */
export interface TPUNodeArgs {
  /** Optional, so that a manifest can be pasted in. */
  apiVersion?: pulumi.Input<"tpu.cnrm.cloud.google.com/v1alpha1">;
  /** Optional, so that a manifest can be pasted in. */
  kind?: pulumi.Input<"TPUNode">;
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
  /** The node. Changing it replaces the resource. */
  spec: pulumi.Input<TPUNodeSpecArgs>;
  /**
   * The Cloud TPU API of direct mode. Left out, a new node gets `v2`, which makes a TPU VM, and a deployed
   * one keeps its own. Google denies new nodes of `v1`. Changing it replaces the resource.
   */
  api?: pulumi.Input<"v1" | "v2" | undefined>;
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

/** The node. */
export interface TPUNodeSpecArgs {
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
  }>;
  /** The zone, such as `us-central1-b`. */
  zone: pulumi.Input<string>;
  /** The node's id in Google Cloud. Defaults to `metadata.name`. */
  resourceID?: pulumi.Input<string | undefined>;
  /** The hardware, such as `v3-8`. */
  acceleratorType: pulumi.Input<string>;
  /** Such as `2.13.0`. A change replaces a node of API v2, and reimages one of v1. Both need `allowWipe`. */
  tensorflowVersion: pulumi.Input<string>;
  /** At most 512 characters. With API v2 it changes in place. */
  description?: pulumi.Input<string | undefined>;
  /** The VPC network to peer with: a name, a path or a URL. Defaults to `default`. */
  network?: pulumi.Input<string | undefined>;
  /**
   * The /29 that the node takes its address from. Left out, the service chooses, and a node keeps the one it
   * has. A wider range has to be the one that the node shows.
   */
  cidrBlock?: pulumi.Input<string | undefined>;
  /**
   * Peers through Service Networking, as a Shared VPC needs. The peering must exist, and `cidrBlock` must be
   * left out.
   */
  useServiceNetworking?: pulumi.Input<boolean | undefined>;
  /** Left out, the node is on demand. */
  schedulingConfig?: pulumi.Input<{
    /** Cheaper, but Google may end it at any time, and does within 24 hours. Default: `false`. */
    preemptible?: pulumi.Input<boolean | undefined>;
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

/** The `spec` output of a `TPUNode`. */
export interface TPUNodeSpec {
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
  };
  /** The zone, such as `us-central1-b`. */
  zone: string;
  /** The node's id in Google Cloud. Defaults to `metadata.name`. */
  resourceID?: string;
  /** The hardware, such as `v3-8`. */
  acceleratorType: string;
  /** Such as `2.13.0`. A change replaces a node of API v2, and reimages one of v1. Both need `allowWipe`. */
  tensorflowVersion: string;
  /** At most 512 characters. With API v2 it changes in place. */
  description?: string;
  /** The VPC network to peer with: a name, a path or a URL. Defaults to `default`. */
  network?: string;
  /**
   * The /29 that the node takes its address from. Left out, the service chooses, and a node keeps the one it
   * has. A wider range has to be the one that the node shows.
   */
  cidrBlock?: string;
  /**
   * Peers through Service Networking, as a Shared VPC needs. The peering must exist, and `cidrBlock` must be
   * left out.
   */
  useServiceNetworking?: boolean;
  /** Left out, the node is on demand. */
  schedulingConfig?: {
    /** Cheaper, but Google may end it at any time, and does within 24 hours. */
    preemptible: boolean;
  };
}

/** The `status` output of a `TPUNode`. */
export interface TPUNodeStatus {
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
  /** Where the workers take work. Clients start with the first. */
  networkEndpoints?: {
    /** The worker's address. */
    ipAddress?: string;
    /** Its port. */
    port?: number;
  }[];
  /** The account that the node runs as, which needs access to your data. */
  serviceAccount?: string;
}

/** @internal */
export const resourceClass = {
  className: "TPUNode",
  secrets: [
    ["gcp", "credentials"],
    ["gcp", "accessToken"],
  ],
};
