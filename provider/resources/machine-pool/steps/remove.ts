import { cordon, uncordon } from "../../../clients/kubernetes/nodes/node";
import { assertRemovable, leaveEtcd } from "../control-plane/etcd";
import { handOverSnapshots } from "../control-plane/snapshots";
import { isMaster } from "../hosts";
import { HOSTS_AT_ONCE, type HostJob, type Job, onEachHost } from "../job";
import { hasDefected } from "../preflight/checks";
import { trustedAuthorities } from "../preflight/facts";
import type { Member } from "../schema";
import { deleteNode, drainNode, ownNode, recordSoftware } from "./nodes";
import { RELEASE } from "./scripts";

interface Leaver {
  address: string;
  member: Member;
}

function leaversOf({ ledger }: HostJob, addresses: string[]): Leaver[] {
  return Object.entries(ledger.hosts).flatMap(([address, member]) =>
    addresses.includes(address) ? { address, member } : [],
  );
}

async function reset({ access, args, ledger, context }: HostJob, { address, member }: Leaver): Promise<void> {
  const remote = await access.open(address, member);
  const keep = hasDefected(await trustedAuthorities(remote), ledger);
  await remote.change(RELEASE, { claim: ledger.claim, master: isMaster(args), keep });
  if (keep) context.log.warn(`${address} has joined another cluster since, so it leaves the pool without a reset.`);
}

/** For hosts whose cluster has gone, or goes with them. */
export function resetHosts(job: HostJob, addresses: string[]): Promise<void> {
  return onEachHost("reset", leaversOf(job, addresses), { atOnce: HOSTS_AT_ONCE }, (leaver) => reset(job, leaver));
}

export async function forgetHosts(job: Job, addresses: string[]): Promise<void> {
  const atOnce = isMaster(job.args) ? 1 : HOSTS_AT_ONCE;
  await onEachHost("forget", leaversOf(job, addresses), { atOnce }, async ({ address, member }) => {
    if (isMaster(job.args)) await leaveEtcd(job, address);
    await deleteNode(job, member);
    delete job.ledger.hosts[address];
  });
}

/** All are cordoned first, so that no pod moves to a host that is about to go. Those that stay are put back in service. */
export async function removeHosts(job: Job, addresses: string[], atOnce: number): Promise<void> {
  const leavers = leaversOf(job, addresses);
  if (leavers.length > 0 && isMaster(job.args)) {
    await assertRemovable(job, addresses);
    for (const { address, member } of leavers)
      await handOverSnapshots(job, await job.access.open(address, member), addresses);
  }
  const nodes = await Promise.all(leavers.map(({ member }) => ownNode(job, member)));
  const intact = new Set(nodes.flatMap((node) => node?.metadata.name ?? []));
  await Promise.all([...intact].map((name) => cordon(job.kube, name)));

  const remove = async (leaver: Leaver): Promise<void> => {
    const { address, member } = leaver;
    if (intact.has(member.node)) {
      await drainNode(job, member.node, { restore: true });
      await recordSoftware(job, member.node, undefined);
      intact.delete(member.node);
    }
    if (isMaster(job.args)) await leaveEtcd(job, address);
    await reset(job, leaver);
    await deleteNode(job, member);
    delete job.ledger.hosts[address];
  };
  try {
    await onEachHost("remove", leavers, { atOnce, stopOnFailure: true }, remove);
  } finally {
    await Promise.all([...intact].map((name) => uncordon(job.kube, name)));
  }
}
