// What the plan of a create or an update is made from.
import type { Workloads } from "../../../clients/kubernetes/nodes/workloads";
import type { Restore } from "../../../clients/kubernetes/restore";
import type { JsonObject } from "../../../common/json";
import type { Diagnostic } from "../../../framework/diagnostics";
import type { Effect } from "../../../framework/effects";
import type { DeployRequest, Stage } from "../../../framework/hooks";
import type { Live } from "../../../framework/types";
import { addressOf } from "../addresses";
import type { StoredConfiguration } from "../control-plane/stored-configuration";
import { wantedConfiguration } from "../host-configuration";
import type { ObservedManifests } from "../manifests/observe";
import type { BackupHeader } from "../backup/archive";
import type { EncryptionKey } from "../backup/encryption";
import { isLeftAlone } from "../hosts";
import { findNodeByAddress, type Nodes } from "../members";
import type { DeclaredPool, ProgramPools } from "../outline";
import type { PoolArgs, PoolMembership, PoolTypes } from "../schema";
import { wantedSoftware } from "../software";
import { compareWithNodes, compareWithRecord, type HostChanges, type PoolRecord } from "./changes";
import { findReconfiguredHosts } from "./hosts-behind";

export type PoolDeployRequest = DeployRequest<PoolTypes>;

/** The cluster that the hosts join. */
export interface ObservedCluster {
  nodes: Nodes;
  /** The control plane's. */
  version?: string;
  /** kubeadm's ClusterConfiguration. */
  configuration?: JsonObject;
  /** Read in direct mode. */
  stored?: StoredConfiguration;
  /** What is on the Nodes that the change drains. */
  workloads?: Workloads;
}

export interface ObservedMoves {
  stage?: Stage;
  nodes?: Nodes;
  /** The id of the cluster that this pool's hosts join. */
  clusterId?: string;
  /** The other pools' objects. */
  pools: Live<PoolTypes>[];
}

export interface MoveInput extends ObservedMoves {
  request: PoolDeployRequest;
  program: ProgramPools;
  stored: PoolMembership;
}

export interface Moves {
  /** With the hosts that arrive among its `hosts`, and without those that leave. */
  membership: PoolMembership;
  effects: Effect[];
  diagnostics: Diagnostic[];
  /** The addresses that may not arrive. */
  refused: string[];
  /** The pools whose missing addresses would change this plan. */
  awaited: DeclaredPool[];
}

export interface ObservedBackup {
  header?: BackupHeader;
  /** What its Secrets are encrypted with. */
  writeKeys?: EncryptionKey[];
  /** Why there is no `header`, as a clause that follows the file's name. */
  problem?: string;
  /** Set if the pool's cluster answers. */
  alive?: { restore?: Restore };
}

export interface ObservedPool {
  stage: Stage;
  /** As the moves leave it. */
  membership: PoolMembership;
  moves?: Moves;
  /** Absent where it cannot be asked, or is yet to be created. */
  cluster?: ObservedCluster;
  /** The pools in the cluster that holds the object, but for this one. Empty where no check needs them. */
  otherPools: Live<PoolTypes>[];
  /** Set if the deployment is to restore the cluster, which is then not observed. */
  backup?: ObservedBackup;
  /** The Nodes are a backup's, so `cluster` is absent until they have caught up. */
  hasRestoredNodes?: boolean;
  /** Set if the kubeconfig is due for renewal, or the certificates of any `masters`. */
  renewal?: { masters: string[] };
  lacksInstallFolder?: boolean;
  /** For a pool that has created its cluster, if that answers and the manifests can be read. */
  manifests?: ObservedManifests;
  /** Why `spec.clusterName` leads to no cluster. */
  unknownClusterName?: string;
  /** Why `cluster` is absent although it may exist. */
  nodesNotChecked?: string;
  /** Why `cluster.workloads` is absent. */
  workloadsNotChecked?: string;
  /** Why the hosts of a replacement could not join. */
  preflightFailure?: string;
}

export interface PlanInput {
  request: PoolDeployRequest;
  args: PoolArgs;
  membership: PoolMembership;
  observed: Partial<ObservedPool>;
  changes: HostChanges;
  moves: Moves;
  /** The object is, or will be, in the cluster that the pool creates. */
  selfHosted: boolean;
}

/** `up --replace` asks for no diff, and checks the pool as a new one that finds its own hosts. So does a killed create. */
export function mayBeForcedReplacement({
  request,
  observed,
  membership,
}: Pick<PlanInput, "request" | "observed" | "membership">): boolean {
  const { prior, replaces, adopting, mode } = request;
  const hasHosts = mode === "direct" && Object.values(membership.hosts).some(({ from }) => !from);
  return observed.stage === "preview" && !prior && !replaces && !adopting && hasHosts;
}

/** An operator keeps no record of its own, so its hosts are taken to run what `applied` asked for. */
function listOperatorsHosts(applied: Pick<PoolArgs, "spec" | "setup">, nodes?: Nodes): PoolRecord["members"] {
  const members = (applied.spec.pool ?? []).map((host) => {
    const node = nodes && findNodeByAddress(addressOf(host), nodes);
    return [addressOf(host), { node: node?.metadata.name, software: wantedSoftware(applied, host) }] as const;
  });
  return Object.fromEntries(members);
}

/** Goes by the Nodes where they are known and this package's to change, and otherwise by what was last applied. */
function compareHosts(request: PoolDeployRequest, { hosts }: PoolMembership, nodes?: Nodes): HostChanges {
  const { args, mode, prior, adopting, object } = request;
  if (mode === "direct" && nodes) return compareWithNodes(args, hosts, nodes);
  const spec = adopting ? object?.spec : prior?.args.spec;
  const declared = spec?.pool ?? [];
  if (mode === "direct") {
    return compareWithRecord(args, {
      declared,
      members: hosts,
      configuration: prior && wantedConfiguration(prior.args.setup),
      mayHaveMissed: (address) =>
        prior !== undefined && (prior.unfinished === true || isLeftAlone(prior.args, address)),
      get setup() {
        return args.setup;
      },
    });
  }
  // An operator is told of no `setup`, so no change of it reaches the hosts.
  const setup = prior?.args.setup;
  const members = prior?.mode === "direct" ? hosts : spec && listOperatorsHosts({ spec, setup }, nodes);
  return compareWithRecord(args, {
    declared,
    members: members ?? {},
    setup,
    configuration: wantedConfiguration(setup),
  });
}

export function findHostChanges(
  request: PoolDeployRequest,
  membership: PoolMembership,
  cluster?: Pick<ObservedCluster, "nodes" | "stored">,
): HostChanges {
  const reconfigure = findReconfiguredHosts(request, membership, cluster);
  return { ...compareHosts(request, membership, cluster?.nodes), reconfigure };
}
