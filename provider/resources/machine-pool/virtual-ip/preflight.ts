// Whether the masters can carry the virtual IP, and whether it is free.
import { listOf, quote } from "../../../common/text";
import { addressOf } from "../addresses";
import { virtualAddressOf } from "../hosts";
import type { Installer } from "../install";
import type { PreflightProblem } from "../preflight/checks";
import type { HostFacts } from "../preflight/facts";
import { findClosedVrrp } from "../preflight/firewall";
import type { RemoteHost } from "../remote-host";
import type { PoolArgs } from "../schema";
import type { Host } from "../spec";
import { findNeighbour, type KeepalivedFacts, readKeepalivedFacts } from "./facts";
import { sourceOf } from "./settings";

const FIELD = "controlPlane.virtualIP";

export function* checkNetwork(
  args: PoolArgs,
  host: Host,
  facts: Pick<HostFacts, "devices" | "firewall">,
  { devices, addresses, configured }: KeepalivedFacts,
): Iterable<string> {
  const address = virtualAddressOf(args) ?? "";
  const device = args.controlPlane?.virtualIP?.interface;
  if (address in addresses && configured !== address) {
    yield `It has ${address} on ${addresses[address]} already. Take it off there, or set ${FIELD}.address to a free one.`;
  }
  if (device && !facts.devices.includes(device)) {
    yield `It has no interface ${quote(device)}. Set ${FIELD}.interface to ${listOf(devices.length > 0 ? devices : facts.devices, "or")}, or leave it out.`;
  } else if (devices.length === 0) {
    yield `${address} is on none of its networks. Set ${FIELD}.address to a free address in the masters' own subnet.`;
  } else if (device && !devices.includes(device)) {
    yield `${address} is not on the network of ${device}. Set ${FIELD}.interface to ${listOf(devices, "or")}, or leave it out.`;
  }
  const sourceDevice = addresses[sourceOf(host, address) ?? addressOf(host)] ?? "";
  for (const { firewall, command } of findClosedVrrp(facts.firewall, sourceDevice)) {
    yield `${firewall} drops VRRP, so every master would take ${address}. Run "${command}" on the host or in setup.preInstall.`;
  }
}

/** What `setup.preInstall` may put right. */
export async function findVirtualIPProblems(
  { args, installer }: { args: PoolArgs; installer: Installer },
  { host, remote, facts }: { host: Host; remote: RemoteHost; facts: HostFacts },
): Promise<PreflightProblem[]> {
  const address = virtualAddressOf(args);
  if (!address) return [];
  const found = await readKeepalivedFacts(remote, address);
  return [
    ...[...checkNetwork(args, host, facts, found)].map((message) => ({ check: "virtual IP", message })),
    ...(found.isInstalled ? [] : await installer.findPackageProblems(remote, facts, "keepalived", FIELD)),
  ];
}

/** Asks from the first of `masters`. An answer from one of them is the pool's own, or is found by `checkNetwork`. */
export async function findAddressConflict(args: PoolArgs, masters: RemoteHost[]): Promise<PreflightProblem[]> {
  const address = virtualAddressOf(args);
  const neighbour = address && masters[0] && (await findNeighbour(masters[0], address));
  if (!neighbour) return [];
  const facts = await Promise.all(masters.map((remote) => readKeepalivedFacts(remote)));
  if (facts.some(({ macAddresses }) => macAddresses.includes(neighbour))) return [];
  const message = `${address} already answers, from the machine with the MAC address ${neighbour}. Set ${FIELD}.address to a free one.`;
  return [{ check: "virtual IP", message }];
}
