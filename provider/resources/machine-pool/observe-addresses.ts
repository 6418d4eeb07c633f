// Tells, over SSH, a worker that has a new address from a new host that takes another's place.
import { FleetError } from "../../common/errors";
import { listOf } from "../../common/text";
import type { ReadContext } from "../../framework/hooks";
import { isMaster, routeTo } from "./hosts";
import { probeHosts } from "./logins";
import type { Nodes } from "./members";
import { HOSTS_AT_ONCE, onEachHost, withPoolOperation } from "./operation";
import type { DeclaredHost } from "./plan/changes";
import { findHostChanges, type PoolDeployRequest } from "./plan/input";
import { findPossibleAddressChanges } from "./plan/new-addresses";
import { joinedAnotherCluster } from "./preflight/checks";
import { gatherFacts } from "./preflight/facts";
import type { PoolMember, PoolMembership } from "./schema";
import { KUBELET_FLAGS } from "./steps/scripts";

type Context = ReadContext<PoolDeployRequest>;

interface AddressChange {
  from: string;
  to: string;
  member: PoolMember;
}

const READ_NODE_IP = `grep -so -e '--node-ip=[^ "]*' ${KUBELET_FLAGS} | cut -d = -f 2`;

const describeCopy = (address: string): string =>
  `If ${address} is a copy, stop its kubelet, give it a hostname and an /etc/machine-id of its own, and add it to resetHosts.`;

/** The membership with each such host under its new address. Nothing is written. */
export async function followNewAddresses(
  context: Context,
  membership: PoolMembership,
  nodes: Nodes,
): Promise<PoolMembership> {
  const { request, stage } = context;
  if (stage !== "deployment" || request.mode !== "direct" || isMaster(request.args)) return membership;
  const { added, dropped } = findPossibleAddressChanges(
    request.args,
    findHostChanges(request, membership, { nodes }),
    nodes,
  );
  if (added.length === 0) return membership;
  const changes = await identifyHosts(context, membership, added, dropped);
  await assertNoCopies(context, membership, changes);
  const staying = Object.entries(membership.hosts).filter(([address]) => !changes.some(({ from }) => from === address));
  const moved = changes.map(({ to, member }) => [to, member] as const);
  return { ...membership, hosts: Object.fromEntries([...staying, ...moved]) };
}

/** A machine id can be read and copied, so the host also has to carry the pool's claim and prove its host key. */
async function identifyHosts(
  context: Context,
  membership: PoolMembership,
  added: DeclaredHost[],
  dropped: string[],
): Promise<AddressChange[]> {
  const isPinned = context.request.args.ssh?.knownHosts !== undefined;
  const changes: AddressChange[] = [];
  await withPoolOperation(context, membership, ({ ssh }) =>
    onEachHost("identify", added, { atOnce: HOSTS_AT_ONCE }, async ({ address, host }) => {
      const remote = await ssh.open(address, routeTo(host));
      const { machineId, claim, caCertHashes } = await gatherFacts(remote);
      const from = dropped.find((other) => membership.hosts[other]?.machineId === machineId) ?? "";
      const former = membership.hosts[from];
      if (!former || claim !== membership.claim || joinedAnotherCluster(caCertHashes, membership)) return;
      const { hostKey } = remote.session;
      if (hostKey !== former.hostKey && !isPinned) {
        throw new FleetError(
          `It has the machine id of ${from}, but its host key is ${hostKey}, not ${former.hostKey}. If it is that ` +
            `machine with a new key, put the key in ssh.knownHosts. ${describeCopy(address)}`,
        );
      }
      const formerNodeIp = former.formerNodeIp ?? ((await remote.read(READ_NODE_IP)).trim() || from);
      changes.push({ from, to: address, member: { ...former, ...routeTo(host), hostKey, formerNodeIp } });
    }),
  );
  return changes;
}

/** A copy of a disk has the claim and the key as well. It shows by the original, unless that is off. */
async function assertNoCopies(context: Context, membership: PoolMembership, changes: AddressChange[]): Promise<void> {
  const formerAddresses = [...new Set(changes.map(({ from }) => from))];
  const atFormerAddress = await probeHosts(context, membership, formerAddresses, gatherFacts);
  for (const { from, to, member } of changes) {
    const facts = atFormerAddress.get(from);
    const isOtherMachine =
      facts && !(facts instanceof FleetError) && facts.machineId === member.machineId && !(to in facts.addresses);
    const twins = changes.filter((other) => other.from === from).map((other) => other.to);
    if (!isOtherMachine && twins.length === 1) continue;
    throw new FleetError(
      `${listOf([...(isOtherMachine ? [from] : []), ...twins.sort()])} answer with one machine id, that of the Node ` +
        `${member.node}, so no host was changed. List a machine once. ${describeCopy(to)}`,
    );
  }
}
