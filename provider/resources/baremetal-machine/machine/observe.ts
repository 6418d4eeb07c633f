// What a machine's create or update is planned from.
import { ignoring } from "../../../clients/kubernetes/errors";
import { readControlPlaneVersions } from "../../../clients/kubernetes/nodes/control-plane";
import { discover } from "../../../clients/kubernetes/nodes/discovery";
import { isReady } from "../../../clients/kubernetes/nodes/node";
import type { ControlPlaneVersions } from "../../../clients/kubernetes/nodes/skew";
import { type ObservedPods, observePods } from "../../../clients/kubernetes/nodes/workloads";
import { CONFIG_MAP, type ConfigMap, qualifiedName } from "../../../clients/kubernetes/objects";
import type { Restore } from "../../../clients/kubernetes/restore";
import { cacheKey } from "../../../framework/cache";
import type { DeployRequest, ReadContext, ResourceRequest, Stage } from "../../../framework/hooks";
import { ifKnown } from "../../../framework/unknown";
import { findClusterNameProblem } from "../cluster-name";
import { membersOf } from "../pool/manifest";
import { type LivePool, POOL } from "../pool/schema";
import { type InventorySnapshot, readInventorySnapshot, readInventorySnapshotWithSecrets } from "../snapshot";
import { awaitBootstrapSecret } from "./bootstrap-secret";
import { catalogOf, imageIn } from "./catalog";
import { type Host, isInstalled, isRetired, readHosts, readHostsWithoutSecrets } from "./host";
import { findImageChange, findRecipeChanges } from "./recipe";
import { type HeldSlot, readHeldSlots } from "./rollout";
import { type MachineTypes, poolRefOf } from "./schema";
import { isServing } from "./status";

export type MachineDeployRequest = DeployRequest<MachineTypes>;
type Context = ReadContext<MachineDeployRequest>;

/** In controller mode there is only `stage`, and the lists are empty. */
export interface ObservedMachine {
  stage: Stage;
  /** The hosts that are claimed under the machine's name, whether or not the state has learnt of them. */
  hosts: Host[];
  /** The pods of those hosts that may be installed again. */
  pods?: ObservedPods;
  /** The rollout slots that a failed or killed run holds, or the machine that this one replaces. */
  slots: HeldSlot[];
  /** Read if `version` has to be looked up. `configMap` is absent if the catalog does not exist. */
  catalog?: { configMap?: ConfigMap };
  /** Read if a host may be installed with `version`. */
  controlPlane?: ControlPlaneVersions;
  /** For the forecast of a free host. The deployment does not read it, since its claim finds out. */
  capacity?: { pool?: LivePool; snapshot: InventorySnapshot };
  restore?: Restore;
  /** Read before a replacement's delete. */
  replacement?: ObservedReplacement;
}

export interface ObservedReplacement {
  clusterNameProblem?: string;
  /** The value of the bootstrap Secret, if there is one. */
  userData?: string;
  /** The old machine's delete leaves its host free in the new one's pool. */
  freesHost: boolean;
  /** The machines of this run whose replacements have asked the same pool for a free host before this one. */
  ahead: string[];
}

export async function observeDeploy(context: Context): Promise<ObservedMachine> {
  const { request, stage } = context;
  if (request.mode !== "direct" || request.store !== "cluster") return { stage, hosts: [], slots: [] };

  const hosts = await observeHosts(context);
  const capacity = stage === "deployment" ? undefined : await observeCapacity(context);
  return {
    stage,
    hosts,
    pods: await observePodsAtRisk(context, hosts),
    slots: stage === "deployment" ? await readHeldSlots(context) : [],
    catalog: await observeCatalog(context, hosts),
    controlPlane: await observeControlPlane(context, hosts),
    capacity,
    restore: await context.kube.lastRestore(),
    replacement: stage === "beforeDelete" ? await observeReplacement(context, capacity?.pool) : undefined,
  };
}

/** Whether it replaces a machine of its own name, whose claim is then not this one's. */
export function replacesNamesake({ args, replaces }: MachineDeployRequest): boolean {
  return replaces !== undefined && qualifiedName(replaces.args.metadata) === qualifiedName(args.metadata);
}

function readSharedSnapshot({ kube, cache, request }: Context): Promise<InventorySnapshot> {
  const { namespace } = request.args.metadata;
  const key = cacheKey<InventorySnapshot>(`inventory snapshot ${namespace}`);
  return cache.get(key, () => readInventorySnapshot(kube, namespace));
}

async function observeHosts(context: Context): Promise<Host[]> {
  const { kube, request, stage } = context;
  if (stage === "deployment") return readHosts(kube, request.args.metadata);
  if (replacesNamesake(request)) return [];
  const { inventories } = await readSharedSnapshot(context);
  return readHostsWithoutSecrets(kube, request.args.metadata, [...inventories.values()]);
}

function observePodsAtRisk(context: Context, hosts: Host[]): Promise<ObservedPods | undefined> {
  const { request } = context;
  const atRisk = hosts.filter(({ claim }) => !claim.joined || findRecipeChanges(request.args, claim.recipe).length > 0);
  return observePodsOn(
    context,
    atRisk.flatMap(({ node }) => node?.metadata.name ?? []),
  );
}

/** Where pods may be lost anyway, a role that cannot list them or their Jobs does not stop the change. */
export function observePodsOn(
  { kube, request }: ReadContext<ResourceRequest<MachineTypes>>,
  nodeNames: string[],
): Promise<ObservedPods | undefined> {
  const pods = observePods(kube, nodeNames);
  return ifKnown(() => request.args.allowPodLoss) ? pods.catch(ignoring(403)) : pods;
}

async function observeCatalog({ kube, cache, request }: Context, hosts: Host[]): Promise<ObservedMachine["catalog"]> {
  const { args } = request;
  const [version, ref] = ifKnown(() => [args.version, catalogOf(args)] as const) ?? [];
  const hasImage = hosts.some(({ claim: { recipe } }) => recipe && ifKnown(() => !findImageChange(args, recipe)));
  if (version === undefined || !ref || hasImage) return undefined;
  const read = (): Promise<ConfigMap | undefined> => kube.get<ConfigMap>(CONFIG_MAP, ref);
  const shared = await cache.get(cacheKey<ConfigMap | undefined>(`image catalog ${qualifiedName(ref)}`), read);
  // The deployment may have changed the catalog since the shared read.
  return { configMap: imageIn(shared, version) ? shared : await read() };
}

const CONTROL_PLANE = cacheKey<ControlPlaneVersions>("control plane versions");

async function observeControlPlane(context: Context, hosts: Host[]): Promise<ControlPlaneVersions | undefined> {
  const { kube, cache, request, stage } = context;
  const isKept = (host: Host): boolean =>
    isServing(host) && isInstalled(host) && findRecipeChanges(request.args, host.claim.recipe).length === 0;
  if (ifKnown(() => request.args.version) === undefined || hosts.some(isKept)) return undefined;
  // A deployment may have upgraded the masters since another machine looked.
  const read = (): Promise<ControlPlaneVersions> => readControlPlaneVersions(kube);
  return stage === "preview" ? cache.get(CONTROL_PLANE, read) : read();
}

async function observeCapacity(context: Context): Promise<ObservedMachine["capacity"]> {
  const { kube, cache, request, stage } = context;
  const ref = ifKnown(() => poolRefOf(request.args));
  if (!ref) return undefined;
  const readPool = async (): Promise<LivePool | undefined> => {
    const pool = await kube.get<LivePool>(POOL, ref);
    return pool?.metadata.deletionTimestamp ? undefined : pool;
  };
  if (stage === "beforeDelete") {
    return { pool: await readPool(), snapshot: await readInventorySnapshotWithSecrets(kube, ref.namespace) };
  }
  const key = cacheKey<LivePool | undefined>(`inventory pool ${qualifiedName(ref)}`);
  return { pool: await cache.get(key, readPool), snapshot: await readSharedSnapshot(context) };
}

async function observeReplacement(context: Context, pool?: LivePool): Promise<ObservedReplacement | undefined> {
  if (!pool) return undefined;
  const { kube, deadline, request } = context;
  const { metadata, bootstrap: { secretName, userData } = {} } = request.args;
  // This throws if the cluster does not say how a host joins it.
  if (secretName === undefined && userData === undefined) await discover(kube);
  const secretRef = secretName && { name: secretName, namespace: metadata.namespace };
  const freesHost = await freesHostIn(context, pool);
  return {
    clusterNameProblem: await findClusterNameProblem(context, pool),
    userData: secretRef ? await awaitBootstrapSecret(context, secretRef, { deadline }) : undefined,
    freesHost,
    ahead: freesHost ? [] : await findReplacementsAhead(context, pool),
  };
}

async function freesHostIn({ kube, request: { args, replaces } }: Context, pool: LivePool): Promise<boolean> {
  const old = replaces?.args.metadata;
  if (!old || old.namespace !== pool.metadata.namespace || args.onDelete === "release") return false;
  return (await readHostsWithoutSecrets(kube, old)).some(({ name, inventory, node }) => {
    const mayBeDead = args.forgetHost && !(node && isReady(node));
    return membersOf(pool).some((member) => member.name === name) && !isRetired(inventory) && !mayBeDead;
  });
}

/** A run's replacements may all be checked before any of them claims a host, so each takes a place in a line. */
async function findReplacementsAhead({ cache, request }: Context, pool: LivePool): Promise<string[]> {
  const key = cacheKey<Set<string>>(`replacements ${qualifiedName(pool.metadata)}`);
  const { name } = request.args.metadata;
  const line = [...(await cache.get(key, () => new Set<string>())).add(name)];
  return line.slice(0, line.indexOf(name));
}
