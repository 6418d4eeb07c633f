// What a master shows of its network and its keepalived.
import { isIP, isIPv6 } from "node:net";
import { canonicalAddress, urlHostOf } from "../addresses";
import { parseAddresses, SECTION, sectionsOf } from "../preflight/facts";
import { type RemoteHost, STATE } from "../remote-host";
import { FOLDER, UNIT } from "./scripts";

export interface KeepalivedFacts {
  claim: string;
  hasJoined: boolean;
  isInstalled: boolean;
  /** The pool's unit runs, and starts at boot. */
  isRunning: boolean;
  config: string;
  /** The virtual IP that the pool's unit was given here. */
  configured?: string;
  /** The endpoint of the cluster that it was set up for. */
  endpoint: string;
  /** The interface that has each address. */
  addresses: Record<string, string>;
  /** The interfaces on whose own network the address that was asked about lies, the narrowest network first. */
  devices: string[];
  macAddresses: string[];
}

const KEEPALIVED_FACTS = `${SECTION}
installed() { keepalived --version >/dev/null && echo yes; }
running() { [ -e ${FOLDER} ] && systemctl -q is-active ${UNIT} && systemctl -q is-enabled ${UNIT} && echo yes; }
say claim cat ${STATE}/claim
say joined ls ${STATE}/joined
say installed installed
say running running
say config cat ${FOLDER}/keepalived.conf
say configured cut -d / -f 1 ${FOLDER}/address
say endpoint cat ${FOLDER}/endpoint
say addresses ip -o address
[ -z "$in_address" ] || say routes ip "$in_family" -o route show to match "$in_address"
say macs cat /sys/class/net/*/address`;

/** A machine that drops every packet still has to answer ARP, and curl is only the way to make the kernel ask. */
const FIND_NEIGHBOUR = `
ip neighbour flush to "$in_address" || true
curl -gs -m 1.5 -o /dev/null --noproxy '*' "https://$in_host:6443/" || true
ip neighbour show to "$in_address" | sed -n 's/.* lladdr \\([^ ]*\\).*/\\1/p'`;

export function parseKeepalivedFacts(output: string): KeepalivedFacts {
  const section = sectionsOf(output);
  const routes = [...section("routes").matchAll(/^[\da-f:.]+\/(\d+) dev (\S+)/gm)];
  const configured = section("configured");
  return {
    claim: section("claim"),
    hasJoined: section("joined") !== "",
    isInstalled: section("installed") !== "",
    isRunning: section("running") !== "",
    config: section("config"),
    configured: isIP(configured) ? canonicalAddress(configured) : undefined,
    endpoint: section("endpoint"),
    addresses: parseAddresses(section("addresses")),
    devices: [...new Set(routes.sort((a, b) => Number(b[1]) - Number(a[1])).map(([, , device = ""]) => device))],
    macAddresses: section("macs").split("\n"),
  };
}

export async function readKeepalivedFacts(remote: RemoteHost, address: string = ""): Promise<KeepalivedFacts> {
  return parseKeepalivedFacts(await remote.read(KEEPALIVED_FACTS, { address, family: isIPv6(address) ? "-6" : "-4" }));
}

/** The MAC address of the machine on this host's network that answers for `address`, if one does. */
export async function findNeighbour(remote: RemoteHost, address: string): Promise<string | undefined> {
  return (await remote.read(FIND_NEIGHBOUR, { address, host: urlHostOf(address) })).split("\n")[0] || undefined;
}

export function holdsVirtualIP({ configured, addresses }: KeepalivedFacts): boolean {
  return configured !== undefined && configured in addresses;
}
