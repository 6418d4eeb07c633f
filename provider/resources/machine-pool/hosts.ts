// Who a host is, and what the arguments say about it.
import { isIPv6, SocketAddress } from "node:net";
import { sameJson } from "../../common/json";
import type { Args, Route } from "./schema";

interface Addressed {
  ip?: string;
  ipv6?: string;
}

export function canonical(address: string): string {
  return isIPv6(address) ? new SocketAddress({ address, family: "ipv6" }).address : address.toLowerCase();
}

export function addressesOf({ ip, ipv6 }: Addressed): string[] {
  return [ip, ipv6].flatMap((address) => (address ? [canonical(address)] : []));
}

/** A host's identity. */
export function addressOf(host: Addressed): string {
  return addressesOf(host)[0] ?? "";
}

export function hostsOf({ spec }: Args): NonNullable<Args["spec"]["pool"]> {
  return spec.pool ?? [];
}

export function routeTo(host: ReturnType<typeof hostsOf>[number]): Route {
  return { dial: host.publicIp ?? addressOf(host), port: host.port, credential: host.credentialRef.name };
}

export function isListed(list: readonly string[] | undefined, address: string): boolean {
  return list?.some((entry) => canonical(entry) === address) ?? false;
}

/** A forgotten host that the spec still names is skipped. */
export function isLeftAlone({ skipHosts, forgetHosts }: Args, address: string): boolean {
  return isListed(skipHosts, address) || isListed(forgetHosts, address);
}

/** The order of hosts, and of a host's taints, means nothing. */
export function sameHosts<H extends Addressed & { taints?: { key: string; effect: string }[] }>(
  a: H[],
  b: H[],
): boolean {
  const normalise = (hosts: H[]): unknown[] =>
    hosts
      .toSorted((x, y) => addressOf(x).localeCompare(addressOf(y)))
      .map((host) => ({
        ...host,
        ipv6: host.ipv6 && canonical(host.ipv6),
        taints: host.taints?.toSorted((x, y) => `${x.key}:${x.effect}`.localeCompare(`${y.key}:${y.effect}`)),
      }));
  return sameJson(normalise(a), normalise(b));
}

export function splitEndpoint(endpoint: string): { host: string; port: number } | undefined {
  const [, bracketed, plain, port = "6443"] = /^(?:\[([\da-f:.]+)\]|([^:[\]]+))(?::(\d+))?$/i.exec(endpoint) ?? [];
  const host = bracketed ?? plain;
  return host === undefined ? undefined : { host: canonical(host), port: Number(port) };
}

export function isMaster({ spec }: Args): boolean {
  return spec.role === "master";
}

export function founds({ controlPlane }: Args): boolean {
  return controlPlane?.endpoint !== undefined;
}

/** With its own logins and no cluster named, a founding pool needs none, and an ambient one is not guessed at. */
export function bringsCluster(args: Args): boolean {
  return founds(args) && args.credentials !== undefined && !args.cluster?.kubeconfig && !args.cluster?.context;
}

export function kubeconfigSecretOf({ spec }: Args): string | undefined {
  return spec.clusterName && `${spec.clusterName}-kubeconfig`;
}
