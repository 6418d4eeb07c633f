import { z } from "zod";
import { parseDuration } from "../../../common/duration";
import type { Kind } from "../../../clients/kubernetes/objects";
import { commonFields, metadataField } from "../../../framework/schema/arguments";
import type { CrdSource } from "../../../framework/schema/crd";
import { field } from "../../../framework/schema/fields";
import * as shared from "../fields";
import type { TpuTypes } from "../types";

const { flag, text } = shared;

export const TPU_VIRTUAL_MACHINE: Kind = {
  apiVersion: shared.API_VERSION,
  kind: "TPUVirtualMachine",
  plural: "tpuvirtualmachines",
  namespaced: true,
};

const EXTERNAL_IPS = "Gives each worker an external address. Without one the subnetwork needs Private Google Access.";
const MAX_SLICES = 256;
const IN_PLACE = { onChange: "update" } as const;
/** Writing `[]` or `false` takes off what an adopted node came with. */
const RESETTABLE = { ...IN_PLACE, keepEmpty: true };

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- the schema is the type
function reference(kind: string, external: z.ZodString, form: string, meaning: string) {
  return field(
    z.strictObject({ external: field(external.optional(), form), ...shared.objectReferenceFields(kind) }).optional(),
    meaning,
  );
}

const networkFields = {
  networkRef: reference(
    "ComputeNetwork",
    shared.computeName("global", "networks"),
    "A name, or `projects/P/global/networks/N`.",
    "The VPC network. Defaults to `default`.",
  ),
  subnetworkRef: reference(
    "ComputeSubnetwork",
    shared.computeName("regions/REGION", "subnetworks"),
    "A name, or `projects/P/regions/R/subnetworks/S`.",
    "The subnetwork. Defaults to `default`.",
  ),
  enableExternalIPs: flag(EXTERNAL_IPS),
  canIPForward: flag("Lets the workers forward packets."),
  queueCount: field(z.int32().min(0).optional(), "The number of queues of the network interface."),
};

const acceleratorConfig = z.strictObject({
  type: field(
    z.enum(["V2", "V3", "V4", "V5LITE_POD", "V5P", "V6E"], {
      error: "but the API has only V2, V3, V4, V5LITE_POD, V5P and V6E here. Name any other in spec.acceleratorType.",
    }),
    "The TPU generation.",
  ),
  topology: field(
    z
      .string()
      .regex(/^[1-9]\d*(x[1-9]\d*)+(_twisted)?$/, 'which is not a topology. Write one such as "2x4" or "2x2x1".'),
    "The chips in each dimension, such as `2x2x1` or `4x4x8_twisted`.",
  ),
});

const dataDisk = z.strictObject({
  sourceDisk: field(
    z
      .string()
      .regex(
        /^((https:)?\/\/\S+\/)?projects\/[^/]+\/zones\/[^/]+\/disks\/[^/]+$/,
        'but it must be "projects/PROJECT/zones/ZONE/disks/NAME".',
      ),
    "An existing disk: `projects/P/zones/Z/disks/D`.",
  ),
  mode: field(
    z.enum(["READ_WRITE", "READ_ONLY"]).optional(),
    "Defaults to `READ_WRITE` on one worker, and to `READ_ONLY` on several, which cannot share a disk otherwise.",
  ),
});

const serviceAccount = z.strictObject({
  serviceAccountRef: reference(
    "IAMServiceAccount",
    z.string().regex(/^[^@\s]+@[^@\s]+$/, "but it must be the account's e-mail address."),
    "The account's e-mail address.",
    "Defaults to the project's Compute Engine account.",
  ),
  scope: field(z.array(z.string()).optional(), "OAuth scopes. Left out, all Cloud APIs. The service adds `pubsub`."),
});

const spec = z.strictObject({
  projectRef: field(
    z
      .strictObject({ ...shared.projectRefFields, kind: field(z.literal("Project").optional(), "Always `Project`.") })
      .optional(),
    shared.PROJECT_REF,
  ),
  location: field(shared.zone, "The zone, such as `us-central2-b`."),
  resourceID: shared.resourceID,
  acceleratorType: text("The hardware, such as `v5litepod-16`. Give this or `acceleratorConfig`."),
  acceleratorConfig: field(acceleratorConfig.optional(), "The hardware as a generation and a topology."),
  runtimeVersion: field(z.string(), "The VM image, such as `tpu-ubuntu2204-base`."),
  description: field(shared.description, "At most 512 characters.", IN_PLACE),
  tags: field(
    z
      .array(z.string().regex(shared.CLOUD_NAME, `which is not a network tag. Use ${shared.CLOUD_NAME_RULE}.`))
      .optional(),
    "Network tags, which firewall rules select.",
    RESETTABLE,
  ),
  metadata: field(
    z.record(z.string(), z.string()).optional(),
    "VM metadata, such as `startup-script`. Keys that others add are kept, and so are their lines in `ssh-keys`.",
    IN_PLACE,
  ),
  cidrBlock: shared.cidrBlock,
  networkConfig: field(
    z
      .strictObject({
        ...networkFields,
        enableExternalIPs: field(networkFields.enableExternalIPs, EXTERNAL_IPS, RESETTABLE),
      })
      .optional(),
    "The node's one network.",
  ),
  networkConfigs: field(
    z.array(z.strictObject(networkFields)).optional(),
    "Several networks, in place of `networkConfig`.",
  ),
  dataDisks: field(
    z.array(dataDisk).optional(),
    "Disks to attach, in any order. Those that others attach are kept.",
    IN_PLACE,
  ),
  schedulingConfig: field(
    z
      .strictObject({
        preemptible: flag("Cheaper, but Google may end it at any time, and does within 24 hours."),
        spot: flag("Like `preemptible`, without the limit of 24 hours."),
        reserved: flag("Takes the node from a reservation."),
      })
      .optional(),
    "Left out, the node is on demand.",
  ),
  serviceAccount: field(serviceAccount.optional(), "Who the workers act as."),
  shieldedInstanceConfig: field(
    z.strictObject({ enableSecureBoot: flag("Boots only signed software.") }).optional(),
    "Shielded VM options.",
  ),
});

const validUntil = z
  .string()
  .refine((value) => (parseDuration(value) ?? 0n) > 0n || z.iso.datetime({ offset: true }).safeParse(value).success, {
    error: 'but it must be a duration such as "36h", or a time such as "2030-01-31T18:00:00Z".',
  });

const queued = z.strictObject({
  spot: flag("Asks for Spot capacity."),
  reservationName: field(
    z
      .string()
      .regex(
        /^(projects|folders|organizations)\/[^/]+\/locations\/[^/]+\/reservations\/[^/]+$/,
        'but it must be "projects/PROJECT/locations/ZONE/reservations/NAME", or the same under "folders/" or "organizations/".',
      )
      .optional(),
    "The reservation to take the node from: `projects/P/locations/Z/reservations/R`, with `-` for any. A shared one is under its own project, `folders/F` or `organizations/O`.",
  ),
  validUntil: field(
    validUntil.optional(),
    "When a request that is still waiting expires: a duration such as `36h`, or a time. Defaults to the time-out, or with `wait: false` to never. A change holds from the next request on.",
    { onChange: "state" },
  ),
});

const sshKey = z.strictObject({
  user: field(
    z.string().regex(/^\w[\w.-]{0,31}$/, 'which is not a user name. Use at most 32 letters, digits, "_", "." and "-".'),
    "The user to log in as, whom the workers create with the right to `sudo`.",
  ),
  publicKey: field(z.string(), "The content of a `.pub` file."),
});

const symptom = z.strictObject({
  createTime: text("When it occurred."),
  symptomType: text("Such as `OUT_OF_MEMORY`."),
  details: text("What happened."),
  workerID: text("The worker that had it."),
});

const endpoint = z.strictObject({
  accessConfig: field(
    z.strictObject({ externalIP: text("The worker's external address.") }).optional(),
    "Access from outside.",
  ),
});

const observedState = z.strictObject({
  state: text("Such as `READY`, `STOPPED` or `PREEMPTED`."),
  health: text("Such as `HEALTHY`. A good node may have none."),
  healthDescription: text("Why it is unhealthy."),
  multisliceNode: flag("Whether it is part of a Multislice group."),
  queuedResource: text("The queued resource that asked for it."),
  networkEndpoints: field(z.array(endpoint).optional(), "One for each worker."),
  symptoms: field(z.array(symptom).optional(), "Faults that the node has had."),
});

export const statusSchema = z.strictObject({
  ...shared.statusFields,
  externalRef: text("The node's full name: `projects/P/locations/Z/nodes/N`."),
  observedState: field(observedState.optional(), "The node as last seen."),
});

export const schema = z.strictObject({
  metadata: metadataField(TPU_VIRTUAL_MACHINE),
  spec: field(spec, "The TPU VM.", { onChange: "replace", placeholder: true }),
  queued: field(queued.optional(), "Asks through a queued resource, which waits for capacity. `{}` is enough.", {
    onChange: "replace",
    keepEmpty: true,
  }),
  fallbackZones: field(
    z.array(shared.zone).optional(),
    "Zones to try in order when `spec.location` has no room for the node. A change never moves a node.",
    { onChange: "state" },
  ),
  sshKeys: field(
    z.array(sshKey).optional(),
    "Who may log in to the workers. Keys that `gcloud` adds are kept.",
    IN_PLACE,
  ),
  slices: field(
    z.int().min(1).max(MAX_SLICES).optional(),
    "The number of slices, each as `spec` describes it. More than one make a Multislice group, which goes through the queue. At most 256.",
    { onChange: "replace" },
  ),
  replacement: field(
    z.enum(["deleteFirst", "createFirst"]).optional(),
    "With `createFirst`, a change that needs a new node gets it before it deletes the old one. Defaults to `deleteFirst`.",
    { onChange: "state" },
  ),
  ...shared.optionFields,
  ...commonFields,
});

export type Args = z.output<typeof schema>;
export type Status = z.output<typeof statusSchema>;

export interface TpuVirtualMachineTypes extends TpuTypes<Args> {
  status: Status;
}

export const crd: CrdSource = {
  kind: TPU_VIRTUAL_MACHINE,
  description: "A Cloud TPU VM.",
  shortNames: ["gcptpuvirtualmachine", "gcptpuvirtualmachines"],
  // Config Connector defines this kind, and has no controller for it.
  hasOperator: false,
  fields: { spec, status: statusSchema },
  columns: [
    { name: "Type", type: "string", jsonPath: ".spec.acceleratorType" },
    { name: "State", type: "string", jsonPath: ".status.observedState.state" },
    ...shared.READY_COLUMNS,
    { name: "Node", type: "string", jsonPath: ".status.externalRef", priority: 1 },
  ],
};
