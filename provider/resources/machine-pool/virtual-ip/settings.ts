// What keepalived is told on each master.
import ipaddr from "ipaddr.js";
import { isIPv6 } from "node:net";
import { sameJson } from "../../../common/json";
import { addressOf, canonicalAddress, isListed } from "../addresses";
import { hostsOf, isLeftAlone, virtualAddressOf } from "../hosts";
import type { KeepalivedSettings, PoolArgs } from "../schema";
import type { Host } from "../spec";
import { FOLDER } from "./scripts";

/** By the host's address. */
export type SettingsByHost = Readonly<Record<string, KeepalivedSettings | undefined>>;

/** The address from which a master speaks VRRP, which is of the virtual IP's family. */
export function sourceOf({ ip, ipv6 }: Host, virtualAddress: string): string | undefined {
  return isIPv6(virtualAddress) ? ipv6 && canonicalAddress(ipv6) : ip;
}

/** What `members` should run. One that is leaving stays a peer until it has left, since it may hold the address. */
export function wantedSettings(args: PoolArgs, members: string[], applied: SettingsByHost): SettingsByHost {
  const address = virtualAddressOf(args);
  if (!address) return {};
  const declared = new Map(hostsOf(args).map((host) => [addressOf(host), sourceOf(host, address)]));
  const sources = members.flatMap((member) => {
    const isLeaving = !declared.has(member) && !isListed(args.forgetHosts, member);
    const source = isLeaving && applied[member]?.address === address ? applied[member].source : declared.get(member);
    return source ? [[member, source] as const] : [];
  });
  const peers = sources.map(([, source]) => source).sort();
  const device = args.controlPlane?.virtualIP?.interface;
  return Object.fromEntries(sources.map(([member, source]) => [member, { address, device, source, peers }]));
}

/** Those of `members` that may be contacted, and do not run what they should. */
export function findOutdated(args: PoolArgs, members: string[], applied: SettingsByHost): string[] {
  const wanted = wantedSettings(args, members, applied);
  return members.filter((member) => !isLeftAlone(args, member) && !sameJson(wanted[member], applied[member]));
}

/**
 * Adverts go by unicast, so no other machine's VRRP hears them. A master that is alone names the virtual IP as its peer,
 * since with none keepalived would fall back to multicast. The check has no weight: a master that fails it never holds
 * the address, even if it hears no other.
 */
export function renderConfig(
  { address, source, peers }: KeepalivedSettings,
  devices: { source: string; address: string },
): string {
  const others = peers.filter((peer) => peer !== source);
  const lastByte = ipaddr.parse(address).toByteArray().at(-1) ?? 0;
  return `global_defs {
  vrrp_version 3
  vrrp_garp_master_refresh 60
  enable_script_security
  script_user root
}
vrrp_script readyz {
  script "/bin/sh ${FOLDER}/check"
  interval 2
  timeout 6
  fall 2
  rise 1
}
vrrp_instance kubernetes {
  state BACKUP
  nopreempt
  interface ${devices.source}
  virtual_router_id ${lastByte || 255}
  priority ${Math.max(1, 250 - 25 * peers.indexOf(source))}
  unicast_src_ip ${source}
  unicast_peer {
    ${(others.length > 0 ? others : [address]).join("\n    ")}
  }
  virtual_ipaddress {
    ${address} dev ${devices.address}
  }
  track_script {
    readyz
  }
}`;
}
