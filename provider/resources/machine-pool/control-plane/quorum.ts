import { listOf } from "../../../common/text";

export interface EtcdMember {
  id: string;
  /** Empty for one that was added and has never started. */
  name: string;
  address: string;
  clientUrl?: string;
  isLearner: boolean;
  healthy: boolean;
}

const HINT = "Repair it, or take it out of spec.pool and add it to forgetHosts.";

/** The pool's address for a member. etcd may use another of the host's, but it is named after the Node. */
export function hostOfMember(name: string, peer: string, hosts: Record<string, { node: string }>): string {
  return peer in hosts ? peer : (Object.keys(hosts).find((address) => hosts[address]?.node === name) ?? peer);
}

function hasQuorum(members: EtcdMember[]): boolean {
  const voters = members.filter((member) => !member.isLearner);
  return voters.filter((member) => member.healthy).length > voters.length / 2;
}

function listUnhealthy(members: EtcdMember[]): string[] {
  return members.filter((member) => !member.healthy || member.isLearner).map((member) => member.address);
}

/** A join and an upgrade each leave etcd one member short for a moment, so none may be missing already. */
export function checkEtcdHealth(members: EtcdMember[]): string | undefined {
  const unhealthy = listUnhealthy(members);
  return unhealthy.length > 0 ? `etcd is not healthy on ${listOf(unhealthy)}. ${HINT}` : undefined;
}

/** Why the members at `addresses` cannot leave, in that order. */
export function checkEtcdRemoval(members: EtcdMember[], addresses: string[]): string | undefined {
  let left = members;
  for (const address of addresses.filter((address) => members.some((member) => member.address === address))) {
    if (!hasQuorum(left))
      return "etcd has no quorum, so no member can be removed. Bring a master back, or restore a snapshot.";
    left = left.filter((member) => member.address !== address);
    if (left.length === 0)
      return `${address} would be the last member of etcd, and the cluster would end with it. Keep one master.`;
    if (!hasQuorum(left))
      return `Without ${address} etcd would lose its quorum, since it is not healthy on ${listOf(listUnhealthy(left))}. ${HINT}`;
  }
  return undefined;
}
