import { z } from "zod";
import { withoutHost } from "../../../clients/gcp/names";
import type { Kind } from "../../../clients/kubernetes/objects";
import { commonFields, metadataField } from "../../../framework/schema/arguments";
import type { CrdSource } from "../../../framework/schema/crd";
import { field } from "../../../framework/schema/fields";
import * as shared from "../fields";
import type { TpuTypes } from "../types";

export const TPU_NODE: Kind = { apiVersion: shared.API_VERSION, kind: "TPUNode", plural: "tpunodes", namespaced: true };

const spec = z.strictObject({
  projectRef: field(z.strictObject(shared.projectRefFields).optional(), shared.PROJECT_REF),
  zone: field(shared.zone, "The zone, such as `us-central1-b`."),
  resourceID: shared.resourceID,
  acceleratorType: field(z.string(), "The hardware, such as `v3-8`."),
  tensorflowVersion: field(
    z.string(),
    "Such as `2.13.0`. A change replaces a node of API v2, and reimages one of v1. Both need `allowWipe`.",
    { onChange: "update" },
  ),
  description: field(shared.description, "At most 512 characters. With API v2 it changes in place."),
  network: field(
    shared.computeName("global", "networks").optional(),
    "The VPC network to peer with: a name, a path or a URL. Defaults to `default`.",
    { filledIn: true, same: (before, after) => withoutHost(before) === withoutHost(after) },
  ),
  cidrBlock: shared.cidrBlock,
  useServiceNetworking: shared.flag(
    "Peers through Service Networking, as a Shared VPC needs. The peering must exist, and `cidrBlock` must be left out.",
  ),
  schedulingConfig: field(
    z
      .strictObject({
        preemptible: field(
          z.boolean().default(false),
          "Cheaper, but Google may end it at any time, and does within 24 hours.",
        ),
      })
      .optional(),
    "Left out, the node is on demand.",
  ),
});

export const statusSchema = z.strictObject({
  ...shared.statusFields,
  networkEndpoints: field(
    z
      .array(
        z.strictObject({
          ipAddress: shared.text("The worker's address."),
          port: field(z.int().optional(), "Its port."),
        }),
      )
      .optional(),
    "Where the workers take work. Clients start with the first.",
  ),
  serviceAccount: shared.text("The account that the node runs as, which needs access to your data."),
});

export const schema = z.strictObject({
  metadata: metadataField(TPU_NODE),
  spec: field(spec, "The node.", { onChange: "replace", placeholder: true }),
  api: field(
    z.enum(["v1", "v2"]).optional(),
    "The Cloud TPU API of direct mode. Left out, a new node gets `v2`, which makes a TPU VM, and a deployed one keeps its own. Google denies new nodes of `v1`.",
    { onChange: "replace" },
  ),
  ...shared.optionFields,
  ...commonFields,
});

export type Args = z.output<typeof schema>;
export type Status = z.output<typeof statusSchema>;

export interface TpuNodeTypes extends TpuTypes<Args> {
  status: Status;
}

export const crd: CrdSource = {
  kind: TPU_NODE,
  description: "A Cloud TPU node.",
  shortNames: ["gcptpunode", "gcptpunodes"],
  fields: { spec, status: statusSchema },
  columns: [
    { name: "Type", type: "string", jsonPath: ".spec.acceleratorType" },
    { name: "Zone", type: "string", jsonPath: ".spec.zone" },
    ...shared.READY_COLUMNS,
    { name: "Address", type: "string", jsonPath: ".status.networkEndpoints[0].ipAddress", priority: 1 },
  ],
};
