import { existsSync } from "node:fs";
import { FleetError } from "../../provider/common/errors";
import { notYet } from "../../provider/common/wait";
import { Workspace } from "../workspace";
import { script, systemProgram } from "./requirements";

export const BRIDGE_ADDRESS = "10.77.0.1";
export const POD_SUBNET = "10.244.0.0/16";
export const MOST_HOSTS = 200;

/** The address and the Pods' subnet of host `number`, from 1. */
export function addressesOf(number: number): { ip: string; podSubnet: string } {
  return { ip: `10.77.0.${10 + number}`, podSubnet: `10.244.${number}.0/24` };
}

/** The same at each boot, so that the neighbours' ARP caches stay right. */
export function macAddressOf(ip: string): string {
  return ["02:00", ...ip.split(".").map((part) => Number(part).toString(16).padStart(2, "0"))].join(":");
}

// Without an address of its own, a bridge would take a new one whenever a host comes or goes.
const BRIDGE = `
ip link set lo up
ip link add br0 address 02:00:0a:4d:00:01 type bridge
ip address add ${BRIDGE_ADDRESS}/24 dev br0
ip link set br0 up
# The bridge is every host's gateway, so its routes carry the traffic between Pods of different hosts.
echo 1 > /proc/sys/net/ipv4/ip_forward
printf 'route add %s\\n' "$@" | ip -batch -
touch network-ready
exec sleep infinity
`;

/** Makes the lab's network, which has no route out, and moves all later commands there. Returns its holder's id. */
export async function startNetwork(workspace: Workspace, hostCount: number): Promise<number> {
  const hosts = Array.from({ length: hostCount }, (_, index) => addressesOf(index + 1));
  const routes = hosts.map(({ ip, podSubnet }) => `${podSubnet} via ${ip}`);
  const { pid } = workspace.startServer("network", script('exec unshare --net "$@"', ...script(BRIDGE, ...routes)));
  await workspace.waitFor(
    "the lab's network",
    () => existsSync(workspace.path("network-ready")) || notYet("no bridge"),
  );
  if (!pid) throw new FleetError("The lab's network did not start.");
  workspace.entrance = [systemProgram("nsenter") ?? "nsenter", `--net=/proc/${pid}/ns/net`, "--"];
  return pid;
}
