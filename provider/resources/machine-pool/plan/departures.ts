// The part of a move that falls to the pool which a host leaves. It touches nothing, and keeps the host until the other
// pool has put its own label on the Node.
import { ownerOf } from "../../../clients/kubernetes/annotations";
import { qualifiedName } from "../../../clients/kubernetes/objects";
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error, info, warning } from "../../../framework/diagnostics";
import { ifKnown } from "../../../framework/unknown";
import { parseUrn } from "../../../framework/urn";
import { addressOf, isListed } from "../addresses";
import { hostsOf, isLeftAlone } from "../hosts";
import { nodeOf, type Nodes, runningOn } from "../members";
import { membershipOn } from "../membership";
import { poolOf } from "../node-labels";
import { type DeclaredPool, explainReset, type ProgramPools, sharesCluster, sharesStore } from "../outline";
import type { PoolArgs, PoolMember, PoolMembership } from "../schema";
import { moveEffect, POOL_PATH } from "./effects";
import type { MoveInput, Moves } from "./input";

export const HAS_NOT_JOINED = "it has no complete Node";

/** The pool whose label is on a member's Node. */
export function findLabelledPool({ node: name, machineId }: PoolMember, nodes: Nodes): string | undefined {
  const node = nodes.get(name);
  return node && node.status?.nodeInfo?.machineID === machineId ? poolOf(node) : undefined;
}

/**
 * The membership with no move under way. A host is the pool's whose label its Node has, so this undoes a move that has
 * not come that far, and forgets a host that has gone. `listed` are the hosts that the pool is to have.
 */
export function settleMoves(
  args: PoolArgs,
  { leaving, ...membership }: PoolMembership,
  listed: readonly string[],
  nodes: Nodes | undefined,
): PoolMembership {
  const isLabelledOurs = (member: PoolMember, known: Nodes): boolean =>
    findLabelledPool(member, known) === qualifiedName(args.metadata);
  const stays = ([address, member]: [string, PoolMember]): boolean => {
    if (!nodes || isLabelledOurs(member, nodes)) return true;
    return !member.from && (listed.includes(address) || findLabelledPool(member, nodes) === undefined);
  };
  const isBack = ([address, member]: [string, PoolMember]): boolean =>
    nodes ? isLabelledOurs(member, nodes) : listed.includes(address);
  const hosts = [...Object.entries(membership.hosts).filter(stays), ...Object.entries(leaving ?? {}).filter(isBack)];
  return { ...membership, hosts: Object.fromEntries(hosts) };
}

/** The refusal of a move that needs a reset. Both pools word it alike. */
export function refuseReset(address: string, from: string, to: string, reason: string, mayOrder = true): Diagnostic {
  const orOrder = mayOrder ? `, or give ${quote(to)} the option dependsOn with ${quote(from)}` : "";
  return error(
    POOL_PATH,
    `${address} goes from the pool ${quote(from)} to ${quote(to)}, which needs a reset, since ${reason}. ` +
      `Remove it in one deployment and add it in the next${orOrder}.`,
  );
}

/** The pools that may turn out to list any host. */
function listUnsettledPools({ own, others }: ProgramPools): DeclaredPool[] {
  return others.filter((other) => other.missing && explainReset(own, other, "") === undefined);
}

/** The pool that lists a host. In another cluster, an address is the same machine only if both dial it directly. */
function findDestination({ own, others }: ProgramPools, address: string): DeclaredPool | undefined {
  const listing = others.filter(({ addresses }) => addresses.includes(address));
  const isDirect = ({ isRouted, isForOperator }: DeclaredPool): boolean => !isRouted && !isForOperator;
  return (
    listing.find((other) => sharesCluster(own, other)) ??
    listing.find((other) => (isDirect(own) && isDirect(other)) || (sharesStore(own, other) && other.order === "after"))
  );
}

/** The host came from that pool, which has not been deployed since. */
function isUnawareOfLoss({ name }: DeclaredPool, address: string, { pools }: MoveInput): boolean {
  return pools.some((pool) => {
    const member = parseUrn(ownerOf(pool) ?? "").name === name && membershipOn(pool)?.hosts[address];
    return member && !member.from;
  });
}

function warnOfUnchangedPool({ name }: DeclaredPool, address: string): Diagnostic {
  return warning(
    POOL_PATH,
    `The pool ${quote(name)} has not noticed that it lost ${address}, and takes it back only in an update. If it has none, run \`pulumi up --refresh\`.`,
  );
}

/** Puts each host that another pool is to take among those that are `leaving`, where no step looks. */
export function planDepartures(input: MoveInput, moves: Moves): void {
  const { request, program, nodes, stage } = input;
  const { args } = request;
  const { membership, effects, diagnostics } = moves;
  const listed = ifKnown(() => new Set(hostsOf(args).map(addressOf)));
  const dropped = listed ? Object.entries(membership.hosts).filter(([address]) => !listed.has(address)) : [];
  const removed: string[] = [];
  for (const [address, member] of dropped) {
    const to = findDestination(program, address);
    if (!to) {
      if (!ifKnown(() => isLeftAlone(args, address) || isListed(args.resetHosts, address))) removed.push(address);
      continue;
    }
    const hasJoined = nodes ? runningOn(nodeOf(args, member, nodes)) : member.software;
    const reason = explainReset(program.own, to, address) ?? (hasJoined ? undefined : HAS_NOT_JOINED);
    if (!reason) {
      delete membership.hosts[address];
      membership.leaving = { ...membership.leaving, [address]: member };
      effects.push(moveEffect(address, `to the pool ${quote(to.name)}`));
      if (isUnawareOfLoss(to, address, input)) diagnostics.push(warnOfUnchangedPool(to, address));
    } else if (to.order === "after") {
      diagnostics.push(info(POOL_PATH, `${address} joins the pool ${quote(to.name)} anew, since ${reason}.`));
    } else {
      diagnostics.push(refuseReset(address, program.own.name, to.name, reason, to.order === undefined));
    }
  }

  const unsettled = removed.length > 0 ? listUnsettledPools(program) : [];
  if (unsettled.length === 0) return;
  moves.awaited.push(...unsettled);
  const [hosts, pools] = [listOf(removed), listOf(unsettled.map(({ name }) => quote(name)))];
  const cause = `spec.pool drops ${hosts}, and not all addresses of ${pools} are known yet`;
  diagnostics.push(
    stage === "deployment"
      ? error(
          POOL_PATH,
          `${cause}, so a move cannot be told from a removal. Run it again once they are. To remove a host in any case, add it to resetHosts.`,
        )
      : {
          ...warning(POOL_PATH, `${cause}. A host that turns out to be listed there is moved, not reset.`),
          notChecked: true,
        },
  );
}
