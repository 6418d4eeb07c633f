// Generated from the schema by `npm run generate`. Do not edit.
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterArgs } from "./cluster";

/** The arguments of a `NamespaceSecurity`. */
export interface NamespaceSecurityArgs {
  /** Optional, so that a manifest can be pasted in. */
  apiVersion?: pulumi.Input<"v1">;
  /** Optional, so that a manifest can be pasted in. */
  kind?: pulumi.Input<"Namespace">;
  /** The object's name, labels and annotations. */
  metadata?: pulumi.Input<{
    /**
     * The namespace. Defaults to the resource's own name, with no suffix. A change is refused unless
     * `spec.createNamespace` is false or `onDelete` is `release`. Changing it replaces the resource.
     */
    name?: pulumi.Input<string | undefined>;
    /** Labels of the object. Those that others add are kept. */
    labels?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
    /** Annotations of the object. Those that others add are kept. */
    annotations?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
  }>;
  /** Which IDs the namespace gets, and how they are enforced. */
  spec?: pulumi.Input<NamespaceSecuritySpecArgs>;
  /** Lets a delete go on although the namespace holds PersistentVolumeClaims, which go with it. */
  deleteVolumes?: pulumi.Input<boolean | undefined>;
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

/** Which IDs the namespace gets, and how they are enforced. */
export interface NamespaceSecuritySpecArgs {
  /** What the cluster allocates by. All of its namespaces must agree. */
  allocator?: pulumi.Input<{
    /**
     * The IDs to hand out, as `first-last/blockSize`. Only `last` can change later, and only upwards. Default:
     * `"1000000000-1999999999/10000"`.
     */
    uidRange?: pulumi.Input<string | undefined>;
    /** The SELinux labels to hand out, as `prefix/k` or `prefix/k,n`: k categories out of n. Default: `"s0:/2"`. */
    mcsRange?: pulumi.Input<string | undefined>;
    /** How many labels each block takes up. A namespace gets the first of them. Default: `5`. */
    mcsLabelsPerProject?: pulumi.Input<number | undefined>;
  }>;
  /**
   * Pins the UID block, as `start/size` or `start-end`. Left out, it is the lowest that no namespace has had.
   * It cannot differ from the value that the namespace has.
   */
  uidRange?: pulumi.Input<string | undefined>;
  /**
   * Pins the group blocks, joined by commas. Left out, they are the UID block. It cannot differ from the
   * value that the namespace has.
   */
  supplementalGroups?: pulumi.Input<string | undefined>;
  /**
   * Pins the SELinux level, such as `s0:c26,c15`. Left out, it follows from the UID block. It cannot differ
   * from the value that the namespace has.
   */
  mcs?: pulumi.Input<string | undefined>;
  /**
   * `false` secures a namespace that something else owns: it keeps the values on it, adds those that are
   * missing and never deletes it. Default: `true`.
   */
  createNamespace?: pulumi.Input<boolean | undefined>;
  /**
   * What happens to a pod with other IDs or another label, and to an edit of the annotations. Defaults to
   * `deny`.
   */
  enforce?: pulumi.Input<"deny" | "warn" | "off" | undefined>;
  /**
   * The Pod Security level, which only warns where `enforce` is `warn`. Defaults to `restricted`, or to none
   * where `enforce` is `off`.
   */
  podSecurity?: pulumi.Input<"restricted" | "baseline" | "privileged" | undefined>;
  /**
   * Service accounts of this namespace whose pods may use any ID and label. To use the host as well, they
   * need `podSecurity: "privileged"`.
   */
  exemptServiceAccounts?: pulumi.Input<pulumi.Input<string>[] | undefined>;
  /**
   * Fills in what a pod leaves out: its IDs, its label, what `restricted` needs, and its queue. Defaults to
   * true where `enforce` is `deny`, unless the namespace is rendered.
   */
  injectDefaults?: pulumi.Input<boolean | undefined>;
  /** The KAI queues that the namespace's workloads may use. Left out, they may use any. */
  queues?: pulumi.Input<{
    /** The queue of a workload that names none. */
    default: pulumi.Input<string>;
    /** The other queues that a workload may name. */
    allowed?: pulumi.Input<pulumi.Input<string>[] | undefined>;
  }>;
  /** Who works in the namespace. They may also read its queues. */
  members?: pulumi.Input<{
    /** Groups, as the cluster's authentication names them. */
    groups?: pulumi.Input<pulumi.Input<string>[] | undefined>;
    /** Users, as the cluster's authentication names them. */
    users?: pulumi.Input<pulumi.Input<string>[] | undefined>;
    /** The ClusterRole that they hold in the namespace. Default: `"edit"`. */
    role?: pulumi.Input<string | undefined>;
  }>;
  /** Keeps out the pods of other tenants with a NetworkPolicy, but for the namespaces in `allowFrom`. */
  isolateNetwork?: pulumi.Input<
    | boolean
    | {
        /** The tenants' namespaces whose pods still get in. */
        allowFrom?: pulumi.Input<pulumi.Input<string>[] | undefined>;
        /** Addresses that get in too, such as those of a load balancer or of an ingress on the host's network. */
        allowCidrs?: pulumi.Input<pulumi.Input<string>[] | undefined>;
      }
    | undefined
  >;
  /**
   * Group IDs that pods may use besides the namespace's own, and that other tenants may hold too, as for an
   * NFS export.
   */
  sharedGroups?: pulumi.Input<pulumi.Input<number>[] | undefined>;
}

/** The `spec` output of a `NamespaceSecurity`. */
export interface NamespaceSecuritySpec {
  /** What the cluster allocates by. All of its namespaces must agree. */
  allocator: {
    /** The IDs to hand out, as `first-last/blockSize`. Only `last` can change later, and only upwards. */
    uidRange: string;
    /** The SELinux labels to hand out, as `prefix/k` or `prefix/k,n`: k categories out of n. */
    mcsRange: string;
    /** How many labels each block takes up. A namespace gets the first of them. */
    mcsLabelsPerProject: number;
  };
  /**
   * Pins the UID block, as `start/size` or `start-end`. Left out, it is the lowest that no namespace has had.
   * It cannot differ from the value that the namespace has.
   */
  uidRange?: string;
  /**
   * Pins the group blocks, joined by commas. Left out, they are the UID block. It cannot differ from the
   * value that the namespace has.
   */
  supplementalGroups?: string;
  /**
   * Pins the SELinux level, such as `s0:c26,c15`. Left out, it follows from the UID block. It cannot differ
   * from the value that the namespace has.
   */
  mcs?: string;
  /**
   * `false` secures a namespace that something else owns: it keeps the values on it, adds those that are
   * missing and never deletes it.
   */
  createNamespace: boolean;
  /**
   * What happens to a pod with other IDs or another label, and to an edit of the annotations. Defaults to
   * `deny`.
   */
  enforce?: "deny" | "warn" | "off";
  /**
   * The Pod Security level, which only warns where `enforce` is `warn`. Defaults to `restricted`, or to none
   * where `enforce` is `off`.
   */
  podSecurity?: "restricted" | "baseline" | "privileged";
  /**
   * Service accounts of this namespace whose pods may use any ID and label. To use the host as well, they
   * need `podSecurity: "privileged"`.
   */
  exemptServiceAccounts?: string[];
  /**
   * Fills in what a pod leaves out: its IDs, its label, what `restricted` needs, and its queue. Defaults to
   * true where `enforce` is `deny`, unless the namespace is rendered.
   */
  injectDefaults?: boolean;
  /** The KAI queues that the namespace's workloads may use. Left out, they may use any. */
  queues?: {
    /** The queue of a workload that names none. */
    default: string;
    /** The other queues that a workload may name. */
    allowed?: string[];
  };
  /** Who works in the namespace. They may also read its queues. */
  members?: {
    /** Groups, as the cluster's authentication names them. */
    groups?: string[];
    /** Users, as the cluster's authentication names them. */
    users?: string[];
    /** The ClusterRole that they hold in the namespace. */
    role: string;
  };
  /** Keeps out the pods of other tenants with a NetworkPolicy, but for the namespaces in `allowFrom`. */
  isolateNetwork?:
    | boolean
    | {
        /** The tenants' namespaces whose pods still get in. */
        allowFrom?: string[];
        /** Addresses that get in too, such as those of a load balancer or of an ingress on the host's network. */
        allowCidrs?: string[];
      };
  /**
   * Group IDs that pods may use besides the namespace's own, and that other tenants may hold too, as for an
   * NFS export.
   */
  sharedGroups?: number[];
}

/** The `status` output of a `NamespaceSecurity`. */
export interface NamespaceSecurityStatus {
  /** The namespace's UID block. */
  uidRange?: string;
  /** The namespace's group blocks, joined by commas. */
  supplementalGroups?: string;
  /** The namespace's SELinux level. */
  mcs?: string;
}

/** @internal */
export const resourceClass = { className: "NamespaceSecurity", secrets: [] };
