// Generated from the schema by `npm run generate`. Do not edit.
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterArgs } from "./cluster";

/** The arguments of a `Queue`. */
export interface QueueArgs {
  /** Optional, so that a manifest can be pasted in. */
  apiVersion?: pulumi.Input<"scheduling.run.ai/v2">;
  /** Optional, so that a manifest can be pasted in. */
  kind?: pulumi.Input<"Queue">;
  /** The object's name, labels and annotations. */
  metadata?: pulumi.Input<{
    /** The object's name. Defaults to the resource's own, with no suffix. Changing it replaces the resource. */
    name?: pulumi.Input<string | undefined>;
    /** Labels of the object. Those that others add are kept. */
    labels?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
    /** Annotations of the object. Those that others add are kept. */
    annotations?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
  }>;
  /** The queue's place in the hierarchy and its claim on the cluster. */
  spec?: pulumi.Input<QueueSpecArgs>;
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

/** The queue's place in the hierarchy and its claim on the cluster. */
export interface QueueSpecArgs {
  /** A name for logs and metrics. Nothing refers to a queue by it. */
  displayName?: pulumi.Input<string | undefined>;
  /** The parent's `metadata.name`. Left out, the queue is at the top level. */
  parentQueue?: pulumi.Input<string | undefined>;
  /** Among siblings, a higher priority gets spare resources first. The scheduler reads an absent one as 100. */
  priority?: pulumi.Input<number | undefined>;
  /**
   * Quotas, limits and weights. All nine values are always written, since the scheduler reads an absent limit
   * as 0.
   */
  resources?: pulumi.Input<{
    /** The queue's claim on GPUs. */
    gpu?: pulumi.Input<{
      /**
       * What the queue is guaranteed, in GPUs, which may be a fraction. -1 or `"unlimited"` guarantees all that
       * it asks for. Default: `0`.
       */
      quota?: pulumi.Input<number | string | undefined>;
      /**
       * The most that the queue may hold, quota included, in the same units. -1 or `"unlimited"` is no limit.
       * Default: `-1`.
       */
      limit?: pulumi.Input<number | string | undefined>;
      /** The queue's part of what is left after all quotas, relative to its siblings. Default: `1`. */
      overQuotaWeight?: pulumi.Input<number | undefined>;
    }>;
    /** The queue's claim on CPU. */
    cpu?: pulumi.Input<{
      /**
       * What the queue is guaranteed, in millicores, or text such as `"500m"` or `"8 cores"`. -1 or `"unlimited"`
       * guarantees all that it asks for. Beside a GPU quota, it defaults to the limit. Default: `0`.
       */
      quota?: pulumi.Input<number | string | undefined>;
      /**
       * The most that the queue may hold, quota included, in the same units. -1 or `"unlimited"` is no limit.
       * Default: `-1`.
       */
      limit?: pulumi.Input<number | string | undefined>;
      /** The queue's part of what is left after all quotas, relative to its siblings. Default: `1`. */
      overQuotaWeight?: pulumi.Input<number | undefined>;
    }>;
    /** The queue's claim on memory. */
    memory?: pulumi.Input<{
      /**
       * What the queue is guaranteed, in megabytes (10^6 bytes), or text such as `"64Gi"`. -1 or `"unlimited"`
       * guarantees all that it asks for. Beside a GPU quota, it defaults to the limit. Default: `0`.
       */
      quota?: pulumi.Input<number | string | undefined>;
      /**
       * The most that the queue may hold, quota included, in the same units. -1 or `"unlimited"` is no limit.
       * Default: `-1`.
       */
      limit?: pulumi.Input<number | string | undefined>;
      /** The queue's part of what is left after all quotas, relative to its siblings. Default: `1`. */
      overQuotaWeight?: pulumi.Input<number | undefined>;
    }>;
  }>;
  /**
   * How long a job runs before one of the same queue may preempt it, such as `"10m"`. Left out, it is
   * inherited.
   */
  preemptMinRuntime?: pulumi.Input<string | undefined>;
  /** How long a job runs before another queue may reclaim its resources. Left out, it is inherited. */
  reclaimMinRuntime?: pulumi.Input<string | undefined>;
}

/** The `spec` output of a `Queue`. */
export interface QueueSpec {
  /** A name for logs and metrics. Nothing refers to a queue by it. */
  displayName?: string;
  /** The parent's `metadata.name`. Left out, the queue is at the top level. */
  parentQueue?: string;
  /** Among siblings, a higher priority gets spare resources first. The scheduler reads an absent one as 100. */
  priority?: number;
  /**
   * Quotas, limits and weights. All nine values are always written, since the scheduler reads an absent limit
   * as 0.
   */
  resources: {
    /** The queue's claim on GPUs. */
    gpu: {
      /**
       * What the queue is guaranteed, in GPUs, which may be a fraction. -1 or `"unlimited"` guarantees all that
       * it asks for.
       */
      quota: number;
      /** The most that the queue may hold, quota included, in the same units. -1 or `"unlimited"` is no limit. */
      limit: number;
      /** The queue's part of what is left after all quotas, relative to its siblings. */
      overQuotaWeight: number;
    };
    /** The queue's claim on CPU. */
    cpu: {
      /**
       * What the queue is guaranteed, in millicores, or text such as `"500m"` or `"8 cores"`. -1 or `"unlimited"`
       * guarantees all that it asks for. Beside a GPU quota, it defaults to the limit.
       */
      quota: number;
      /** The most that the queue may hold, quota included, in the same units. -1 or `"unlimited"` is no limit. */
      limit: number;
      /** The queue's part of what is left after all quotas, relative to its siblings. */
      overQuotaWeight: number;
    };
    /** The queue's claim on memory. */
    memory: {
      /**
       * What the queue is guaranteed, in megabytes (10^6 bytes), or text such as `"64Gi"`. -1 or `"unlimited"`
       * guarantees all that it asks for. Beside a GPU quota, it defaults to the limit.
       */
      quota: number;
      /** The most that the queue may hold, quota included, in the same units. -1 or `"unlimited"` is no limit. */
      limit: number;
      /** The queue's part of what is left after all quotas, relative to its siblings. */
      overQuotaWeight: number;
    };
  };
  /**
   * How long a job runs before one of the same queue may preempt it, such as `"10m"`. Left out, it is
   * inherited.
   */
  preemptMinRuntime?: string;
  /** How long a job runs before another queue may reclaim its resources. Left out, it is inherited. */
  reclaimMinRuntime?: string;
}

/** The `status` output of a `Queue`. */
export interface QueueStatus {
  /** The names of the direct children. */
  childQueues?: string[];
  /** The `Orphan` and `OverQuota` conditions. */
  conditions?: {
    /** `Orphan`: the parent is missing. `OverQuota`: more is allocated than the quota. */
    type: string;
    /** `True`, `False` or `Unknown`. */
    status: string;
    /** The cause, in one word. */
    reason?: string;
    /** The cause, for people. */
    message?: string;
    /** When the condition was last checked. */
    lastProbeTime?: string;
    /** When `status` last changed. */
    lastTransitionTime?: string;
  }[];
  /** What the work of the queue and its descendants holds, as Kubernetes quantities. */
  allocated?: Record<string, number | string>;
  /** The part of `allocated` that cannot be preempted. */
  allocatedNonPreemptible?: Record<string, number | string>;
  /** What running and pending work asks for, descendants included. */
  requested?: Record<string, number | string>;
}

/** @internal */
export const resourceClass = { className: "Queue", secrets: [] };
