import { resolve } from "node:path";
import { FleetError } from "../../common/errors";
import { isEmpty, type Path, sameJson, toJson, valueAt, withValueAt } from "../../common/json";
import { expandHome } from "../../common/text";
import { retryOnConflict } from "../../clients/kubernetes/conflicts";
import { ignoring } from "../../clients/kubernetes/errors";
import { OWNER_ANNOTATION, STACK_ANNOTATION } from "../../clients/kubernetes/annotations";
import { NAMESPACE } from "../../clients/kubernetes/objects";
import { findChanges, isImmutable } from "../schema/changes";
import { isUnreachableOrForbidden, namedCluster } from "../stores/clusters";
import { isOurCrd } from "../schema/crd";
import type { AnyShape, Hooks } from "../definition";
import { compare, overrulesOperator } from "./diff";
import { decideMode, ensureCrd, foreignStatusWrites, isNewDecision, needsCrd } from "../object/operator";
import { Operation } from "./operation";
import { directoryOf, type Resource, type Saved } from "../resource";
import { review } from "./review";
import { conclude } from "../rules";
import type { Run } from "./run";
import { overlaps } from "../schema/secrets";

/** A failure after which something exists that the state must keep track of. */
export class HalfDone extends Error {
  constructor(
    readonly saved: Saved,
    override readonly cause: unknown,
  ) {
    super();
  }
}

/** Create, update and resume: looks at what is there, then does what is missing. */
export async function deploy(run: Run, resource: Resource, previous?: Saved): Promise<Saved> {
  const difference = previous && compare(run, previous, resource);
  const immutable = difference?.changes.find(isImmutable);
  if (immutable) throw new FleetError(`${immutable.path} cannot change in place. Restore it, or replace the resource.`);

  const operation = new Operation(
    run,
    startingState(run, resource, previous),
    previous ? "update" : "create",
    previous,
  );
  try {
    if (!difference || difference.needsWork || (await overrulesOperator(run, previous, resource)))
      await converge(run, operation);
    else if (difference.moved) await moveMark(run, operation, previous);
    return operation.state;
  } catch (error) {
    operation.concealSecrets();
    const saved = leftBehind(operation);
    throw saved ? new HalfDone(saved, error) : error;
  }
}

/** The state of a resource before its create or update has done anything. */
export function startingState(run: Run, resource: Resource, previous?: Saved): Saved {
  const { args, definition } = resource;
  const ownCluster = previous ? previous.ownCluster : !directoryOf(resource) && definition.bringsCluster?.(args);
  return {
    ...previous,
    ...resource,
    mode: args.mode ?? previous?.mode ?? (ownCluster ? "direct" : "controller"),
    stackId: run.stackIdFor(resource, previous),
    memory: toJson(previous?.memory ?? {}),
    secrets: { ...previous?.secrets },
    ownCluster,
    unfinished: false,
    edits: undefined,
    drift: undefined,
  };
}

async function converge(run: Run, operation: Operation): Promise<void> {
  const { state, previous } = operation;
  const hooks = await state.definition.hooks();
  const directory = directoryOf(state);

  if (state.ownCluster) await hooks.prepare?.(operation);
  if (directory) {
    await operation.useDirectory(directory);
    await operation.claim();
  } else {
    await enterCluster(run, operation);
  }
  if (state.mode === "direct" && !state.ownCluster) await hooks.prepare?.(operation);
  try {
    await operation.apply();
  } catch (error) {
    // What cannot be given back stays in `memory`, and so in the state.
    if (state.mode === "direct" && !operation.applied) await hooks.abandon?.(operation, error).catch(() => undefined);
    throw error;
  }
  if (isNewDecision(run, state, previous) || operation.adopting)
    state.statusWriters = foreignStatusWrites(state, operation.object);
  if (previous && directory) await removeFormerFile(run, operation, previous);
  if (directory) await hooks.render?.(operation);
  await drive(operation, hooks);
}

/** Connects, runs the checks that have not passed yet, looks at the object and decides the mode. */
async function enterCluster(run: Run, operation: Operation): Promise<void> {
  const { state, previous, deadline } = operation;
  const kube = await namedCluster(run, state, state);
  await operation.useCluster(kube);
  const earlier = previous ?? run.predecessorOf(state.owner);
  const { namespace } = state.args.metadata;
  if (state.ownCluster && namespace && !(await kube.get(NAMESPACE, { name: namespace }))) {
    await kube.create(NAMESPACE, { metadata: { name: namespace } }).catch(ignoring(409));
  }

  const install = Boolean(state.ownCluster) || state.args.cluster?.installCrds === true;
  const crd = needsCrd(state, earlier) ? await ensureCrd(run, kube, state, install, deadline) : undefined;
  if (!run.verified.has(state.owner)) {
    conclude(await review(run, state, { previous, replaces: operation.replaces, deploying: true }), operation.log);
  }
  // Creating is a compare-and-swap, so an object that the checks did not find need not be looked for again.
  const foundAbsent = run.verified.get(state.owner)?.exists === false && !state.definition.borrowsObject?.(state.args);
  if (!foundAbsent) await operation.claim();
  run.verified.delete(state.owner);

  const ownCrd = crd !== undefined && isOurCrd(crd);
  state.mode = decideMode(state, ownCrd, earlier, operation.object);
  if (isNewDecision(run, state, previous)) state.ownCrd = ownCrd;
}

async function drive(operation: Operation, hooks: Hooks<AnyShape>): Promise<void> {
  if (operation.mode === "direct") await hooks.provision?.(operation);
  else if (operation.args.wait && !operation.rendering) await hooks.awaitController?.(operation);
}

async function removeFormerFile(run: Run, operation: Operation, previous: Saved): Promise<void> {
  const directory = directoryOf(previous);
  if (!directory || resolve(expandHome(directory)) === resolve(expandHome(directoryOf(operation.state) ?? ""))) return;
  const former = new Operation(run, { ...previous }, "update");
  await former.useDirectory(directory);
  const object = await former.reload();
  if (object && former.isOwn(object)) await former.store.remove(object);
  await (await previous.definition.hooks()).render?.(former);
}

/** After an alias, a stack rename or a move to another stack. It leaves all else as it is, drift included, and runs no hook. */
async function moveMark(run: Run, operation: Operation, previous: Saved): Promise<void> {
  const { state } = operation;
  const directory = directoryOf(state);
  if (directory) {
    await operation.useDirectory(directory);
    await operation.claim();
    return operation.apply();
  }
  try {
    await operation.useCluster(await namedCluster(run, state, state));
  } catch (error) {
    if (!isUnreachableOrForbidden(error) || previous.owner !== state.owner) throw error;
    // A destroy that fails still deletes the stack's id. The `up` that then lifts a guard must not need the cluster.
    state.stackId = previous.stackId;
    return;
  }
  await retryOnConflict(async () => {
    const object = await operation.reload();
    if (!object || !operation.isOwn(object)) return;
    const annotations = { [OWNER_ANNOTATION]: state.owner, [STACK_ANNOTATION]: state.stackId };
    const metadata = { resourceVersion: object.metadata.resourceVersion, annotations };
    await operation.kube.patch(state.definition.kind, object.metadata, { metadata });
  });
}

/** What to record of a failed operation, or `undefined` if it has changed nothing. */
function leftBehind({ state, previous, applied }: Operation): Saved | undefined {
  if (applied) return { ...state, unfinished: true };
  if (!previous)
    return isEmpty(toJson(state.memory)) && isEmpty(state.secrets) ? undefined : { ...state, unfinished: true };

  // Nothing of the new arguments has reached the cluster, but credentials and guards hold all the same. An old secret
  // has to go too: the engine encrypts an output only where the new inputs have a secret.
  const wasSecret = (at: Path): boolean => previous.secretPaths?.some((path) => overlaps(at, path)) === true;
  const args = findChanges(state.definition.schema, previous.args, state.args)
    .filter(({ at, effect, secret }) => effect === "state" || secret || wasSecret(at))
    .reduce((kept, { at }) => withValueAt(kept, at, valueAt(state.args, at)), previous.args);
  const { memory, secrets, secretPaths } = state;
  if (sameJson([args, memory, secrets], [previous.args, previous.memory, previous.secrets])) return undefined;
  return { ...previous, args, secretPaths, memory, secrets, unfinished: true };
}
