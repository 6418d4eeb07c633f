// A host is identified by its address, so two spellings of one address must compare equal.
import { isIPv6, SocketAddress } from "node:net";
import { sameJson } from "../../common/json";

interface Addressed {
  ip?: string;
  ipv6?: string;
}

export function canonicalAddress(address: string): string {
  return isIPv6(address) ? new SocketAddress({ address, family: "ipv6" }).address : address.toLowerCase();
}

export function addressesOf({ ip, ipv6 }: Addressed): string[] {
  return [ip, ipv6].flatMap((address) => (address ? [canonicalAddress(address)] : []));
}

/** The address that identifies a host: its `ip`, or else its `ipv6`. */
export function addressOf(host: Addressed): string {
  return addressesOf(host)[0] ?? "";
}

export function isListed(list: readonly string[] | undefined, address: string): boolean {
  return list?.some((entry) => canonicalAddress(entry) === address) ?? false;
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
        ipv6: host.ipv6 && canonicalAddress(host.ipv6),
        taints: host.taints?.toSorted((x, y) => `${x.key}:${x.effect}`.localeCompare(`${y.key}:${y.effect}`)),
      }));
  return sameJson(normalise(a), normalise(b));
}

export function urlHostOf(address: string): string {
  return isIPv6(address) ? `[${address}]` : address;
}

export function splitEndpoint(endpoint: string): { host: string; port: number } | undefined {
  const [, bracketed, plain, port = "6443"] = /^(?:\[([\da-f:.]+)\]|([^:[\]]+))(?::(\d+))?$/i.exec(endpoint) ?? [];
  const host = bracketed ?? plain;
  return host === undefined ? undefined : { host: canonicalAddress(host), port: Number(port) };
}

/** kubeadm's. */
export const DEFAULT_SERVICE_SUBNET = "10.96.0.0/12";
