import { formatMs } from "../../common/duration";
import { formatPath, toJson, valueAt } from "../../common/json";
import { capitalize, listOf } from "../../common/text";
import { withTimeout, TimedOut } from "../../common/wait";
import { findEdits, RESTORED } from "../object/drift";
import { acceptedWritesAnnotation } from "../object/operator";
import { describeObject, describeOwner } from "../object/ownership";
import type { Edit, State } from "../resource";
import { overlaps, secretPatterns } from "../schema/secrets";
import { rethrowUnlessDeleteUnreachable } from "../stores/clusters";
import { noStore } from "../stores/store";
import { Operation } from "./operation";
import type { Call } from "./session";

/** The state as the world now is, or `undefined` if the resource is gone. It writes nothing. */
export function refresh(call: Call, prior: State): Promise<State | undefined> {
  const state: State = {
    ...prior,
    privateState: toJson(prior.privateState),
    secrets: { ...prior.secrets },
    edits: undefined,
    drift: undefined,
  };
  const operation = new Operation(call, state, "read", prior);
  const { totalMs, hint } = operation.deadline;
  // Reads can be abandoned at any point, so the time-out bounds single requests too.
  const expired = (): Error => new TimedOut(`Timed out after ${formatMs(totalMs)} reading it. ${hint}`);
  return withTimeout(readState(operation, prior), totalMs, expired);
}

async function readState(operation: Operation, prior: State): Promise<State | undefined> {
  const { call, state } = operation;
  await operation
    .open({ reach: () => call.session.clusters.reachRecorded(state.args.cluster, state.clusterId) })
    .catch((error: unknown) => rethrowUnlessDeleteUnreachable(error, state.args, call.log));

  const found = await operation.object.read(operation.cluster);
  // What a backup has brought back, or lacks, says nothing of what the resource has now.
  if (operation.object.isRestored) return { ...prior, edits: undefined, drift: RESTORED };
  if (found && !operation.object.isOwn(found)) {
    const owner = describeOwner(state, found);
    if (owner) {
      call.log.warn(`${capitalize(describeObject(state, found))} now belongs to ${owner}, so it leaves this stack.`);
      return undefined;
    }
    operation.object.current = undefined;
    state.status = prior.status;
  }
  const { current: object, store } = operation.object;
  const hooks = await state.type.hooks();
  const { gone, drift, ...seen } =
    (await hooks.refresh?.(operation.readContext(operation.request(), "deployment"))) ?? {};
  state.status = seen.status ?? state.status;
  state.privateState = seen.privateState ?? state.privateState;
  // What a failed create holds before it has made its object is known only to the state.
  const awaitsObject = prior.unfinished && !prior.uid && store !== noStore;
  if (gone ?? (!object && !awaitsObject)) return undefined;
  if (!object) return { ...state, drift: drift ?? `Its ${state.type.kind.kind} object is missing.` };

  const edits = findEdits(state, operation.object.manifest(), object);
  const shown = edits.filter((edit) => canBeShown(state, edit));
  const unrecorded = edits.find(({ path, live }) => path.at(-1) === acceptedWritesAnnotation.key && live === undefined);
  const others = edits
    .filter((edit) => !shown.includes(edit) && edit !== unrecorded)
    .map(({ path }) => formatPath(path));
  const reasons = [
    drift,
    unrecorded && "Its object does not record which writes to its status were accepted.",
    others.length > 0 ? `${listOf(others)} changed outside Pulumi.` : undefined,
    object.metadata.deletionTimestamp ? "Its object is being deleted." : undefined,
  ].filter((reason) => reason !== undefined);
  return {
    ...state,
    uid: object.metadata.uid || undefined,
    edits: shown.length > 0 ? shown : undefined,
    drift: reasons.join(" ") || undefined,
  };
}

/** An edit takes the argument's place in the state, unless that is a secret or there is no such argument. */
function canBeShown({ type, args, secretPaths = [] }: State, { path }: Edit): boolean {
  const isArgument = path[0] === "spec" || valueAt(args, path) !== undefined;
  return isArgument && ![...secretPatterns(type.schema), ...secretPaths].some((pattern) => overlaps(path, pattern));
}
