// The plan of a pool's create or update.
import { MODE_ANNOTATION, ownerOf } from "../../../clients/kubernetes/annotations";
import { type ObjectRef, qualifiedName } from "../../../clients/kubernetes/objects";
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error, runChecks, warning } from "../../../framework/diagnostics";
import type { Effect } from "../../../framework/effects";
import type { Plan } from "../../../framework/hooks";
import type { Summary } from "../../../framework/types";
import { ifKnown } from "../../../framework/unknown";
import { suggestAlias } from "../../../framework/urn";
import { allocationOf, holderOf, hostnameOf, INVENTORY, type Inventory, isHeldByMachine } from "../inventory";
import { memberError, MEMBERS_PATH, readKnownMembers, type WithMembers } from "./checks";
import { maxUnavailableOf, membersOf } from "./manifest";
import type { ObservedPools, PoolDeployRequest } from "./observe";
import { type Args, type LivePool, POOL } from "./schema";

export type PoolStep = { effects?: Effect[] } & (
  | { action: "writeObject" | "deleteObject" }
  /** Puts the pool's annotation on these hosts and on no others, and counts them. */
  | { action: "annotateMembers"; members: string[] }
  | { action: "unannotateMembers" }
);

const MOVE_HINT = "Remove it there first. To move it in one deployment, make this pool depend on that one.";

export function planDeploy(request: PoolDeployRequest, observed: ObservedPools | undefined): Plan<PoolStep> {
  const diagnostics = runChecks([checkDeclaredPools], request);
  if (observed) diagnostics.push(...runChecks(OBSERVED_CHECKS, request, observed));
  const removed = ifKnown(() => findRemovedHosts(request.args, observed?.inventories ?? [])) ?? [];
  const steps: PoolStep[] = [{ action: "writeObject", effects: removed.filter(isHeldByMachine).map(describeRemoval) }];
  if (request.mode === "direct") {
    const effects = removed.filter((host) => !isHeldByMachine(host)).map(describeRemoval);
    steps.push({ action: "annotateMembers", members: memberNamesOf(request.args), effects });
  }
  return { steps, diagnostics };
}

function describeRemoval(host: Inventory): Effect {
  const target = { kind: INVENTORY.kind, name: host.metadata.name };
  if (!isHeldByMachine(host)) return { verb: "release", target };
  return { verb: "orphan", target: { ...target, detail: `held by ${holderOf(host)}` }, loss: true };
}

function memberNamesOf(args: WithMembers): string[] {
  return readKnownMembers(args, ({ name }) => name).map(([, name]) => name);
}

/** The hosts that have the pool's annotation and are no longer listed. */
function findRemovedHosts({ metadata, spec }: Args, inventories: readonly Inventory[]): Inventory[] {
  const kept = new Set(spec.machineInventories.map(({ name }) => name));
  return inventories.filter((host) => allocationOf(host).pool === metadata.name && !kept.has(host.metadata.name));
}

function* checkSharedMembers(args: Args, pool: string, members: string[], hint = MOVE_HINT): Iterable<Diagnostic> {
  const taken = new Set(members);
  for (const [index, name] of readKnownMembers(args, (member) => member.name)) {
    if (!taken.has(name)) continue;
    yield memberError(index, `is ${quote(name)}, which is a member of the pool ${quote(pool)}. ${hint}`, "name");
  }
}

/** For each name and hostname of a member, the program's pools that have it. */
const poolsByHost: Summary<Args, Map<string, Map<string, ObjectRef>>> = {
  create: () => new Map(),
  add(pools, args) {
    const ref = { name: args.metadata.name, namespace: args.metadata.namespace };
    for (const host of namesAndHostnamesOf(args)) {
      pools.set(host, (pools.get(host) ?? new Map<string, ObjectRef>()).set(qualifiedName(ref), ref));
    }
  },
};

function namesAndHostnamesOf(args: Args): string[] {
  return [...memberNamesOf(args), ...readKnownMembers(args, hostnameOf).map(([, hostname]) => hostname)];
}

/** The program's other pools that may have a host or a hostname in common with this one. */
function findDeclaredRivals({ args, program }: PoolDeployRequest): Args[] {
  const pools = program.summarize(POOL.kind, poolsByHost);
  const refs = new Map(namesAndHostnamesOf(args).flatMap((host) => [...(pools.get(host) ?? [])]));
  return [...refs.values()].flatMap((ref) => program.find<Args>(POOL.kind, ref) ?? []);
}

function* checkDeclaredPools(request: PoolDeployRequest): Iterable<Diagnostic> {
  const { args } = request;
  for (const other of findDeclaredRivals(request)) {
    if (other.metadata.namespace !== args.metadata.namespace) continue;
    yield* checkSharedMembers(args, other.metadata.name, memberNamesOf(other));
  }
}

/** Leaves out those that the program declares, which are compared as they will be, and the one that this replaces. */
function findOtherLivePools(request: PoolDeployRequest, { pools }: ObservedPools): LivePool[] {
  const { args, program } = request;
  const isReplaced = (pool: LivePool): boolean => request.isOwn(pool) && args.onDelete !== "release";
  return pools.filter(
    (pool) =>
      qualifiedName(pool.metadata) !== qualifiedName(args.metadata) &&
      !isReplaced(pool) &&
      !program.find(POOL.kind, pool.metadata),
  );
}

/** A new pool that lists the hosts of another in its own stack has probably been given a new logical name. */
function suggestRename(pool: LivePool, { urn, prior }: PoolDeployRequest): string | undefined {
  const owner = ownerOf(pool);
  const advice = prior || owner === undefined ? undefined : suggestAlias(urn, owner);
  return advice && `${advice} To move a free host, remove it there and make this pool depend on that one.`;
}

function* checkLivePools(request: PoolDeployRequest, observed: ObservedPools): Iterable<Diagnostic> {
  const { args } = request;
  for (const pool of findOtherLivePools(request, observed)) {
    if (pool.metadata.namespace !== args.metadata.namespace) continue;
    const members = membersOf(pool).map(({ name }) => name);
    yield* checkSharedMembers(args, pool.metadata.name, members, suggestRename(pool, request));
  }
}

/** Hosts in direct mode all join one cluster, whatever their pool and namespace. */
function* checkSharedHostnames(request: PoolDeployRequest, observed: ObservedPools): Iterable<Diagnostic> {
  const { args, mode } = request;
  if (mode !== "direct") return;
  const live = findOtherLivePools(request, observed)
    .filter(({ metadata }) => metadata.annotations?.[MODE_ANNOTATION] !== "controller")
    .map((pool) => ({ metadata: pool.metadata, spec: { machineInventories: membersOf(pool) } }));
  const declared = findDeclaredRivals(request).filter((other) => ifKnown(() => other.mode !== "controller"));
  const indexOf = new Map(readKnownMembers(args, hostnameOf).map(([index, hostname]) => [hostname, index]));
  for (const other of [...live, ...declared]) {
    for (const [theirs, hostname] of readKnownMembers(other, hostnameOf)) {
      const index = indexOf.get(hostname);
      if (index === undefined) continue;
      const isSameHost =
        other.metadata.namespace === args.metadata.namespace &&
        other.spec.machineInventories[theirs]?.name === args.spec.machineInventories[index]?.name;
      if (isSameHost) continue;
      yield memberError(
        index,
        `has the hostname ${quote(hostname)}, as a host of the pool ${qualifiedName(other.metadata)} has, so both would be one Node. Give each its own hostname.`,
      );
    }
  }
}

function* checkMembersExist({ args }: PoolDeployRequest, { inventories }: ObservedPools): Iterable<Diagnostic> {
  const registered = new Set(inventories.map(({ metadata }) => metadata.name));
  const missing = memberNamesOf(args).filter((name) => !registered.has(name));
  if (missing.length === 0) return;
  yield warning(
    MEMBERS_PATH,
    `spec.machineInventories has ${listOf(missing.map(quote))}, but the namespace ${quote(args.metadata.namespace)} ` +
      "has no such MachineInventory. A member counts as unavailable until its host registers.",
  );
}

function* warnOfOtherHolders({ args }: PoolDeployRequest, { inventories }: ObservedPools): Iterable<Diagnostic> {
  const members = new Set(memberNamesOf(args));
  const taken = inventories
    .filter((host) => members.has(host.metadata.name) && holderOf(host) && !isHeldByMachine(host))
    .map((host) => `${host.metadata.name} is held by ${holderOf(host)}`);
  if (taken.length === 0) return;
  yield warning(
    MEMBERS_PATH,
    `spec.machineInventories has hosts that something else uses: ${listOf(taken)}. A machine will take and wipe ` +
      "such a host once it is let go. Take it off the list if that is not meant.",
  );
}

/** The object keeps this value in an annotation, which the framework's check of an adopted spec does not see. */
function* checkAdoptedMaxUnavailable({ args, adopting, object }: PoolDeployRequest): Iterable<Diagnostic> {
  if (!adopting || !object || args.maxUnavailable !== 1 || maxUnavailableOf(object) === 1) return;
  yield error(
    ["maxUnavailable"],
    `Adopting it would drop its maxUnavailable of ${maxUnavailableOf(object)}. Declare that, adopt it as it is, and edit it afterwards.`,
  );
}

function* checkClusterName(_: PoolDeployRequest, { clusterNameProblem }: ObservedPools): Iterable<Diagnostic> {
  if (clusterNameProblem) yield error(["spec", "clusterName"], clusterNameProblem);
}

const OBSERVED_CHECKS = [
  checkLivePools,
  checkSharedHostnames,
  checkMembersExist,
  warnOfOtherHolders,
  checkAdoptedMaxUnavailable,
  checkClusterName,
];
