// What a create or an update reads from the cluster and from Google before it is planned.
import { randomUUID } from "node:crypto";
import { isEmulated, type TpuApi } from "../../clients/gcp/connect";
import { TpuError } from "../../clients/gcp/errors";
import { parseResourceName, zonePath } from "../../clients/gcp/names";
import { isOwnCidrBlock } from "../../clients/gcp/nodes";
import { notYet } from "../../common/wait";
import { cacheKey } from "../../framework/cache";
import type { DeployRequest, ReadContext } from "../../framework/hooks";
import { findOperatorEvidence } from "../../framework/object/operator";
import { readCrd } from "../../framework/stores/crds";
import type { Live, Prior } from "../../framework/types";
import { isUnknownValue } from "../../framework/unknown";
import { type CatalogObservation, observeCatalog } from "./catalog";
import { candidateNames, candidateZones, resolveOffline } from "./desired-node";
import { connectToGoogle, readCreateFailure } from "./google";
import { ownKeysOf } from "./in-place";
import { findClosedZones, keepProjectSpelling } from "./locate";
import { CREATION_ANNOTATION, hasAbandonPolicy } from "./manifest";
import { clusterMarkOf, deriveCreationId } from "./observed-node";
import { findNode, type FoundNode, type NodeSearch, recoverPrivateState } from "./ownership";
import { observeReplacement, type ReplacementObservation } from "./replacement/observe";
import { resolveDesiredNode, UnresolvedReference } from "./references";
import { sliceNamesOf } from "./slices";
import type { DesiredNode, TpuKind, TpuPrivateState, TpuTypes } from "./types";

type Context = ReadContext<DeployRequest<TpuTypes>>;

export interface GoogleObservation extends ReplacementObservation {
  /** With its references resolved. */
  desired: DesiredNode;
  /** See `recoverPrivateState`. */
  recorded: TpuPrivateState;
  /** The node that the deployment will find. In a replacement, that is once the old one has been deleted. */
  found?: FoundNode;
  /** The creation id for a node that is made or relabelled now. */
  newId: string;
  emulated: boolean;
  /** The engine previews `up --replace` as a create, so a node of this resource's that is found may be the old one. */
  mayBeForcedReplacement: boolean;
  /** The full names of other nodes that have the desired CIDR block. */
  cidrConflicts: string[];
  /** The full names that the slices of a new group would have, and other nodes hold. */
  takenNames?: string[];
  catalog?: CatalogObservation;
  /** The fallback zones that are left out of `desired`, each with Google's refusal. */
  closedZones?: Map<string, string>;
  /** Why a create that was not waited for has left no node. */
  createFailure?: string;
}

export interface DeployObservation {
  /** In milliseconds since 1970. */
  now: number;
  /** Config Connector may act on the object too. */
  shared?: boolean;
  /** Absent in controller mode, and where a preview could not ask. */
  google?: GoogleObservation;
  notChecked: string[];
}

/** In controller mode Google is Config Connector's business, and whoever deploys may have no access to it. */
export async function observeDeploy(kind: TpuKind, context: Context): Promise<DeployObservation> {
  const { request, stage, redactor } = context;
  const observed: DeployObservation = { now: Date.now(), notChecked: [] };
  if (request.mode !== "direct") return observed;
  observed.shared = await isSharedWithConnector(kind, context);
  try {
    await observeGoogle(kind, context, observed);
  } catch (cause) {
    if (isUnknownValue(cause)) return observed;
    if (stage !== "preview" || !(cause instanceof TpuError || cause instanceof UnresolvedReference)) throw cause;
    observed.notChecked.push(`Google Cloud could not be asked. ${redactor.redactOutput(cause.message)}`);
  }
  return observed;
}

/** A rendered file may be applied to any cluster. */
async function isSharedWithConnector({ crd }: TpuKind, context: Context): Promise<boolean> {
  if (crd.hasOperator === false) return false;
  return context.request.store !== "cluster" || findOperatorEvidence(await readCrd(context, crd), undefined).foreignCrd;
}

/** Fills in `observed.google` as it goes, so that a preview keeps what it has learnt when a later read fails. */
async function observeGoogle(kind: TpuKind, context: Context, observed: DeployObservation): Promise<void> {
  const { request, stage } = context;
  const { urn, stackId, args, prior, replaces, adopting } = request;
  const kube = request.store === "cluster" ? context.kube : undefined;
  const api = await connectToGoogle(kind, context);
  const declared = await keepProjectSpelling(
    api,
    await awaitDesiredNode(kind, context),
    (prior ?? replaces)?.privateState.node,
  );
  const closedZones = await findClosedZones(api, declared);
  const desired = { ...declared, fallbackZones: declared.fallbackZones.filter((zone) => !closedZones.has(zone)) };
  const derivedId = deriveCreationId(request, await kube?.clusterId());
  const undeleted = stage === "deployment" ? undefined : replaces;
  const recorded = undeleted ? {} : withFormerKeys(kind, recoverPrivateState(request, prior?.args ?? args), prior);
  const search = { api, kube, urn, stackId, desired, recorded, derivedId, wasControlled: prior?.mode === "controller" };
  const prediction: Prediction = undeleted
    ? await predictNodeAfterReplace(kind, request, search, undeleted)
    : { found: await findNode(search) };

  const { successor, replacement } = await observeReplacement(kind, request, search, prediction.found);
  const isSuccessor = recorded.successor && prediction.found?.creationId === recorded.successor.creationId;
  const found = replacement || isSuccessor ? undefined : prediction.found;

  const mayBeForcedReplacement = stage === "preview" && !prior && !replaces && !adopting;
  const renderedId = kube ? undefined : request.object?.metadata.annotations?.[CREATION_ANNOTATION];
  if (mayBeForcedReplacement && found?.foreign && found.creationId === renderedId) {
    observed.notChecked.push(
      `whose ${found.name} is. Unless this is a replacement, it is another stack's, and the deployment is refused ` +
        "before it changes anything.",
    );
    return;
  }
  // With no object to record a random id first, the run after a kill has to arrive at the same one.
  const newId = observed.shared || !kube ? derivedId : clusterMarkOf(await kube.clusterId()) + randomUUID();
  const google: GoogleObservation = {
    ...{ desired, recorded, found, newId, mayBeForcedReplacement, closedZones, successor, replacement },
    createFailure: found ? undefined : await readCreateFailure(api, recorded),
    emulated: isEmulated(),
    cidrConflicts: [],
  };
  observed.google = google;
  // These two only predict what a create would be told, so the deployment leaves them to the create.
  if (stage === "deployment") return;
  if (found?.node?.cidrBlock !== desired.settings.cidrBlock) {
    const deleted = [
      prediction.deleted,
      successor?.name,
      replacement?.createsFirst ? undefined : replacement?.old?.name,
    ];
    google.cidrConflicts = await findCidrConflicts(context, api, desired, deleted);
  }
  if (found) return;
  if (desired.slices)
    google.takenNames = await findTakenSliceNames(context, api, { ...desired, id: replacement?.id ?? desired.id });
  const { acceleratorType, acceleratorConfig, runtimeVersion } = desired.settings;
  const key = [
    "catalog",
    kind.crd.kind.kind,
    api.version,
    zonePath(desired),
    acceleratorType,
    acceleratorConfig,
    runtimeVersion,
  ];
  google.catalog = await readOncePerRun(context, key, () => observeCatalog(api, kind, desired));
  if (google.catalog.failure) {
    const failure = context.redactor.redactOutput(google.catalog.failure);
    observed.notChecked.push(`the accelerator type and the runtime. ${failure}`);
  }
}

/** Release 0.1 did not record which disks and SSH keys it had set, but the arguments that it applied tell. */
function withFormerKeys(kind: TpuKind, recorded: TpuPrivateState, prior: Prior<TpuTypes> | undefined): TpuPrivateState {
  if (!prior || !recorded.ownKeys) return recorded;
  const { settings } = kind.toDesiredNode(prior.args, resolveOffline(prior.args));
  return { ...recorded, ownKeys: { ...ownKeysOf(settings), ...recorded.ownKeys } };
}

/** Outside a preview it waits for a referenced object that Config Connector is still making. */
function awaitDesiredNode(kind: TpuKind, context: Context): Promise<DesiredNode> {
  const { args, store } = context.request;
  return context.waitFor("the objects that the spec names", () =>
    resolveDesiredNode(kind, args, store === "cluster" ? context.kube : undefined).catch((cause: unknown) => {
      if (context.stage !== "preview" && cause instanceof UnresolvedReference && cause.exists) {
        return notYet(cause.message);
      }
      throw cause;
    }),
  );
}

interface Prediction {
  found?: FoundNode;
  /** The full name of the node that the replacement deletes first. */
  deleted?: string;
}

/** A replacement is planned while the old node is still there, which must not hide what is in the new one's way. */
async function predictNodeAfterReplace(
  kind: TpuKind,
  request: DeployRequest<TpuTypes>,
  search: NodeSearch,
  replaced: Prior<TpuTypes>,
): Promise<Prediction> {
  const { kube, desired } = search;
  const object = await kube?.get<Live<TpuTypes>>(kind.crd.kind, replaced.args.metadata);
  const recorded = recoverPrivateState(
    {
      ...replaced,
      store: request.store,
      isRestored: request.isRestored,
      object: object && request.isOwn(object) ? object : undefined,
    },
    replaced.args,
  );
  // The new credentials may have no access to the old project.
  if (recorded.node && parseResourceName(recorded.node).project !== desired.project) {
    return { found: await findNode(search) };
  }
  const old = await findNode({ ...search, recorded, wasControlled: replaced.mode === "controller" });
  const unlessDeleted = (found?: FoundNode): FoundNode | undefined =>
    found?.creationId === recorded.successor?.creationId ? undefined : found;
  if (!old || old.foreign) return { found: unlessDeleted(old) };
  const stays = hasAbandonPolicy(replaced.args.metadata) || request.args.onDelete === "release";
  if (stays && candidateNames(desired).includes(old.name)) return { found: { ...old, foreign: true } };
  return { found: unlessDeleted(await findNode(search, old.name)), deleted: stays ? undefined : old.name };
}

async function findCidrConflicts(
  context: Context,
  api: TpuApi,
  desired: DesiredNode,
  deleted: (string | undefined)[],
): Promise<string[]> {
  const { cidrBlock } = desired.settings;
  const conflicts: string[] = [];
  for (const zone of isOwnCidrBlock(cidrBlock) ? candidateZones(desired) : []) {
    const parent = { project: desired.project, zone };
    const nodes = await readOncePerRun(context, ["nodes", api.version, parent], () => api.listNodes(parent));
    conflicts.push(
      ...nodes.flatMap((node) => (node.cidrBlock === cidrBlock && !deleted.includes(node.name) ? node.name : [])),
    );
  }
  return conflicts;
}

async function findTakenSliceNames(context: Context, api: TpuApi, desired: DesiredNode): Promise<string[]> {
  const parent = { project: desired.project, zone: desired.zone };
  const nodes = await readOncePerRun(context, ["nodes", api.version, parent], () => api.listNodes(parent));
  const ids = sliceNamesOf(desired.id, desired.slices);
  // Those of a group with this very id are the ones that a replacement deletes.
  return nodes.flatMap(({ name, multisliceNode }) =>
    !multisliceNode && ids.includes(parseResourceName(name).id) ? name : [],
  );
}

/** Previews share a read. The last check before a replacement's delete makes its own. */
function readOncePerRun<T>({ stage, cache }: Context, key: unknown[], read: () => Promise<T>): Promise<T> {
  return stage === "preview" ? cache.get(cacheKey<T>(`tpu ${JSON.stringify(key)}`), read) : read();
}
