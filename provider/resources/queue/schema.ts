import { z } from "zod";
import { QUEUE } from "../../clients/kubernetes/kai";
import type { LiveObject } from "../../clients/kubernetes/objects";
import { commonFields, metadataField } from "../../framework/schema/arguments";
import type { CrdSource } from "../../framework/schema/crd";
import { field } from "../../framework/schema/fields";
import { duration, objectName, sameDuration } from "../../framework/schema/formats";
import { DEFAULT_ALLOWANCE, formatAmount, readAmount, type ResourceName } from "./amounts";

const UNITS: Record<ResourceName, string> = {
  gpu: "GPUs, which may be a fraction",
  cpu: 'millicores, or text such as `"500m"` or `"8 cores"`',
  memory: 'megabytes (10^6 bytes), or text such as `"64Gi"`',
};

function amount(resource: ResourceName): z.ZodType<number, number | string> {
  return z
    .union([z.number(), z.string()], { error: 'but it must be a finite number, text with a unit, or "unlimited".' })
    .transform((value, context) => {
      const result = readAmount(resource, value);
      if (typeof result === "number") return result;
      context.issues.push({ code: "custom", input: value, message: result.problem });
      return z.NEVER;
    })
    .pipe(z.number());
}

const weight = z.number().refine((value) => value >= 0, {
  error: "which is negative. Use 0 to keep the queue to its quota, or a weight above 0.",
});

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- the schema is the type
function allowance(resource: ResourceName, description: string) {
  const inUnits = { show: (value: number): string => formatAmount(resource, value) };
  const fields = z.strictObject({
    quota: field(
      amount(resource).default(DEFAULT_ALLOWANCE.quota),
      `What the queue is guaranteed, in ${UNITS[resource]}. -1 or \`"unlimited"\` guarantees all that it asks for.` +
        (resource === "gpu" ? "" : " Beside a GPU quota, it defaults to the limit."),
      inUnits,
    ),
    limit: field(
      amount(resource).default(DEFAULT_ALLOWANCE.limit),
      'The most that the queue may hold, quota included, in the same units. -1 or `"unlimited"` is no limit.',
      inUnits,
    ),
    overQuotaWeight: field(
      weight.default(DEFAULT_ALLOWANCE.overQuotaWeight),
      "The queue's part of what is left after all quotas, relative to its siblings.",
    ),
  });
  return field(fields.prefault({}), description);
}

const resources = z.strictObject({
  gpu: allowance("gpu", "The queue's claim on GPUs."),
  cpu: allowance("cpu", "The queue's claim on CPU."),
  memory: allowance("memory", "The queue's claim on memory."),
});

const spec = z.strictObject({
  displayName: field(z.string().optional(), "A name for logs and metrics. Nothing refers to a queue by it.", {
    placeholder: true,
  }),
  parentQueue: field(objectName.optional(), "The parent's `metadata.name`. Left out, the queue is at the top level."),
  priority: field(
    z.int().optional(),
    "Among siblings, a higher priority gets spare resources first. The scheduler reads an absent one as 100.",
  ),
  resources: field(
    resources.prefault({}),
    "Quotas, limits and weights. All nine values are always written, since the scheduler reads an absent limit as 0.",
  ),
  preemptMinRuntime: field(
    duration.optional(),
    'How long a job runs before one of the same queue may preempt it, such as `"10m"`. Left out, it is inherited.',
    { same: sameDuration },
  ),
  reclaimMinRuntime: field(
    duration.optional(),
    "How long a job runs before another queue may reclaim its resources. Left out, it is inherited.",
    { same: sameDuration },
  ),
});

const quantities = z.record(z.string(), z.union([z.int(), z.string()])).optional();

const condition = z.strictObject({
  type: field(z.string(), "`Orphan`: the parent is missing. `OverQuota`: more is allocated than the quota."),
  status: field(z.string(), "`True`, `False` or `Unknown`."),
  reason: field(z.string().optional(), "The cause, in one word."),
  message: field(z.string().optional(), "The cause, for people."),
  lastProbeTime: field(z.string().optional(), "When the condition was last checked."),
  lastTransitionTime: field(z.string().optional(), "When `status` last changed."),
});

export const statusSchema = z.strictObject({
  childQueues: field(z.array(z.string()).optional(), "The names of the direct children."),
  conditions: field(z.array(condition).optional(), "The `Orphan` and `OverQuota` conditions."),
  allocated: field(quantities, "What the work of the queue and its descendants holds, as Kubernetes quantities."),
  allocatedNonPreemptible: field(quantities, "The part of `allocated` that cannot be preempted."),
  requested: field(quantities, "What running and pending work asks for, descendants included."),
});

export const schema = z.strictObject({
  metadata: metadataField(QUEUE),
  spec: field(spec.prefault({}), "The queue's place in the hierarchy and its claim on the cluster."),
  // No argument of the SDK: under `adopt`, a QueueTree says here which quotas of a parent the program left to it.
  summedQuotas: field(z.record(z.string(), z.boolean()).optional(), "", { onChange: "state" }),
  ...commonFields,
});

export type Args = z.output<typeof schema>;
export type Status = z.output<typeof statusSchema>;

export interface QueueTypes {
  args: Args;
  status: Status;
  /** `formerParent` is one that the queue has left, and whose status may still list it. */
  privateState: { formerParent: string };
}

/** A spec as anyone may have stored it, with any value absent. */
export type StoredSpec = Omit<Args["spec"], "resources"> & {
  resources?: { [R in ResourceName]?: Partial<Args["spec"]["resources"][R]> };
};
export type LiveQueue = LiveObject<StoredSpec, Status>;

export const crd: CrdSource = {
  kind: QUEUE,
  description: "A share of the cluster for a team's workloads, in the KAI Scheduler's hierarchy.",
  fields: { spec, status: statusSchema },
  columns: [
    { name: "Parent", type: "string", jsonPath: ".spec.parentQueue" },
    { name: "Priority", type: "integer", jsonPath: ".spec.priority" },
    { name: "GPU-Quota", type: "number", jsonPath: ".spec.resources.gpu.quota" },
    { name: "GPU-Limit", type: "number", jsonPath: ".spec.resources.gpu.limit" },
    { name: "Children", type: "string", jsonPath: ".status.childQueues" },
    { name: "Display-Name", type: "string", jsonPath: ".spec.displayName", priority: 1 },
  ],
};
