import { toJson } from "../../common/json";
import { ignoring } from "../../clients/kubernetes/errors";
import { assertDeletable } from "./in-use";
import { locate, outlivesCluster } from "./locate";
import { assertSoleDriver, readCrd } from "../object/operator";
import { Operation } from "./operation";
import { describeObject, describeOwner, NO_MARKS } from "../object/ownership";
import { directoryOf, manifestOf, refOf, type Saved } from "../resource";
import type { Run } from "./run";
import { assertReplaceable } from "./successor";

/** Deletes what the resource made, and nothing that has passed to someone else. Deleting nothing succeeds. */
export async function destroy(run: Run, saved: Saved): Promise<void> {
  const successor = run.successorOf(saved.owner);
  if (successor) await assertReplaceable(run, saved, successor);

  const state = { ...saved, memory: toJson(saved.memory) };
  const operation = new Operation(run, state, "delete");
  if (!(await locate(run, operation, { optional: state.ownCluster })) && !outlivesCluster(operation)) return;

  const { object, log } = operation;
  if (object && (!operation.isOwn(object) || (state.uid && object.metadata.uid !== state.uid))) {
    const owner = describeOwner(state, object);
    const reason =
      owner && !operation.isOwn(object) ? `now belongs to ${owner}` : "is not the object that this resource made";
    log.warn(`${describeObject(state, object)} ${reason}, so it is left alone.`);
    // A copy with our mark, as from a backup, still stands for what we hold.
    if (owner) return;
    operation.object = undefined;
  }

  const hooks = await state.definition.hooks();
  if (operation.switches.onDelete === "release") {
    await hooks.release?.(operation);
    return removeMarks(operation);
  }
  const direct = state.mode === "direct";
  if (direct && !operation.rendering)
    assertSoleDriver(state, await readCrd(run, operation.kube, state), operation.object);
  await assertDeletable(operation);
  if (direct) await hooks.teardown?.(operation);
  if (!state.ownCluster) await removeObject(operation);
  if (directoryOf(state)) await hooks.render?.(operation);
  if (direct) await hooks.finalize?.(operation);
}

async function removeObject(operation: Operation): Promise<void> {
  const { object, state } = operation;
  if (!object) return;
  if (operation.rendering || !state.definition.borrowsObject?.(state.args)) {
    await operation.store.remove(object);
    operation.object = undefined;
    return;
  }
  // Applying nothing removes the fields that only we had set. A mark that was moved is removed by name.
  const metadata = { ...refOf(state), uid: object.metadata.uid };
  await operation.kube.apply(state.definition.kind, { metadata }).catch(ignoring(404, 409));
  await removeMarks(operation);
}

/** Leaves the object with no owner, so that any resource can adopt it. */
async function removeMarks(operation: Operation): Promise<void> {
  const { object, state } = operation;
  if (!object) return;
  if (operation.rendering) {
    await operation.store.put(toJson(manifestOf(state, state)), object);
    return;
  }
  const metadata = { uid: object.metadata.uid, annotations: NO_MARKS };
  await operation.kube.patch(state.definition.kind, object.metadata, { metadata }).catch(ignoring(404, 409));
}
