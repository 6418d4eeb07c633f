import { z } from "zod";
import type { Kind, LiveObject, ObjectRef } from "../../../clients/kubernetes/objects";
import { allowPodLoss, commonFields, metadataField } from "../../../framework/schema/arguments";
import type { Path } from "../../../common/json";
import { quote } from "../../../common/text";
import type { CrdSource } from "../../../framework/schema/crd";
import { field } from "../../../framework/schema/fields";
import { namespaceName, objectName } from "../../../framework/schema/formats";
import { parseVersion, sameVersion } from "../../../clients/kubernetes/nodes/versions";
import { conditionSchema } from "../conditions";
import type { Recipe } from "./recipe";

export const MACHINE: Kind = {
  apiVersion: "infrastructure.cluster.x-k8s.io/v1beta1",
  kind: "BaremetalMachine",
  plural: "baremetalmachines",
  namespaced: true,
};

const ownerReference = z.strictObject({
  apiVersion: field(z.string(), "The owner's API version, such as `cluster.x-k8s.io/v1beta1`."),
  kind: field(z.string(), "The owner's kind. Upstream waits for a `Machine`."),
  name: field(objectName, "The owner's name."),
  uid: field(z.string(), "The owner's UID."),
  controller: field(z.boolean().optional(), "Whether the owner manages this object."),
  blockOwnerDeletion: field(
    z.boolean().optional(),
    "Whether a foreground deletion of the owner waits for this object.",
  ),
});

const spec = z.strictObject({
  machineInventoryPoolRef: field(
    z.strictObject({ name: field(objectName, "A MachineInventoryPool in the machine's namespace.") }),
    "The pool that the host comes from. Changing it gives up the host, and needs `allowWipe`.",
    { onChange: "replace" },
  ),
  providerID: field(
    z.string().optional(),
    "`baremetal:///<inventory>`. It is written for you once a host is claimed, so leave it out.",
    { filledIn: true },
  ),
});

const version = z.string().refine((text) => parseVersion(text) !== undefined, {
  error: 'which is not a Kubernetes version. Write all three numbers, as in "v1.34.3".',
});

const image = z.string().refine((text) => text.length <= 1024 && !/\p{Cc}/u.test(text), {
  error: "which is not an image reference. Use one line of at most 1024 characters.",
});

const bootstrap = z.strictObject({
  userData: field(
    z.string().optional(),
    "A cloud-config of at most 256 KiB that joins the host as a worker. Changing more than its token wipes the host.",
    { secret: true },
  ),
  secretName: field(
    objectName.optional(),
    "A Secret in the machine's namespace with such a cloud-config under `value`. It is read when the host is installed.",
  ),
});

const imageCatalog = z.strictObject({
  name: field(objectName.optional(), "Defaults to `elemental-image-catalog`."),
  namespace: field(namespaceName.optional(), "Defaults to `cpaas-system`."),
});

const reference = (description: string): z.ZodOptional<z.ZodObject<{ name: z.ZodString }, z.core.$strict>> =>
  field(z.strictObject({ name: field(z.string(), "Its name.") }).optional(), description);

const address = z.strictObject({
  type: field(z.string(), "`Hostname`, `InternalIP` or `ExternalIP`."),
  address: field(z.string(), "The name or address."),
});

export const statusSchema = z.strictObject({
  phase: field(
    z.enum(["Pending", "Allocated", "Reprovisioning", "Running", "Preparing", "Failed"]).optional(),
    "Where the machine is in its life. `Preparing` means that its host is being cleaned.",
  ),
  ready: field(z.boolean().optional(), "Whether a Node with the machine's provider id is Ready."),
  machineInventoryRef: reference("The host that the machine holds."),
  planSecretRef: reference("That host's plan Secret."),
  lastAppliedBootstrapHash: field(z.string().optional(), "The SHA-256 of the user data in the last reprovision plan."),
  lastAppliedPlanChecksum: field(z.string().optional(), "The SHA-256 of the plan that was last written."),
  failureReason: field(z.string().optional(), "Why the machine has failed, in one word."),
  failureMessage: field(z.string().optional(), "Why the machine has failed, with the agent's output."),
  addresses: field(z.array(address).optional(), "The Node's addresses, or else those that the inventory reports."),
  conditions: field(
    z.array(conditionSchema).optional(),
    "`Ready`, `InventoryAllocated`, `ImageResolved`, `BootstrapReady`, `PlanApplied` and, with volumes, `StorageReady`.",
  ),
});

export const schema = z.strictObject({
  metadata: metadataField(MACHINE, {
    ownerReferences: field(
      z.array(ownerReference).optional(),
      "Controller mode only: the Cluster API Machine that owns this one.",
    ),
  }),
  spec: field(spec, "Where the machine's host comes from."),
  version: field(
    version.optional(),
    "Direct mode: the Kubernetes version, a key of the image catalog. Changing it wipes the host.",
    { same: sameVersion },
  ),
  image: field(image.optional(), "Direct mode: the OS image, in place of `version`. Changing it wipes the host."),
  imageCatalog: field(imageCatalog.optional(), "Direct mode: the ConfigMap that maps each version to an image."),
  bootstrap: field(
    bootstrap.optional(),
    "Direct mode: what the host runs at its first boot. Left out, it joins this cluster with a short-lived token.",
  ),
  allowWipe: field(z.boolean().optional(), "Lets a change reinstall or give up the host, which erases its node data.", {
    onChange: "state",
  }),
  allowPodLoss,
  forgetHost: field(
    z.boolean().optional(),
    "Direct mode: lets a delete finish although the host is in use or cannot be cleaned. One that is not cleaned is marked Unavailable.",
    { onChange: "state" },
  ),
  ...commonFields,
});

export type Args = z.output<typeof schema>;
export type Status = z.output<typeof statusSchema>;

export interface MachineTypes {
  args: Args;
  status: Status;
  /** What the host was last told to install, so that a preview knows a wipe without asking the cluster. */
  privateState: { installed: Recipe };
}

export type LiveMachine = LiveObject<Args["spec"], Status>;

export const POOL_NAME_PATH: Path = ["spec", "machineInventoryPoolRef", "name"];

export function poolRefOf({ metadata, spec }: Args): ObjectRef {
  return { name: spec.machineInventoryPoolRef.name, namespace: metadata.namespace };
}

export function describeMissingPool({ name, namespace }: ObjectRef): string {
  return `spec.machineInventoryPoolRef.name is ${quote(name)}, but there is no such pool in the namespace ${quote(namespace)}. Create it, or correct the name.`;
}

export const crd: CrdSource = {
  kind: MACHINE,
  description: "A Kubernetes node on a host that is borrowed from a MachineInventoryPool.",
  shortNames: ["bmm"],
  fields: { spec, status: statusSchema },
  columns: [
    { name: "Pool", type: "string", jsonPath: ".spec.machineInventoryPoolRef.name" },
    { name: "Phase", type: "string", jsonPath: ".status.phase" },
    { name: "Inventory", type: "string", jsonPath: ".status.machineInventoryRef.name" },
    { name: "Ready", type: "boolean", jsonPath: ".status.ready" },
    { name: "Reason", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].reason', priority: 1 },
  ],
};
