import { type Cloud, find } from "./cloud";
import * as errors from "./errors";
import {
  type EmulatedNode,
  type EmulatedQueuedResource,
  msOf,
  type Operation,
  type PageRequest,
  secondsOf,
} from "./messages";
import { newNode } from "./new-node";
import { obstacleTo } from "./nodes";
import { pack } from "./protos";

interface CreateRequest {
  parent: string;
  queuedResourceId: string;
  queuedResource: EmulatedQueuedResource | null;
  requestId: string;
}

function expiryOf({ queueingPolicy: policy }: EmulatedQueuedResource): number {
  if (policy?.validUntilDuration) return Date.now() + msOf(policy.validUntilDuration);
  return policy?.validUntilTime ? msOf(policy.validUntilTime) : Infinity;
}

type NodeSpec = NonNullable<EmulatedQueuedResource["tpu"]>["nodeSpec"][number];

/** The one node of a request, or the slices of its Multislice group, which come all together or not at all. */
function newNodes(
  cloud: Cloud,
  { parent, nodeId, multisliceParams, node }: NodeSpec,
  requestId: string,
): EmulatedNode[] {
  const make = (id: string): EmulatedNode => newNode(cloud, "v2", `${parent}/nodes/${id}`, structuredClone(node));
  if (!multisliceParams) return [make(nodeId ?? "")];
  const { nodeCount, nodeIdPrefix } = multisliceParams;
  if (nodeCount < 2) throw errors.invalid("The field node_count must be greater than 1");
  const slices = Array.from({ length: nodeCount }, (_, index) => make(`${nodeIdPrefix || requestId}-${index}`));
  if (/^v[23]-/.test(slices[0]?.acceleratorType ?? "")) throw errors.invalid("Multislice needs TPU v4 or later");
  return slices.map((slice) => Object.assign(slice, { multisliceNode: true }));
}

/** Moves a request up one state at a time, for as long as nobody else has moved it. */
function serve(cloud: Cloud, request: EmulatedQueuedResource, nodes: EmulatedNode[], expiry: number): void {
  const enter = (state: string): void => {
    request.state = { state };
    serve(cloud, request, nodes, expiry);
  };
  const fail = ({ status }: errors.Refusal): void => {
    request.state = { state: "FAILED", failedData: { error: status } };
  };
  cloud.later(request.name, () => {
    const { state } = request.state;
    if (state === "CREATING") return enter("ACCEPTED");
    if (state === "PROVISIONING") {
      for (const node of nodes) Object.assign(node, { state: "READY", health: "HEALTHY" });
      request.state = { state: "ACTIVE" };
    }
    if (state !== "ACCEPTED" && state !== "WAITING_FOR_RESOURCES") return;
    if (Date.now() > expiry) return fail(errors.expired());
    if (cloud.zoneCondition(request.name) === "stockout") return enter("WAITING_FOR_RESOURCES");
    const obstacle = nodes
      .map((node) => (cloud.nodes.has(node.name) ? errors.taken(node.name) : obstacleTo(cloud, node)))
      .find(Boolean);
    if (obstacle) return fail(obstacle);
    for (const node of nodes) cloud.nodes.set(node.name, node);
    enter("PROVISIONING");
  });
}

export function queuedResourceService(cloud: Cloud): Record<string, (request: never) => object> {
  const byRequestId = new Map<string, Operation>();

  return {
    GetQueuedResource: ({ name }: { name: string }) => find(cloud.queuedResources, name),

    ListQueuedResources(request: PageRequest) {
      const { items, ...rest } = cloud.list(cloud.queuedResources, request);
      return { queuedResources: items, ...rest };
    },

    CreateQueuedResource({ parent, queuedResourceId, queuedResource, requestId }: CreateRequest) {
      const repeated = byRequestId.get(requestId);
      if (repeated) return repeated;
      const name = `${parent}/queuedResources/${queuedResourceId}`;
      const [spec, ...others] = queuedResource?.tpu?.nodeSpec ?? [];
      if (!queuedResource || !spec || others.length > 0) throw errors.invalid("The emulator takes one node_spec");
      if (!/^[\w.~+%-]+$/.test(queuedResourceId)) throw errors.invalid("The queued resource id is malformed");
      const nodes = newNodes(cloud, spec, queuedResourceId);
      if (cloud.queuedResources.has(name)) throw errors.taken(name);
      cloud.requireQuota(name);

      for (const node of nodes) {
        node.queuedResource = name;
        // The request alone names the tier.
        node.schedulingConfig = {
          spot: Boolean(queuedResource.spot),
          reserved: Boolean(queuedResource.reservationName),
        };
      }
      const request = { ...queuedResource, name, createTime: secondsOf(Date.now()), state: { state: "CREATING" } };
      cloud.queuedResources.set(name, request);
      serve(cloud, request, nodes, expiryOf(request));
      const operation = cloud.operate("v2", "create", name, () => pack("google.cloud.tpu.v2.QueuedResource", request));
      if (requestId) byRequestId.set(requestId, operation);
      return operation;
    },

    DeleteQueuedResource({ name, force }: { name: string; force: boolean }) {
      const request = find(cloud.queuedResources, name);
      const { state } = request.state;
      const nodes = [...cloud.nodes.values()].filter((node) => node.queuedResource === name);
      const busy = ["CREATING", "PROVISIONING", "SUSPENDING", "DELETING"].includes(state);
      if (busy || (nodes.length > 0 && !force)) throw errors.undeletableRequest(state);
      request.state = { state: "DELETING" };
      for (const node of nodes) node.state = "DELETING";
      return cloud.operate("v2", "delete", name, () => {
        for (const node of nodes) cloud.nodes.delete(node.name);
        cloud.queuedResources.delete(name);
        return pack("google.protobuf.Empty", {});
      });
    },
  };
}
