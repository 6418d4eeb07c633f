import { z } from "zod";
import { NAMESPACE } from "../../clients/kubernetes/objects";
import { commonFields, metadataField } from "../../framework/schema/arguments";
import type { CrdSource } from "../../framework/schema/crd";
import { field } from "../../framework/schema/fields";
import { namespaceName, objectName } from "../../framework/schema/formats";
import { type Allocation, FORMAT_HINTS, type AllocationPart, isSameValue, isWellFormed } from "./ids/allocation";
import { asIssued, formatMcsRange, parseMcsRange } from "./ids/mcs";
import { IS_NO_MCS_RANGE, OPENSHIFT_DEFAULTS, IS_NO_UID_RANGE } from "./ids/settings";
import { parseUidRange } from "./ids/uids";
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
    { same: (before, after) => before.toSorted().join() === after.toSorted().join() },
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
