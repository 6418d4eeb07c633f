import { requireOffered } from "./catalog";
import { type Cloud, find, placeOf, regionOf } from "./cloud";
import * as errors from "./errors";
import type { Any, ApiVersion, EmulatedNode, Operation, PageRequest } from "./messages";
import { assignExternalIps, attachDisks, checkLabels, newNode } from "./new-node";
import { pack } from "./protos";

interface Named {
  name: string;
}

/** A node as one version of the API shows it. It has no addresses until it has been made. */
function view(version: ApiVersion, node: EmulatedNode): EmulatedNode {
  const account =
    typeof node.serviceAccount === "string" ? { email: node.serviceAccount, scope: [] } : node.serviceAccount;
  return {
    ...node,
    serviceAccount: version === "v1" ? (account?.email ?? "") : account,
    networkEndpoints: node.state === "CREATING" ? [] : node.networkEndpoints,
  };
}

/** Why a node that was accepted cannot be made after all. */
export function obstacleTo(cloud: Cloud, node: EmulatedNode): errors.Refusal | undefined {
  const { project, zone } = placeOf(node.name);
  const condition = cloud.zoneCondition(node.name);
  if (condition === "stockout") return errors.stockout(zone);
  if (condition === "small-reservation") return errors.smallReservation();
  if (condition === "internal-error") return errors.internal();
  if (condition === "no-addresses" && node.networkConfig?.enableExternalIps) {
    return errors.noAddresses(regionOf(node.name));
  }
  const holder = [...cloud.nodes.values()].find(
    (other) => other !== node && other.cidrBlock === node.cidrBlock && placeOf(other.name).project === project,
  );
  if (!holder || !node.cidrBlock.endsWith("/29")) return undefined;
  return errors.invalid(`The 'CIDR Range' ${node.cidrBlock} conflicts with an existing TPU`);
}

/** Takes a node away. The request that made it stays behind, suspended. */
export function removeNode(cloud: Cloud, name: string, stateInitiator: "USER" | "SERVICE"): void {
  const request = cloud.queuedResources.get(cloud.nodes.get(name)?.queuedResource ?? "");
  cloud.nodes.delete(name);
  // The harder case for a client: nothing in the request shows that one of several slices has gone.
  const hasOthers = [...cloud.nodes.values()].some((node) => node.queuedResource === request?.name);
  if (request && !hasOthers) request.state = { state: "SUSPENDED", stateInitiator };
}

function applyMask(node: EmulatedNode, update: EmulatedNode, path: string): void {
  if (path === "description" || path === "tags" || path === "labels" || path === "metadata") {
    Object.assign(node, { [path]: update[path] });
  } else if (path === "data_disks") {
    node.dataDisks = attachDisks(update.dataDisks, node.networkEndpoints.length);
  } else if (path === "network_config.enable_external_ips" && node.networkConfig) {
    node.networkConfig.enableExternalIps = update.networkConfig?.enableExternalIps ?? false;
    assignExternalIps(node);
  } else {
    throw errors.invalid(`The field "${path}" cannot be updated`);
  }
}

/** The node RPCs of one version. The server offers those of them that the version declares. */
export function nodeService(cloud: Cloud, version: ApiVersion): Record<string, (request: never) => object> {
  const packed = (node: EmulatedNode): Any =>
    pack(`google.cloud.tpu.${version}.Node`, { ...view(version, node), health: undefined });

  /** Takes a node that is at rest through one state to another. */
  function change(verb: string, name: string, states: [string[], string?, string?], edit?: Edit): Operation {
    const node = find(cloud.nodes, name);
    const [from, during = node.state, after = node.state] = states;
    if (!from.includes(node.state)) throw errors.wrongState(name, node.state);
    edit?.(structuredClone(node));
    node.state = during;
    return cloud.operate(version, verb, name, () => {
      if (node.state !== during) throw errors.wrongState(name, node.state);
      edit?.(node);
      node.state = after;
      return packed(node);
    });
  }

  return {
    GetNode: ({ name }: Named) => view(version, find(cloud.nodes, name)),

    ListNodes(request: PageRequest) {
      const { items, ...rest } = cloud.list(cloud.nodes, request);
      return { nodes: items.map((node) => view(version, node)), ...rest };
    },

    CreateNode(request: { parent: string; nodeId: string; node: EmulatedNode | null }) {
      const name = `${request.parent}/nodes/${request.nodeId}`;
      const node = newNode(cloud, version, name, request.node);
      if (cloud.nodes.has(name)) throw errors.taken(name);
      cloud.requireQuota(name);
      cloud.nodes.set(name, node);
      return cloud.operate(version, "create", name, () => {
        if (node.state === "CREATING" && cloud.zoneCondition(name) === "preempting") node.state = "PREEMPTED";
        if (node.state !== "CREATING") throw errors.wrongState(name, node.state);
        const obstacle = obstacleTo(cloud, node);
        if (obstacle) {
          cloud.nodes.delete(name);
          throw obstacle;
        }
        return packed(Object.assign(node, { state: "READY", health: "HEALTHY" }));
      });
    },

    DeleteNode({ name }: Named) {
      const node = find(cloud.nodes, name);
      if (/^(?!CREATING|REPAIRING).*ING$/.test(node.state)) throw errors.wrongState(name, node.state);
      node.state = "DELETING";
      return cloud.operate(version, "delete", name, () => {
        if (cloud.nodes.get(name) === node) removeNode(cloud, name, "USER");
        return pack("google.protobuf.Empty", {});
      });
    },

    ReimageNode: ({ name, tensorflowVersion }: Named & { tensorflowVersion: string }) =>
      change("reimage", name, [["READY"], "REIMAGING"], (node) => {
        if (!tensorflowVersion) throw errors.invalid("The field tensorflow_version is required");
        requireOffered(cloud, version, name, { tensorflowVersion });
        node.tensorflowVersion = tensorflowVersion;
      }),

    UpdateNode: ({ node: update, updateMask }: { node: EmulatedNode; updateMask: { paths: string[] } | null }) =>
      change("update", update.name, [["READY", "STOPPED"]], (node) => {
        if (!updateMask?.paths.length) throw errors.invalid("The field update_mask is required");
        for (const path of updateMask.paths) applyMask(node, update, path);
        checkLabels(node.labels);
      }),

    StopNode: ({ name }: Named) => change("stop", name, [["READY"], "STOPPING", "STOPPED"]),
    StartNode: ({ name }: Named) => change("start", name, [["STOPPED"], "STARTING", "READY"]),
  };
}

/** It is tried on a copy first, so that a bad request fails on the call. */
type Edit = (node: EmulatedNode) => void;
