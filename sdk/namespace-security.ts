import * as pulumi from "@pulumi/pulumi";
import {
  type Allocation,
  type ContainerSecurityContext,
  containerSecurityContext,
  pinnedValues,
  type PodSecurityContext,
  podSecurityContext,
} from "../provider/resources/namespace-security/sdk";
import { isPlainObject } from "../provider/common/json";
import type { Reference } from "./declarations";
import { waitForPinnedSiblings } from "./pins-first";
import { FleetResource } from "./resource";
import {
  type NamespaceSecurityArgs,
  type NamespaceSecuritySpec,
  type NamespaceSecurityStatus,
  resourceClass,
} from "./types/namespace-security";

export {
  defaultMcsAllocation,
  type HeldBlock,
  Repair,
  type RepairFinding,
  type RepairOptions,
  type RepairReport,
} from "../provider/resources/namespace-security/sdk";
export type {
  NamespaceSecurityArgs,
  NamespaceSecuritySpec,
  NamespaceSecuritySpecArgs,
  NamespaceSecurityStatus,
} from "./types/namespace-security";

/**
 * A tenant's namespace with a UID block, groups and an SELinux label of its own, as OpenShift allocates them, and with
 * admission policies that hold its pods to them. Deleting the resource deletes the namespace, unless
 * `spec.createNamespace` is false.
 *
 * With `wait: false` on OpenShift, the outputs below are `undefined` until a refresh has seen the annotations.
 *
 * @example
 * const tenant = new fleet.NamespaceSecurity("research", { cluster: { installCrds: true } });
 * export const { uidRange, podSecurityContext } = tenant;
 */
export class NamespaceSecurity extends FleetResource<NamespaceSecuritySpec, NamespaceSecurityStatus> {
  /** The namespace's user IDs, as `start/size`. */
  readonly uidRange: pulumi.Output<string>;
  /** Its group IDs, as blocks joined by commas. */
  readonly supplementalGroups: pulumi.Output<string>;
  /** Its SELinux level, such as `s0:c26,c15`. */
  readonly mcs: pulumi.Output<string>;
  /** For a pod's `securityContext`. Together with `containerSecurityContext` it gets the pod admitted. */
  readonly podSecurityContext: pulumi.Output<PodSecurityContext>;
  /** For the `securityContext` of each container. */
  readonly containerSecurityContext: pulumi.Output<ContainerSecurityContext>;

  constructor(name: string, args?: NamespaceSecurityArgs, options?: pulumi.CustomResourceOptions) {
    const turn = waitForPinnedSiblings({ ...args }, { ...options });
    // Waiting inside an input records no dependency, so either namespace can still be targeted alone.
    const waiting = { ...args, deleteVolumes: turn.ready.then(() => args?.deleteVolumes) };
    super(resourceClass, name, waiting, options, findQueueReference(args));
    turn.register(this);
    // A rendered namespace has no status, and has what is pinned.
    const values = pulumi
      .all([this.spec, this.status])
      .apply(([spec, status]) => ({ ...pinnedValues(spec), ...status }) as Allocation);
    this.uidRange = values.uidRange;
    this.supplementalGroups = values.apply(({ supplementalGroups, uidRange }) => supplementalGroups ?? uidRange);
    this.mcs = values.mcs;
    this.podSecurityContext = values.apply((allocation) => podSecurityContext(allocation) as PodSecurityContext);
    this.containerSecurityContext = this.metadata.apply(containerSecurityContext);
  }
}

/** A namespace goes before its queue, also one that it names by a plain string. */
function findQueueReference(args: NamespaceSecurityArgs | undefined): Reference | undefined {
  const queues = isPlainObject(args?.spec) ? args.spec.queues : undefined;
  const isPlainName = isPlainObject(queues) && typeof queues.default === "string";
  return isPlainName ? { className: "Queue", path: ["spec", "queues", "default"] } : undefined;
}
