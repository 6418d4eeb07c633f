// What the facts of a host say about joining it.
import { formatMs } from "../../../common/duration";
import { valueAt } from "../../../common/json";
import { listOf, quote } from "../../../common/text";
import { qualifiedName } from "../../../clients/kubernetes/objects";
import { objectName } from "../../../framework/schema/formats";
import { namesOwner } from "../../../framework/urn";
import type { Discovery } from "../../../clients/kubernetes/nodes/discovery";
import { isMasterNode, type Node } from "../../../clients/kubernetes/nodes/node";
import { isAtLeast } from "../../../clients/kubernetes/nodes/versions";
import { addressesOf, addressOf, isListed } from "../addresses";
import { type ClusterSettings, isTurnedOff } from "../cluster-settings";
import { isMaster } from "../hosts";
import { claimantOf } from "../membership";
import { poolOf } from "../node-labels";
import type { Nodes } from "../members";
import type { PoolArgs, PoolMembership } from "../schema";
import type { Host } from "../spec";
import type { HostFacts } from "./facts";

export interface PreflightProblem {
  check: string;
  message: string;
}

export interface PreflightInput {
  args: PoolArgs;
  membership: PoolMembership;
  nodes: Nodes;
  /** Absent while the cluster is yet to be created. */
  discovery?: Discovery;
  settings: ClusterSettings;
  /** Nodes of the cluster that belong to no pool may be taken as they are. */
  mayAdopt: boolean;
  /** The hosts that carry the claim belong to a pool that is being replaced, whose delete resets them. */
  beforeDelete?: boolean;
}

/**
 * - `fresh`: in no cluster.
 * - `reset`: holds what an unfinished join of ours left, or something that `resetHosts` gives up.
 * - `joined`: kubeadm has succeeded, and what follows it is missing.
 * - `adopt`: someone else has joined it to this cluster.
 */
export type JoinState = "fresh" | "reset" | "joined" | "adopt";

export const willRunKubeadm = (joinState: JoinState | undefined): boolean =>
  joinState === "fresh" || joinState === "reset";

/** The kubelet puts the name in a label. */
const MAX_NAME_LENGTH = 63;
const MAX_CLOCK_OFFSET_MS = 30_000;
const ARCHITECTURES = ["amd64", "arm64", "ppc64le", "s390x"];
const MACHINE_ID = /^[0-9a-f]{32}$/;

/** The Node that this machine has in the cluster, under whatever name. */
export function nodeOfMachine(facts: HostFacts, nodes: Nodes, address: string): Node | undefined {
  const isThisHost = ({ metadata, status }: Node): boolean =>
    status?.nodeInfo?.machineID === facts.machineId &&
    (metadata.name === facts.hostname || (status.addresses ?? []).some((entry) => entry.address === address));
  return [...nodes.values()].find(isThisHost);
}

/** A claim outlives a reset by hand, so only the CA that a host trusts says whose member it is now. */
export function joinedAnotherCluster(authorities: string[], { cluster }: PoolMembership): boolean {
  const ours = cluster?.authorities;
  return ours !== undefined && authorities.length > 0 && !authorities.some((hash) => ours.includes(hash));
}

function describeNewAddress(args: PoolArgs, former: string, address: string): string {
  return isMaster(args)
    ? `It is the master ${former} at a new address, but its etcd member and certificates name the old one. Give it that again. Or, if ` +
        `the other masters have a quorum, add ${former} to forgetHosts and ${address} to resetHosts, and it joins anew.`
    : `It has the machine id of ${former}. If it is that host at a new address, take ${former} out of spec.pool, skipHosts and ` +
        `forgetHosts, and it keeps its Node. If it is a copy, give it an /etc/machine-id of its own and add ${address} to resetHosts.`;
}

export function findJoinState(host: Host, facts: HostFacts, input: PreflightInput): JoinState | PreflightProblem {
  const { args, membership, nodes, discovery, mayAdopt } = input;
  const address = addressOf(host);
  const node = nodeOfMachine(facts, nodes, address);
  const pool = node && poolOf(node);
  const isClaimed = facts.claim === membership.claim;
  const inThisCluster = facts.caCertHashes.some((hash) => discovery?.caCertHashes.includes(hash));
  const inAnotherCluster = facts.caCertHashes.length > 0 && !inThisCluster;
  const holdsEtcd = isMaster(args) && facts.hasEtcdData;
  const refuse = (message: string): PreflightProblem => ({ check: "membership", message });
  const orReset = `To wipe that and join it, add ${address} to resetHosts.`;

  if (pool && pool !== qualifiedName(args.metadata))
    return refuse(
      `It is a host of the pool ${pool}. If this is that pool under a new name, give it an alias. To move the host, remove it there first, which resets it.`,
    );
  if (isClaimed && !(discovery && inAnotherCluster)) {
    const [former] =
      Object.entries(membership.hosts).find(
        ([other, member]) => other !== address && member.machineId === facts.machineId,
      ) ?? [];
    // The record of a join outlives a reset by hand.
    const isIntact = node || (!discovery && (holdsEtcd || !isMaster(args)));
    if (facts.joined && isIntact && !former) return "joined";
    // The plan announces a reset only for a member, or for a host in resetHosts. An unfinished join loses nothing.
    if (!facts.joined || input.beforeDelete || address in membership.hosts || isListed(args.resetHosts, address))
      return "reset";
    if (former) return refuse(describeNewAddress(args, former, address));
    return refuse(`It has been a Node of this pool before, and was not reset. ${orReset}`);
  }
  const claimant = JSON.stringify(claimantOf(facts.claim));
  if (holdsEtcd && !discovery && facts.claim) {
    return refuse(
      `It is a master of a cluster, and claimed by ${facts.claim}. Check that this is the stack and backend that you ` +
        `meant. To take that pool over, set adopt: ${claimant}, or adopt: true if it was released.`,
    );
  }
  if (holdsEtcd && !discovery) {
    return refuse(
      'It holds etcd data, and no cluster is created on such a host. If that data can go, run "kubeadm reset" on it.',
    );
  }
  if (!facts.claim && facts.clusterFiles.length === 0 && !holdsEtcd) return "fresh";
  if (inThisCluster && node && isMasterNode(node) !== isMaster(args)) {
    const role = isMasterNode(node) ? "master" : "worker";
    return refuse(
      `It is a ${role} of this cluster. List it in a pool of that role, or take it out of the cluster first.`,
    );
  }
  const mayTake = facts.claim ? namesOwner(args.adopt, claimantOf(facts.claim)) : mayAdopt;
  if (inThisCluster && node && mayTake) return "adopt";
  if (isListed(args.resetHosts, address)) return "reset";

  if (inThisCluster && node && facts.claim)
    return refuse(`It is claimed by ${facts.claim}. Set adopt: ${claimant} to take it from that owner as it is.`);
  if (inThisCluster && node)
    return refuse(
      `It is already the Node ${node.metadata.name} of this cluster. Set adopt to true to take it as it is.`,
    );
  if (inAnotherCluster)
    return refuse(`It is a member of another cluster${facts.claim && `, and claimed by ${facts.claim}`}. ${orReset}`);
  if (facts.claim) return refuse(`It is claimed by ${facts.claim}. ${orReset}`);
  return refuse(`It has ${facts.clusterFiles[0] ?? "etcd data"} from an earlier cluster. ${orReset}`);
}

/** The ports that other machines connect to, and those that only the host itself does. */
export function portsOf(args: PoolArgs): { external: number[]; local: number[] } {
  if (!isMaster(args)) return { external: [10250], local: [10248] };
  const api = valueAt(args.kubeadm?.joinConfiguration, ["controlPlane", "localAPIEndpoint", "bindPort"]) ?? 6443;
  return { external: [Number(api), 2379, 2380, 10250], local: [10248, 10257, 10259] };
}

/** From 1.35, kubeadm and the kubelet each refuse cgroup v1 unless they are told otherwise. */
export function hasOutdatedCgroups({ spec }: PoolArgs, facts: HostFacts): boolean {
  return facts.hasCgroupV1 && isAtLeast(spec.version, "1.35.0");
}

/** Whether the machine can be a Node at all. */
export function* checkRequirements(
  host: Host,
  facts: HostFacts,
  joinState: JoinState | undefined,
  { args, discovery, settings }: PreflightInput,
): Iterable<PreflightProblem> {
  if (facts.system !== "Linux" || !facts.hasSystemd) {
    yield {
      check: "system",
      message: `It runs ${facts.system}${facts.hasSystemd ? "" : " without systemd"}. Use Linux with systemd.`,
    };
  }
  if (!ARCHITECTURES.includes(facts.architecture)) {
    yield { check: "architecture", message: `It is ${facts.architecture}. Use ${listOf(ARCHITECTURES, "or")}.` };
  }
  if (hasOutdatedCgroups(args, facts) && joinState !== "adopt" && !isTurnedOff("failCgroupV1", args, settings)) {
    yield {
      check: "cgroups",
      message:
        'It uses cgroup v1, which Kubernetes refuses from 1.35. Boot it with systemd.unified_cgroup_hierarchy=1, or set setup.kubeletArgs["fail-cgroupv1"] to "false".',
    };
  }
  if (Math.abs(facts.clockOffsetMs) > MAX_CLOCK_OFFSET_MS) {
    const direction = facts.clockOffsetMs > 0 ? "ahead of" : "behind";
    yield {
      check: "clock",
      message: `Its clock is ${formatMs(Math.abs(facts.clockOffsetMs))} ${direction} this machine's. Set both by NTP.`,
    };
  }
  const { external, local } = portsOf(args);
  const busy =
    joinState === "fresh" ? [...external, ...local].filter((port) => facts.listeningPorts.includes(port)) : [];
  if (busy.length > 0) yield { check: "ports", message: `Something listens on ${listOf(busy.map(String))}. Stop it.` };

  for (const address of addressesOf(host).filter(
    (address) => facts.tools.includes("ip") && !(address in facts.addresses),
  )) {
    yield {
      check: "address",
      message: `No interface has ${address}. Give the host's own address, and any other way to it as publicIp.`,
    };
  }
  if (host.networkDevice && !facts.devices.includes(host.networkDevice)) {
    yield {
      check: "networkDevice",
      message: `It has no interface ${quote(host.networkDevice)}. Use ${listOf(facts.devices, "or")}.`,
    };
  }
  if (facts.reachesApi === false) {
    yield {
      check: "API server",
      message: `It cannot connect to ${discovery?.endpoint}. Check its routes, DNS and firewall.`,
    };
  }
}

export interface HostIdentity {
  address: string;
  node: string;
  machineId: string;
}

/** `others` are the pool's other hosts. A Node of this pool that none of them has is a leftover, and is replaced. */
export function* checkUniqueness(
  own: HostIdentity,
  others: HostIdentity[],
  { args, nodes }: PreflightInput,
): Iterable<PreflightProblem> {
  const isLeftover = (node: Node): boolean => poolOf(node) === qualifiedName(args.metadata);
  const foreignNodes = [...nodes.values()]
    .filter((node) => !isLeftover(node))
    .map((node) => ({
      address: `the Node ${node.metadata.name}`,
      node: node.metadata.name,
      machineId: node.status?.nodeInfo?.machineID,
    }))
    .filter((other) => other.node !== own.node || other.machineId !== own.machineId);
  const everyone = [...others, ...foreignNodes];

  const sameName = everyone.find((other) => other.node === own.node);
  if (!objectName.safeParse(own.node).success || own.node === "localhost") {
    yield { check: "hostname", message: `${quote(own.node)} cannot name a Node. Give it a DNS name of its own.` };
  } else if (own.node.length > MAX_NAME_LENGTH) {
    yield {
      check: "hostname",
      message: `${quote(own.node)} has ${own.node.length} characters, and a Node's name at most ${MAX_NAME_LENGTH}. Shorten it.`,
    };
  } else if (sameName) {
    yield {
      check: "hostname",
      message: `${quote(own.node)} is the name of ${sameName.address} too. Rename one, or remove the other first.`,
    };
  }
  const sameMachineId = everyone.find((other) => other.machineId === own.machineId);
  if (sameMachineId || !MACHINE_ID.test(own.machineId)) {
    const problem = sameMachineId ? `is that of ${sameMachineId.address} too` : "is not set";
    yield {
      check: "machine id",
      message: `Its /etc/machine-id ${problem}. Empty that file and run systemd-machine-id-setup.`,
    };
  }
}

export function formatProblems(rows: (PreflightProblem & { address: string })[]): string {
  const all = [{ address: "HOST", check: "CHECK", message: "PROBLEM" }, ...rows];
  const width = (column: "address" | "check"): number => Math.max(...all.map((row) => row[column].length));
  return all
    .map(
      (row) =>
        `  ${row.address.padEnd(width("address"))}  ${row.check.padEnd(width("check"))}  ${row.message.replaceAll("\n", "\n  ")}`,
    )
    .join("\n");
}
