import { formatPath, toJson, valueAt } from "../../common/json";
import { listOf } from "../../common/text";
import { findEdits } from "../object/drift";
import { locate, outlivesCluster } from "./locate";
import { Operation } from "./operation";
import { describeObject, describeOwner } from "../object/ownership";
import type { Edit, Saved } from "../resource";
import type { Run } from "./run";
import { overlaps } from "../schema/secrets";

/** The state as the world now is, or `undefined` if the resource is gone. It writes nothing. */
export async function refresh(run: Run, saved: Saved): Promise<Saved | undefined> {
  const state: Saved = {
    ...saved,
    memory: toJson(saved.memory),
    secrets: { ...saved.secrets },
    edits: undefined,
    drift: undefined,
  };
  const operation = new Operation(run, state, "refresh");
  if (!(await locate(run, operation)) && !outlivesCluster(operation)) return undefined;

  if (operation.object && !operation.isOwn(operation.object)) {
    const owner = describeOwner(state, operation.object);
    if (owner) {
      operation.log.warn(
        `${describeObject(state, operation.object)} now belongs to ${owner}, so it leaves this stack.`,
      );
      return undefined;
    }
    operation.object = undefined;
    operation.status = saved.status;
  }
  const { object } = operation;
  const observation = await (await state.definition.hooks()).observe?.(operation);
  // What a failed create holds before it has made its object is known only to the state.
  const neverMade = saved.unfinished && !saved.uid;
  if (observation?.gone ?? (!object && !neverMade)) return undefined;
  if (!object) return { ...state, drift: observation?.drift ?? `Its ${state.definition.kind.kind} object is missing.` };

  const edits = findEdits(state, operation.manifest(), object);
  const shown = edits.filter((edit) => canBeShown(run, state, edit));
  const others = edits.filter((edit) => !shown.includes(edit)).map(({ at }) => formatPath(at));
  const reasons = [
    observation?.drift,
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
function canBeShown(run: Run, state: Saved, { at }: Edit): boolean {
  const isArgument = at[0] === "spec" || valueAt(state.args, at) !== undefined;
  return isArgument && !run.secretPathsOf(state).some((pattern) => overlaps(at, pattern));
}
