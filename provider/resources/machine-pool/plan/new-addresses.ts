// A host at a new address is known by its machine id, which only the deployment reads.
import { listOf } from "../../../common/text";
import { type Diagnostic, info, warning } from "../../../framework/diagnostics";
import { type Effect, listTargets, type Verb } from "../../../framework/effects";
import { ifKnown } from "../../../framework/unknown";
import { addressesOf, addressOf, isListed } from "../addresses";
import { hostsOf, isMaster } from "../hosts";
import { findNodeByAddress, type Nodes } from "../members";
import type { PoolArgs, PoolMember } from "../schema";
import type { DeclaredHost, HostChanges } from "./changes";
import { HOST, hostEffect, listEvictionsByStep, POOL_PATH, possibly } from "./effects";
import { type HostStep, planHostSteps } from "./host-steps";
import { findHostChanges, type PlanInput } from "./input";

interface PossibleAddressChanges {
  added: DeclaredHost[];
  dropped: string[];
}

const NONE: PossibleAddressChanges = { added: [], dropped: [] };

/** Any of `added` may be one of `dropped`. Both are empty, or neither. */
export function findPossibleAddressChanges(
  args: PoolArgs,
  { join, remove }: HostChanges,
  nodes: Nodes = new Map(),
): PossibleAddressChanges {
  if (remove.length === 0) return NONE;
  const isAnotherNode = (address: string): boolean => {
    const name = findNodeByAddress(address, nodes)?.metadata.name;
    return name !== undefined && !remove.some(({ node }) => node === name);
  };
  const added = join.filter(
    ({ address, isMember }) => !isMember && !isListed(args.resetHosts, address) && !isAnotherNode(address),
  );
  return added.length > 0 ? { added, dropped: remove.map(({ address }) => address) } : NONE;
}

function findUndecided({ args, request, observed, changes }: PlanInput): PossibleAddressChanges {
  if (request.mode !== "direct" || observed.stage === "deployment") return NONE;
  return ifKnown(() => findPossibleAddressChanges(args, changes, observed.cluster?.nodes)) ?? NONE;
}

/** What the plan would do to `added` if they were the hosts that it drops. Each of those is tried at one address. */
function listAlternativeEffects(input: PlanInput, { added, dropped }: PossibleAddressChanges): Effect[] {
  const { membership, observed, request } = input;
  const before = request.prior ? hostsOf(request.prior.args) : [];
  const asReaddressed = (address: string): PoolMember => {
    const member = membership.hosts[address] as PoolMember;
    const host = before.find((other) => addressOf(other) === address) ?? { ip: address };
    return { ...member, formerNodeIp: member.formerNodeIp ?? addressesOf(host).join() };
  };
  const verbs = new Set<Verb>(["restart"]);
  for (let first = 0; first < dropped.length; first += added.length) {
    const hosts = Object.fromEntries(
      added.map(({ address }, index) => [address, asReaddressed(dropped[(first + index) % dropped.length] ?? "")]),
    );
    const changes = findHostChanges(request, { ...membership, hosts }, observed.cluster);
    for (const { verb, target } of planHostSteps(request, changes, observed.cluster).flatMap(({ effects }) => effects))
      if (target.kind === HOST && target.name in hosts) verbs.add(verb);
  }
  return added.flatMap(({ address }) => [...verbs].map((verb) => hostEffect(verb, address)));
}

/**
 * The steps of a preview, in which what depends on the answer is only possible. The guards must not make a user give up
 * a pod or a volume that would stay, so they leave those to the deployment, which knows.
 */
export function allowForNewAddresses(input: PlanInput, steps: HostStep[]): HostStep[] {
  const undecided = findUndecided(input);
  if (undecided.added.length === 0 || isMaster(input.args)) return steps;
  const isAdded = ({ target }: Effect): boolean =>
    target.kind === HOST && undecided.added.some(({ address }) => address === target.name);
  const postpone = (effect: Effect): Effect =>
    possibly(effect.verb === "evict" && !ifKnown(() => input.args.allowPodLoss) ? { ...effect, loss: false } : effect);
  return steps.map((step) => {
    if (step.action === "remove") return { ...step, effects: step.effects.map(postpone) };
    if (step.action !== "join") return step;
    const effects = step.effects.map((effect) => (isAdded(effect) ? possibly(effect) : effect));
    return {
      ...step,
      effects: [...effects, ...(ifKnown(() => listAlternativeEffects(input, undecided)) ?? []).map(possibly)],
    };
  });
}

export function* notePossibleNewAddresses(input: PlanInput): Iterable<Diagnostic> {
  const { added, dropped } = findUndecided(input);
  if (added.length === 0) return;
  const question = `${listOf(
    added.map(({ address }) => address),
    "or",
  )} is ${listOf(dropped, "or")} at a new address`;
  if (isMaster(input.args)) {
    yield info(
      POOL_PATH,
      `If ${question}, the deployment is refused, since a master has to join again for that. Add its old address to forgetHosts and its new one to resetHosts.`,
    );
    return;
  }
  yield info(
    POOL_PATH,
    `Only the deployment can tell, by the machine id, whether ${question}. Such a host keeps its Node, pods and ` +
      "volumes, and its kubelet restarts. Any other is removed, or joins.",
  );
  const workloads = input.observed.cluster?.workloads ?? { pods: [], jobs: [] };
  const lost = listEvictionsByStep(input.changes, workloads).remove.filter(({ loss }) => loss);
  if (lost.length === 0 || input.args.allowPodLoss) return;
  yield warning(
    ["allowPodLoss"],
    `A removal would evict pods that nothing makes again: ${listTargets(lost)}. Unless their host only has a new ` +
      "address, the deployment is refused. Let them end then, or set allowPodLoss to true.",
  );
}
