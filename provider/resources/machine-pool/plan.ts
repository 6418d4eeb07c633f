// What has to happen to each host, from the arguments, the ledger and the Nodes.
import { qualifiedName } from "../../clients/kubernetes/objects";
import type { Deployed } from "../../framework/definition";
import { isCordonedByUs, type Node } from "../../clients/kubernetes/nodes/node";
import { plainVersion } from "../../clients/kubernetes/nodes/versions";
import { addressOf, canonical, hostsOf, isLeftAlone, isListed, isMaster } from "./hosts";
import { poolOf, relabelled, softwareOf } from "./node-marks";
import type { Args, Member, PoolShape } from "./schema";
import { sameSoftware, type Software, wantedSoftware } from "./software";
import type { Host } from "./spec";

export type Members = Record<string, Member>;
export type Nodes = ReadonlyMap<string, Node>;

export interface Work {
  join: Host[];
  relabel: Host[];
  upgrade: Host[];
  /** Addresses. */
  remove: string[];
  forget: string[];
}

/** A Node of the same name may be another machine's, or have passed to another pool. */
export function isNodeOf(args: Args, member: Member, node: Node): boolean {
  const pool = qualifiedName(args.metadata);
  return node.status?.nodeInfo?.machineID === member.machineId && (poolOf(node) ?? pool) === pool;
}

export function nodeOf(args: Args, member: Member | undefined, nodes: Nodes): Node | undefined {
  const node = member && nodes.get(member.node);
  return node && isNodeOf(args, member, node) ? node : undefined;
}

/** For a host that is in no ledger: an operator's, or one that is yet to be adopted. */
export function findNodeByAddress(address: string, nodes: Nodes): Node | undefined {
  return [...nodes.values()].find(({ status }) =>
    status?.addresses?.some((entry) => canonical(entry.address) === address),
  );
}

/** What the hosts run, by address. Under an operator, all that is known is what was asked for. */
export function deployed(
  previous: Pick<Deployed<PoolShape>, "args" | "mode" | "memory"> | undefined,
): Record<string, Partial<Member>> {
  if (previous?.mode !== "controller") return previous?.memory.ledger?.hosts ?? {};
  const { args } = previous;
  return Object.fromEntries(hostsOf(args).map((host) => [addressOf(host), { software: wantedSoftware(args, host) }]));
}

/** What a complete Node runs. Its kubelet has the last word on the version, in case someone changed that by hand. */
export function runningOn(node: Node | undefined): Software | undefined {
  const software = node && softwareOf(node);
  return software && { ...software, version: plainVersion(node.status?.nodeInfo?.kubeletVersion ?? software.version) };
}

export function leavers(args: Args, addresses: string[]): Pick<Work, "remove" | "forget"> {
  const wanted = new Set(hostsOf(args).map(addressOf));
  const leaving = addresses.filter((address) => !wanted.has(address));
  return {
    remove: leaving.filter((address) => !isLeftAlone(args, address)),
    forget: leaving.filter((address) => isListed(args.forgetHosts, address)),
  };
}

/** The hosts of the spec that are neither skipped nor forgotten. */
export function activeHosts(args: Args): Host[] {
  return hostsOf(args).filter((host) => !isLeftAlone(args, addressOf(host)));
}

export function planWork(args: Args, members: Members, nodes: Nodes): Work {
  const work: Work = { join: [], relabel: [], upgrade: [], ...leavers(args, Object.keys(members)) };
  for (const host of activeHosts(args)) {
    const node = nodeOf(args, members[addressOf(host)], nodes);
    const running = runningOn(node);
    if (!node || !running) {
      work.join.push(host);
      continue;
    }
    const isCurrent = sameSoftware(running, wantedSoftware(args, host));
    if (relabelled(node, args, host) || (isCurrent && isCordonedByUs(node))) work.relabel.push(host);
    // A host that an earlier run left out of service goes first, so that no further one is taken out beside it.
    if (!isCurrent) work.upgrade[isCordonedByUs(node) ? "unshift" : "push"](host);
  }
  return work;
}

export function maxUnavailable(args: Args): number {
  const limit = args.rollout?.maxUnavailable ?? 1;
  if (isMaster(args)) return 1;
  return typeof limit === "number" ? limit : Math.max(1, Math.floor((hostsOf(args).length * parseInt(limit)) / 100));
}
