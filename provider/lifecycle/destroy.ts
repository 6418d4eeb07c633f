import { toJson } from "../common/json";
import { MODE_MARK, OWNER_MARK, ownerOf } from "../kubernetes/marks";
import { ignoring } from "../kubernetes/errors";
import { locate, outlivesCluster } from "./locate";
import { assertSoleDriver, readCrd } from "./mode";
import { Operation } from "./operation";
import { describeObject } from "./ownership";
import { refOf, type Saved } from "./resource";
import type { Run } from "./run";

/** Deletes what the resource made, and nothing that has passed to someone else. Deleting nothing succeeds. */
export async function destroy(run: Run, saved: Saved): Promise<void> {
  const state = { ...saved, memory: toJson(saved.memory) };
  const operation = new Operation(run, state, "delete");
  if (!(await locate(run, operation, { optional: state.ownCluster })) && !outlivesCluster(operation)) return;

  const { object, log } = operation;
  if (object) {
    const owner = ownerOf(object);
    if (owner !== undefined && owner !== state.owner) {
      log.warn(`${describeObject(state, object)} now belongs to ${owner}, so it is left alone.`);
      return;
    }
    if (!operation.isOwn(object) || (state.uid && object.metadata.uid !== state.uid)) {
      log.warn(`${describeObject(state, object)} is not the object that this resource made, so it is left alone.`);
      // A copy with our mark, as from a backup, still stands for what we hold.
      if (owner !== undefined) return;
      operation.object = undefined;
    }
  }

  const hooks = await state.definition.hooks();
  const direct = state.mode === "direct";
  if (direct && !operation.rendering)
    assertSoleDriver(state, await readCrd(run, operation.kube, state), operation.object);
  await hooks.guardDelete?.(operation);
  if (direct) await hooks.teardown?.(operation);
  if (!state.ownCluster) await removeObject(operation);
  if (direct) await hooks.release?.(operation);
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
  const { kind } = state.definition;
  const metadata = { ...refOf(state), uid: object.metadata.uid };
  await operation.kube.apply(kind, { metadata }).catch(ignoring(404, 409));
  const annotations = { [OWNER_MARK]: null, [MODE_MARK]: null };
  await operation.kube
    .patch(kind, metadata, { metadata: { uid: metadata.uid, annotations } })
    .catch(ignoring(404, 409));
}
