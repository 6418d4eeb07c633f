// Checks between this pool and the others, of the program or in the cluster.
import { ownerOf } from "../../../clients/kubernetes/annotations";
import { qualifiedName } from "../../../clients/kubernetes/objects";
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error, warning } from "../../../framework/diagnostics";
import type { Live } from "../../../framework/types";
import { ifKnown } from "../../../framework/unknown";
import { stackNameOf, suggestAlias } from "../../../framework/urn";
import { addressesOf, addressOf } from "../addresses";
import { hostsOf, initializesCluster, isMaster, isSelfHosted } from "../hosts";
import type { PoolArgs, PoolTypes } from "../schema";
import { POOL_PATH } from "./effects";
import type { PlanInput } from "./input";

const CLASS_NAME = "MachinePool";

function listDeclaredPools({ request }: PlanInput): PoolArgs[] {
  return request.program.all<PoolArgs>(CLASS_NAME).filter((other) => ifKnown(() => other.metadata.name) !== undefined);
}

/** The program's pools of this cluster, also those that are given it in another way, as by a `kubeconfig` output. */
function listRelatedPools(input: PlanInput): PoolArgs[] {
  const { args, request } = input;
  const { clusterName } = args.spec;
  const isRelated = (other: PoolArgs): boolean =>
    ifKnown(() => other.spec.clusterName === clusterName && initializesCluster(other) !== initializesCluster(args)) ===
    true;
  return [
    ...listDeclaredPools(input),
    ...(clusterName ? request.program.anywhere<PoolArgs>(CLASS_NAME).filter(isRelated) : []),
  ];
}

function findRelatedPool(input: PlanInput, matches: (other: PoolArgs) => boolean): PoolArgs | undefined {
  return listRelatedPools(input).find((other) =>
    ifKnown(() => other.spec.clusterName === input.args.spec.clusterName && matches(other)),
  );
}

/** The pools in the cluster, less those that the program declares, whose objects may be out of date. */
function listUndeclaredPools(input: PlanInput): Live<PoolTypes>[] {
  const { args, request, observed } = input;
  const declared = [args, ...(request.replaces ? [request.replaces.args] : []), ...listDeclaredPools(input)];
  const names = new Set(declared.map(({ metadata }) => qualifiedName(metadata)));
  return (observed.otherPools ?? []).filter((pool) => !names.has(qualifiedName(pool.metadata)));
}

/** The version that this program gives the control plane of a worker pool, which the cluster may not have yet. */
export function findDeclaredControlPlaneVersion(input: PlanInput): string | undefined {
  return isMaster(input.args) ? undefined : findRelatedPool(input, isMaster)?.spec.version;
}

/** For a worker pool whose cluster cannot be asked: the version of the master pool that runs it. */
export function findMasterPoolVersion(input: PlanInput): string | undefined {
  const { args } = input;
  const runsCluster = ({ metadata, spec }: Live<PoolTypes>): boolean =>
    metadata.namespace === args.metadata.namespace &&
    spec?.role === "master" &&
    spec.clusterName === args.spec.clusterName;
  return isMaster(args) ? undefined : listUndeclaredPools(input).find(runsCluster)?.spec?.version;
}

export function* checkHostsDeclaredOnce(input: PlanInput): Iterable<Diagnostic> {
  const own = new Set(hostsOf(input.args).flatMap(addressesOf));
  for (const other of listRelatedPools(input)) {
    for (const address of ifKnown(() => hostsOf(other).flatMap(addressesOf)) ?? []) {
      if (!own.has(address) || input.moves.refused.includes(address)) continue;
      const pool = ifKnown(() => qualifiedName(other.metadata)) ?? other.metadata.name;
      yield error(
        POOL_PATH,
        `spec.pool has ${address}, which is a host of the pool ${pool} of this program too. List it in one of them.`,
      );
    }
  }
}

export function* checkHostsNotTaken(input: PlanInput): Iterable<Diagnostic> {
  const { args, membership, moves, request } = input;
  const added = new Set(
    hostsOf(args)
      .filter((host) => !(addressOf(host) in membership.hosts) && !moves.refused.includes(addressOf(host)))
      .flatMap(addressesOf),
  );
  if (added.size === 0) return;
  for (const pool of listUndeclaredPools(input)) {
    const taken = (pool.spec?.pool ?? []).flatMap(addressesOf).filter((address) => added.has(address));
    if (taken.length > 0) yield error(POOL_PATH, describeTakenHosts(taken, pool, request.urn));
  }
}

/** The ways out that keep the hosts working come first. */
function describeTakenHosts(addresses: string[], pool: Live<PoolTypes>, urn: string): string {
  const taken = `spec.pool has ${listOf(addresses)}, which ${addresses.length > 1 ? "are hosts" : "is a host"} of the pool ${qualifiedName(pool.metadata)}`;
  const orMove =
    "A host moves in place only between pools that one program declares. Otherwise remove it there first, which drains and resets it.";
  const owner = ownerOf(pool);
  const alias = owner && suggestAlias(urn, owner);
  if (alias) return `${taken}. ${alias} ${orMove}`;
  const whose = !owner
    ? "no stack"
    : owner === urn
      ? "another stack with the same name"
      : `the stack ${stackNameOf(owner)}`;
  return (
    `${taken}, which belongs to ${whose}. To take that pool over, give this one its metadata.name and ` +
    `metadata.namespace, and set adopt: ${JSON.stringify(owner ?? true)}. ${orMove}`
  );
}

/** Only a preview comes here with an unknown name. In a deployment, observing it fails. */
export function* checkClusterName(input: PlanInput): Iterable<Diagnostic> {
  const { unknownClusterName } = input.observed;
  if (!unknownClusterName || findRelatedPool(input, initializesCluster)) return;
  const path = ["spec", "clusterName"];
  yield input.request.dependent
    ? warning(path, `The deployment is refused unless the Secret has come by then. ${unknownClusterName}`)
    : error(path, `${unknownClusterName} If this program makes the Secret, name it in dependsOn.`);
}

export function* checkJoinsSelfHostedCluster(input: PlanInput): Iterable<Diagnostic> {
  const { args, request } = input;
  if (initializesCluster(args) || request.privateState.ledger?.cluster) return;
  if (args.cluster?.kubeconfig || args.cluster?.context) return;
  const masters = findRelatedPool(input, initializesCluster);
  if (!masters || !isSelfHosted(masters)) return;
  yield error(
    ["cluster", "kubeconfig"],
    `spec.clusterName is ${quote(args.spec.clusterName)}, which the pool ${masters.metadata.name} creates on its own, but ` +
      "cluster.kubeconfig is missing, so the hosts would join the ambient cluster. Set it to that pool's kubeconfig output.",
  );
}
