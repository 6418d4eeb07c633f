import { z } from "zod";
import type { Kind, LiveObject } from "../../../clients/kubernetes/objects";
import { commonFields, metadataField } from "../../../framework/schema/arguments";
import type { CrdSource } from "../../../framework/schema/crd";
import { field } from "../../../framework/schema/fields";
import { objectName } from "../../../framework/schema/formats";
import { conditionSchema } from "../conditions";

export const POOL: Kind = {
  apiVersion: "infrastructure.cluster.x-k8s.io/v1beta1",
  kind: "MachineInventoryPool",
  plural: "machineinventorypools",
  namespaced: true,
};

const member = z.strictObject({
  name: field(objectName, "A MachineInventory in the pool's namespace."),
  hostname: field(
    objectName.optional(),
    "The host's name, and so its Node's. Defaults to `name`. A host that is in use keeps its name until it is released.",
  ),
});

const spec = z.strictObject({
  clusterName: field(
    objectName,
    "The cluster that the hosts are for, which in direct mode is this one. Each claimed host is marked with it.",
  ),
  machineInventories: field(
    z.array(member).default([]),
    "The hosts, in the order in which they are handed out. One that is in use cannot be removed.",
  ),
});

const count = (description: string): z.ZodOptional<z.ZodInt> => field(z.int().optional(), description);

export const statusSchema = z.strictObject({
  total: count("The number of members, which is the sum of the other five counts."),
  available: count("Members that are free."),
  allocated: count("Members that a machine holds."),
  reprovisioning: count("Members that are being installed."),
  preparing: count("Members that are being cleaned."),
  unavailable: count("Members that are missing, not Ready, marked Unavailable or otherwise unfit."),
  conditions: field(z.array(conditionSchema).optional(), "`Ready` and `MembersValid`."),
});

export const schema = z.strictObject({
  metadata: metadataField(POOL),
  spec: field(spec, "The hosts that machines may claim."),
  maxUnavailable: field(
    z.int().min(1, "which would never let a host be upgraded. Use 1 or more.").default(1),
    "How many of the pool's machines may be down at once for a wipe or a replacement, across all stacks.",
  ),
  ...commonFields,
});

export type Args = z.output<typeof schema>;
export type Status = z.output<typeof statusSchema>;
export type LivePool = LiveObject<Partial<Args["spec"]>, Status>;

export interface InventoryPoolTypes {
  args: Args;
  status: Status;
  privateState: Record<string, never>;
}

export const crd: CrdSource = {
  kind: POOL,
  description: "The Elemental hosts that BaremetalMachines may claim.",
  shortNames: ["mip"],
  fields: { spec, status: statusSchema },
  columns: [
    { name: "Cluster", type: "string", jsonPath: ".spec.clusterName" },
    { name: "Total", type: "integer", jsonPath: ".status.total" },
    { name: "Available", type: "integer", jsonPath: ".status.available" },
    { name: "Allocated", type: "integer", jsonPath: ".status.allocated" },
    { name: "Unavailable", type: "integer", jsonPath: ".status.unavailable" },
  ],
};
