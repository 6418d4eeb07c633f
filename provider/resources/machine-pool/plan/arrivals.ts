// The part of a move that falls to the pool which takes a host. Once the host counts as a member, the pool's usual plan
// finds the labels, taints and software that it lacks.
import { MODE_ANNOTATION, ownerOf, stackIdOf } from "../../../clients/kubernetes/annotations";
import { qualifiedName } from "../../../clients/kubernetes/objects";
import { quote } from "../../../common/text";
import { type Diagnostic, error, warning } from "../../../framework/diagnostics";
import type { Live } from "../../../framework/types";
import { ifKnown } from "../../../framework/unknown";
import { parseUrn, stackNameOf } from "../../../framework/urn";
import { addressOf } from "../addresses";
import { hostsOf, isMaster, routeTo } from "../hosts";
import { runningOn } from "../members";
import { membershipOn } from "../membership";
import { type DeclaredPool, explainReset, sharesCluster } from "../outline";
import type { HostSoftware, PoolMember, PoolMembership, PoolTypes } from "../schema";
import type { Host } from "../spec";
import { findLabelledPool, HAS_NOT_JOINED, refuseReset } from "./departures";
import { moveEffect, POOL_PATH } from "./effects";
import type { MoveInput, Moves } from "./input";
import { checkVersionStep } from "./versions";

/** Another pool of this stack. */
interface Sibling {
  object: Live<PoolTypes>;
  membership: PoolMembership;
  /** The logical name. */
  name: string;
  /** Absent if the program no longer has it. */
  declared?: DeclaredPool;
}

/** The pool that has a host now. */
interface Source extends Sibling {
  member: PoolMember;
  /** Absent if the host has no complete Node in this pool's cluster. */
  running?: HostSoftware;
}

/** Release 0.1 wrote no stack id. Such a pool is this stack's if the program declares it. */
function listSiblings({ request, program, pools }: MoveInput): Sibling[] {
  return pools.flatMap((object) => {
    const [owner, stackId] = [ownerOf(object), stackIdOf(object)];
    if (!owner || object.metadata.annotations?.[MODE_ANNOTATION] !== "direct") return [];
    const { name } = parseUrn(owner);
    const declared = program.others.find((other) => other.name === name);
    const isOurs = stackId
      ? stackId === request.runningStackId
      : declared && stackNameOf(owner) === stackNameOf(request.urn);
    const membership = isOurs && membershipOn(object);
    return membership ? { object, membership, name, declared } : [];
  });
}

/** Several pools may remember a host. The label on its Node decides, and else the one that has it for good. */
function findSource(address: string, siblings: Sibling[], { nodes }: MoveInput): Source | undefined {
  const sources = siblings.flatMap((sibling): Source[] => {
    const member = sibling.membership.hosts[address] ?? sibling.membership.leaving?.[address];
    if (!member) return [];
    if (!nodes) return [{ ...sibling, member, running: member.software }];
    const labelled = findLabelledPool(member, nodes);
    if (labelled === qualifiedName(sibling.object.metadata))
      return [{ ...sibling, member, running: runningOn(nodes.get(member.node)) }];
    return labelled || member.from || !sibling.membership.hosts[address] ? [] : [{ ...sibling, member }];
  });
  return sources.find(({ membership, member }) => membership.hosts[address] && !member.from) ?? sources[0];
}

function refuseListedTwice(address: string, source: Source, { program }: MoveInput): Diagnostic | undefined {
  const { own, others } = program;
  const rival = source.declared?.ignoresHosts
    ? source.declared
    : others.find(
        (other) => other.addresses.includes(address) && (other === source.declared || sharesCluster(own, other)),
      );
  if (!rival) return undefined;
  const pool = rival === source.declared ? qualifiedName(source.object.metadata) : rival.name;
  const hint = rival.addresses.includes(address)
    ? "List it in one of them."
    : "Its option ignoreChanges keeps it there.";
  return error(POOL_PATH, `spec.pool has ${address}, which is a host of the pool ${pool} of this program too. ${hint}`);
}

/** Why the host has to be reset, going by what the cluster holds. */
function explainLiveReset({ object, membership, running }: Source, input: MoveInput): string | undefined {
  const { request, clusterId } = input;
  const wasMaster = object.spec?.role === "master";
  if (wasMaster || isMaster(request.args))
    return wasMaster && isMaster(request.args) ? "it is a master" : "its role changes";
  if (request.mode === "controller") return "an operator runs one of the pools";
  if (clusterId && membership.cluster?.id !== clusterId) return "the pools' hosts join different clusters";
  return running ? undefined : HAS_NOT_JOINED;
}

/** Returns why the host cannot come in place, or `"reset"` if the other pool resets it before this one is deployed. */
function judgeArrival(address: string, source: Source, input: MoveInput): Diagnostic | "reset" | undefined {
  const { own } = input.program;
  const { name, declared, running } = source;
  const listedTwice = refuseListedTwice(address, source, input);
  if (listedTwice) return listedTwice;

  const agreed = declared && explainReset(declared, own, address);
  const reason = agreed ?? explainLiveReset(source, input);
  if (reason) {
    // The other pool resets a host only for a reason that it can see itself.
    const isSeenByBoth = declared !== undefined && (agreed !== undefined || reason === HAS_NOT_JOINED);
    if (isSeenByBoth && declared.order === "before") return "reset";
    return refuseReset(address, name, own.name, reason, isSeenByBoth && declared.order === undefined);
  }
  const [tooFar] = ifKnown(() => checkVersionStep(input.request.args, running?.version ?? "")) ?? [];
  const orReset = "To reset it instead, remove it in one deployment and add it in the next.";
  return (
    tooFar && {
      ...tooFar,
      message: `${address} cannot move from the pool ${quote(name)}: ${tooFar.message} ${orReset}`,
    }
  );
}

function addArrival(host: Host, source: Source, { nodes, stage }: MoveInput, moves: Moves): void {
  const { object, member, running, name, declared } = source;
  const { membership } = moves;
  const address = addressOf(host);
  const before = nodes ? undefined : object.spec?.pool?.find((other) => addressOf(other) === address);
  const from = { pool: qualifiedName(object.metadata), taints: before?.taints };
  membership.hosts[address] = { ...member, ...ifKnown(() => routeTo(host)), software: running, from };
  const claims = [source.membership.claim, ...((member.from && source.membership.formerClaims) ?? [])];
  membership.formerClaims = [...new Set([...(membership.formerClaims ?? []), ...claims])];
  moves.effects.push(moveEffect(address, `from the pool ${quote(name)}`));
  if (!declared?.missing) return;

  moves.awaited.push(declared);
  const cause = `spec.pool has ${address}, a host of the pool ${quote(name)}, not all of whose addresses are known yet.`;
  moves.diagnostics.push(
    stage === "deployment"
      ? error(POOL_PATH, `${cause} Run it again once they are.`)
      : { ...warning(POOL_PATH, `${cause} The deployment is refused if both list it.`), notChecked: true },
  );
}

/** Makes a member of each listed host that another pool of this stack gives up. */
export function planArrivals(input: MoveInput, moves: Moves): void {
  const { request, nodes, stored } = input;
  const siblings = listSiblings(input);
  const planArrival = (host: Host): void => {
    const address = addressOf(host);
    const member = moves.membership.hosts[address];
    const mayHaveLeft = member && (nodes ? findLabelledPool(member, nodes) : stored.leaving?.[address]);
    if (member && !mayHaveLeft) return;
    const source = findSource(address, siblings, input);
    if (!source) return;
    const verdict = judgeArrival(address, source, input);
    if (!verdict) addArrival(host, source, input, moves);
    else if (verdict !== "reset") {
      moves.diagnostics.push(verdict);
      moves.refused.push(address);
    }
  };
  const hosts = siblings.length > 0 ? (ifKnown(() => hostsOf(request.args)) ?? []) : [];
  for (const index of hosts.keys()) ifKnown(() => planArrival(hosts[index] as Host));
}
