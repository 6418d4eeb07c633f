import { listOf } from "../../../common/text";

/** A member of etcd, as far as its quorum goes. */
export interface Voter {
  address: string;
  healthy: boolean;
  isLearner?: boolean;
  /** It may be switched off at any moment. */
  inMaintenance?: boolean;
}

export interface EtcdMember extends Voter {
  id: string;
  /** Empty for one that was added and has never started. */
  name: string;
  clientUrl?: string;
}

const HINT = "Repair it, or take it out of spec.pool and add it to forgetHosts.";

/** The pool's address for a member. etcd may use another of the host's, but it is named after the Node. */
export function hostOfMember(name: string, peer: string, hosts: Record<string, { node: string }>): string {
  return peer in hosts ? peer : (Object.keys(hosts).find((address) => hosts[address]?.node === name) ?? peer);
}

function hasQuorum(members: Voter[]): boolean {
  const voters = members.filter((member) => !member.isLearner);
  return voters.filter((member) => member.healthy).length > voters.length / 2;
}

function listUnhealthy(members: Voter[]): string[] {
  return members.filter((member) => !member.healthy || member.isLearner).map((member) => member.address);
}

/** A join and a restart each leave etcd one member short for a moment, so none may be missing already. */
export function checkEtcdHealth(members: EtcdMember[]): string | undefined {
  const unhealthy = listUnhealthy(members);
  return unhealthy.length > 0 ? `etcd is not healthy on ${listOf(unhealthy)}. ${HINT}` : undefined;
}

/** Why etcd could not do without the masters in maintenance, and the one at `restarted` besides. */
export function checkQuorumWithout(members: Voter[], restarted?: string): string | undefined {
  const away = members.filter(({ inMaintenance }) => inMaintenance);
  const others = members.filter(({ inMaintenance }) => !inMaintenance);
  const left = members.map((member) => ({
    ...member,
    healthy: member.healthy && !member.inMaintenance && member.address !== restarted,
  }));
  if (away.length === 0 || hasQuorum(left)) return undefined;
  const down = listUnhealthy(others);
  const causes = [
    `maintenance has ${listOf(away.map(({ address }) => address))}, which may be off`,
    ...(down.length > 0 ? [`etcd is not healthy on ${listOf(down)}`] : []),
    ...(restarted ? ["this change restarts the other masters in turn"] : []),
  ];
  const count = `${left.filter(({ healthy, isLearner }) => healthy && !isLearner).length} of ${members.length}`;
  const hint = restarted
    ? "Make this change once the maintenance has ended."
    : down.length > 0 || away.length > 1
      ? "Bring the other masters back first, or add masters."
      : "Add masters first.";
  return `${causes.join(", and ")}. With ${count} members, etcd would lose its quorum. ${hint}`;
}

/** Why no master can be restarted now. Those in maintenance may be off, provided that etcd can spare one more. */
export function checkEtcdRestart(members: EtcdMember[]): string | undefined {
  const others = members.filter(({ inMaintenance }) => !inMaintenance);
  return checkEtcdHealth(others) ?? checkQuorumWithout(members, others[0]?.address);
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
    // Taking out a member that is down only helps.
    const wasHealthy = members.some((member) => member.address === address && member.healthy && !member.inMaintenance);
    const problem = wasHealthy ? checkQuorumWithout(left) : undefined;
    if (problem) return `${address} cannot leave: ${problem}`;
  }
  return undefined;
}
