// What the arguments say about the hosts and their cluster.
import type { Prior } from "../../framework/types";
import { addressOf, canonicalAddress, isListed, splitEndpoint } from "./addresses";
import type { PoolArgs, PoolTypes, SshRoute } from "./schema";
import type { Host } from "./spec";

export function hostsOf({ spec }: PoolArgs): Host[] {
  return spec.pool ?? [];
}

export function routeTo(host: Host): SshRoute {
  return { dial: host.publicIp ?? addressOf(host), port: host.port, credential: host.credentialRef.name };
}

/** The addresses in `maintenance`. It reads no reason, which a preview may not know. */
export function listMaintenance({ maintenance = {} }: PoolArgs): string[] {
  return Object.keys(maintenance).map(canonicalAddress);
}

export function isInMaintenance(args: PoolArgs, address: string): boolean {
  return listMaintenance(args).includes(address);
}

export function maintenanceReasonOf({ maintenance = {} }: PoolArgs, address: string): string | undefined {
  const key = Object.keys(maintenance).find((spelling) => canonicalAddress(spelling) === address);
  return key && maintenance[key];
}

/** Whether a host must not be contacted. One in `forgetHosts` that the spec still names counts as skipped. */
export function isLeftAlone(args: PoolArgs, address: string): boolean {
  return isListed(args.skipHosts, address) || isListed(args.forgetHosts, address) || isInMaintenance(args, address);
}

export function isMaster({ spec }: PoolArgs): boolean {
  return spec.role === "master";
}

/** Whether the pool runs `kubeadm init`, and does not join a cluster that exists. */
export function initializesCluster({ controlPlane }: PoolArgs): boolean {
  return controlPlane?.endpoint !== undefined || controlPlane?.virtualIP !== undefined;
}

/** The field of `controlPlane` that gives the endpoint. */
export function endpointFieldOf({ controlPlane }: PoolArgs): "endpoint" | "virtualIP" {
  return controlPlane?.endpoint === undefined ? "virtualIP" : "endpoint";
}

export function virtualAddressOf({ controlPlane }: PoolArgs): string | undefined {
  return controlPlane?.virtualIP && canonicalAddress(controlPlane.virtualIP.address);
}

export function declaredEndpoint(args: PoolArgs): { host: string; port: number } | undefined {
  const given = args.controlPlane?.endpoint;
  if (given !== undefined) return splitEndpoint(given);
  const host = virtualAddressOf(args);
  return host === undefined ? undefined : { host, port: 6443 };
}

/** Whether the next deployment creates the cluster from a backup. Once one has, `restoreFrom` may stay. */
export function restoresCluster(args: PoolArgs, prior: Prior<PoolTypes> | undefined): boolean {
  const file = args.controlPlane?.restoreFrom;
  if (file === undefined || !initializesCluster(args)) return false;
  return !prior?.privateState.kubeconfigExpiry || file !== prior.args.controlPlane?.restoreFrom;
}

/** A pool that creates a cluster, has its own logins and names no other cluster keeps its object in the new one. */
export function isSelfHosted(args: PoolArgs): boolean {
  return (
    initializesCluster(args) && args.credentials !== undefined && !args.cluster?.kubeconfig && !args.cluster?.context
  );
}

export function kubeconfigSecretOf({ spec }: PoolArgs): string | undefined {
  return spec.clusterName && `${spec.clusterName}-kubeconfig`;
}

/** The hosts of the spec that are not skipped, forgotten or in maintenance. */
export function activeHosts(args: PoolArgs): Host[] {
  return hostsOf(args).filter((host) => !isLeftAlone(args, addressOf(host)));
}

export function maxUnavailable(args: PoolArgs): number {
  const limit = args.rollout?.maxUnavailable ?? 1;
  if (isMaster(args)) return 1;
  return typeof limit === "number" ? limit : Math.max(1, Math.floor((hostsOf(args).length * parseInt(limit)) / 100));
}
