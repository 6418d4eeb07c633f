import { z } from "zod";
import { NAMESPACE } from "../../clients/kubernetes/objects";
import { sameJson } from "../../common/json";
import { commonFields, metadataField } from "../../framework/schema/arguments";
import type { CrdSource } from "../../framework/schema/crd";
import { field } from "../../framework/schema/fields";
import { namespaceName, objectName } from "../../framework/schema/formats";
import { type Allocation, FORMAT_HINTS, type AllocationPart, isSameValue, isWellFormed } from "./ids/allocation";
import { asIssued, formatMcsRange, parseMcsRange } from "./ids/mcs";
import { IS_NO_MCS_RANGE, OPENSHIFT_DEFAULTS, IS_NO_UID_RANGE } from "./ids/settings";
import { HIGHEST_POD_ID, parseUidRange } from "./ids/uids";
import { RANGE_ALLOCATION } from "./kinds";

export const CLASS_NAME = "NamespaceSecurity";

function canonicalMcsRange(text: string): string | undefined {
  const range = /\s|,\//.test(text) ? undefined : parseMcsRange(text);
  return range && formatMcsRange(asIssued(range));
}

const allocator = z.strictObject({
  uidRange: field(
    z
      .string()
      .refine((text) => parseUidRange(text) !== undefined, { error: `which ${IS_NO_UID_RANGE}` })
      .default(OPENSHIFT_DEFAULTS.uidRange),
    "The IDs to hand out, as `first-last/blockSize`. Only `last` can change later, and only upwards.",
  ),
  mcsRange: field(
    z
      .string()
      .refine((text) => canonicalMcsRange(text) !== undefined, { error: `which ${IS_NO_MCS_RANGE}` })
      .default(OPENSHIFT_DEFAULTS.mcsRange),
    "The SELinux labels to hand out, as `prefix/k` or `prefix/k,n`: k categories out of n.",
    { same: (before, after) => canonicalMcsRange(before) === canonicalMcsRange(after) },
  ),
  mcsLabelsPerProject: field(
    z.int().min(1).default(OPENSHIFT_DEFAULTS.mcsLabelsPerProject),
    "How many labels each block takes up. A namespace gets the first of them.",
  ),
});

function pinField(part: AllocationPart, description: string): z.ZodOptional<z.ZodString> {
  const text = z.string().refine((value) => isWellFormed(part, value), { error: FORMAT_HINTS[part] });
  return field(text.optional(), `${description} It cannot differ from the value that the namespace has.`, {
    same: (before, after) => isSameValue(part, before, after),
  });
}

const AS_SET = {
  same: (before: (string | number)[], after: (string | number)[]): boolean =>
    sameJson([...new Set(before)].sort(), [...new Set(after)].sort()),
};

const subjectName = z.string().min(1);

const roleName = z.string().regex(/^(?!\.{1,2}$)[^/%]+$/, {
  error: 'which is not the name of a ClusterRole. Give the name alone, as in "edit".',
});

const members = z.strictObject({
  groups: field(z.array(subjectName).optional(), "Groups, as the cluster's authentication names them.", AS_SET),
  users: field(z.array(subjectName).optional(), "Users, as the cluster's authentication names them.", AS_SET),
  role: field(roleName.default("edit"), "The ClusterRole that they hold in the namespace."),
});

/** A pod names its queue in a label. */
const queueName = objectName.refine((text) => text.length <= 63, {
  error: "which no pod can name, since a label holds at most 63 characters. Use a shorter name.",
});

const queues = z.strictObject({
  default: field(queueName, "The queue of a workload that names none."),
  allowed: field(z.array(queueName).optional(), "The other queues that a workload may name.", AS_SET),
});

const cidr = z.union([z.cidrv4(), z.cidrv6()], { error: 'which is no address range. Write it as in "192.0.2.0/24".' });

const ISOLATION_FORMS = "but it must be true, false or { allowFrom: [namespaces], allowCidrs: [address ranges] }.";

const networkPeers = z.strictObject(
  {
    allowFrom: field(z.array(namespaceName).optional(), "The tenants' namespaces whose pods still get in.", AS_SET),
    allowCidrs: field(
      z.array(cidr).optional(),
      "Addresses that get in too, such as those of a load balancer or of an ingress on the host's network.",
      AS_SET,
    ),
  },
  { error: ISOLATION_FORMS },
);

const spec = z.strictObject({
  allocator: field(allocator.prefault({}), "What the cluster allocates by. All of its namespaces must agree."),
  uidRange: pinField(
    "uidRange",
    "Pins the UID block, as `start/size` or `start-end`. Left out, it is the lowest that no namespace has had.",
  ),
  supplementalGroups: pinField(
    "supplementalGroups",
    "Pins the group blocks, joined by commas. Left out, they are the UID block.",
  ),
  mcs: pinField("mcs", "Pins the SELinux level, such as `s0:c26,c15`. Left out, it follows from the UID block."),
  createNamespace: field(
    z.boolean().default(true),
    "`false` secures a namespace that something else owns: it keeps the values on it, adds those that are missing and never deletes it.",
  ),
  enforce: field(
    z.enum(["deny", "warn", "off"]).optional(),
    "What happens to a pod with other IDs or another label, and to an edit of the annotations. Defaults to `deny`.",
  ),
  podSecurity: field(
    z.enum(["restricted", "baseline", "privileged"]).optional(),
    "The Pod Security level, which only warns where `enforce` is `warn`. Defaults to `restricted`, or to none where `enforce` is `off`.",
  ),
  exemptServiceAccounts: field(
    z.array(objectName).optional(),
    'Service accounts of this namespace whose pods may use any ID and label. To use the host as well, they need `podSecurity: "privileged"`.',
    AS_SET,
  ),
  injectDefaults: field(
    z.boolean().optional(),
    "Fills in what a pod leaves out: its IDs, its label, what `restricted` needs, and its queue. Defaults to true where `enforce` is `deny`, unless the namespace is rendered.",
    { keepEmpty: true },
  ),
  queues: field(
    queues.optional(),
    "The KAI queues that the namespace's workloads may use. Left out, they may use any.",
  ),
  members: field(members.optional(), "Who works in the namespace. They may also read its queues."),
  isolateNetwork: field(
    z.union([z.boolean(), networkPeers], { error: ISOLATION_FORMS }).optional(),
    "Keeps out the pods of other tenants with a NetworkPolicy, but for the namespaces in `allowFrom`.",
    { keepEmpty: true },
  ),
  sharedGroups: field(
    z.array(z.int().min(1).max(HIGHEST_POD_ID)).optional(),
    "Group IDs that pods may use besides the namespace's own, and that other tenants may hold too, as for an NFS export.",
    AS_SET,
  ),
});

export const statusSchema = z.strictObject({
  uidRange: field(z.string().optional(), "The namespace's UID block."),
  supplementalGroups: field(z.string().optional(), "The namespace's group blocks, joined by commas."),
  mcs: field(z.string().optional(), "The namespace's SELinux level."),
});

const name = field(
  namespaceName,
  "The namespace. Defaults to the resource's own name, with no suffix. A change is refused unless `spec.createNamespace` is false or `onDelete` is `release`.",
  {
    onChange: "replace",
  },
);

export const schema = z.strictObject({
  metadata: metadataField(NAMESPACE, { name }),
  spec: field(spec.prefault({}), "Which IDs the namespace gets, and how they are enforced."),
  deleteVolumes: field(
    z.boolean().optional(),
    "Lets a delete go on although the namespace holds PersistentVolumeClaims, which go with it.",
    { onChange: "state" },
  ),
  ...commonFields,
});

export type Args = z.output<typeof schema>;
export type Spec = Args["spec"];

export interface PrivateState {
  /** The values that this resource keeps on the namespace. */
  allocation: Allocation;
  /** The revision of the policies that it was last deployed with. Release 0.1 recorded none. */
  policyRevision: number;
  /** The values that other managers had given to labels that this resource sets. */
  overwrittenLabels: Record<string, string>;
  /** Bindings for members, or a NetworkPolicy, may exist. */
  hasAccessObjects: boolean;
}

export interface NamespaceSecurityTypes {
  args: Args;
  status: Partial<Allocation>;
  privateState: PrivateState;
}

export const crd: CrdSource = {
  kind: RANGE_ALLOCATION,
  description: "Records which UID blocks are given to namespaces.",
  fields: {
    range: field(z.string().optional(), "The UID range, as `first-last/blockSize`."),
    data: field(z.string().optional(), "A big-endian bitmap in base64. Bit i is set when block i is taken."),
  },
  columns: [{ name: "Range", type: "string", jsonPath: ".range" }],
};
