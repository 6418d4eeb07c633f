import { FleetError } from "../../../common/errors";
import { explainReimage, observedTarget } from "../effects";
import { computeEdit, findChangedPaths, ownKeysOf } from "../in-place";
import { isChanging, nodesOf, type ObservedNode, whyNotEditable } from "../observed-node";
import type { DesiredNode, OwnKeys } from "../types";
import { converge, type NextAction, type NodeOperation } from "./converge";

function mergeKeys(a: OwnKeys, b: Partial<OwnKeys> = {}): OwnKeys {
  const merge = (key: keyof OwnKeys): string[] => [...new Set([...(a[key] ?? []), ...(b[key] ?? [])])];
  return { labels: merge("labels"), metadata: merge("metadata"), disks: merge("disks"), sshKeys: merge("sshKeys") };
}

/** Reimages a v1 node or updates a v2 node, if `current` differs from `desired`. */
export async function updateNode(
  operation: NodeOperation,
  desired: DesiredNode,
  current: ObservedNode,
  { resumesCreate = false } = {},
): Promise<ObservedNode> {
  const { api, context, kind } = operation;
  const { privateState, request } = context;
  const keys = ownKeysOf(desired.settings);
  if (findChangedPaths(desired, current, privateState.ownKeys).length === 0) {
    privateState.ownKeys = keys;
    return current;
  }

  // Until the update is known to be done, the node may have the old keys or the new ones.
  privateState.ownKeys = mergeKeys(keys, privateState.ownKeys);
  const isReimage = desired.api === "v1";
  const next = (observed: ObservedNode, finished: number): NextAction => {
    const nodes = nodesOf(observed);
    if (nodes.some(isChanging)) return "wait";
    const edits = nodes.map((node) => ({
      node,
      edit: computeEdit(desired.api, desired.settings, node, privateState.ownKeys),
    }));
    // The slices of a group are updated in order, so as many as have finished are done.
    const { node, edit } = edits.slice(finished).find((one) => one.edit.paths.length > 0) ?? {};
    if (!node && (finished > 0 || nodes.length > 0)) return "done";
    const obstacle = whyNotEditable(privateState.node ?? desired.id, observed, desired.api);
    if (obstacle || !node || !edit) throw new FleetError(obstacle);
    if (isReimage) {
      const target = observedTarget(privateState.node ?? node.name, observed);
      const cause = explainReimage(kind, node.runtimeVersion, edit.settings.runtimeVersion);
      context.assertPlanned([{ verb: "wipe", target, cause, loss: !resumesCreate }]);
    }
    return {
      send: () =>
        isReimage
          ? api.reimageNode(node.name, edit.settings.runtimeVersion)
          : api.updateNode(node.name, edit.settings, edit.paths),
    };
  };
  const goal = `${privateState.node} to be ${isReimage ? "reimaged" : "updated"}`;
  const updated = await converge(operation, goal, next, { detach: !request.args.wait && !desired.slices });
  if (request.args.wait) privateState.ownKeys = keys;
  return updated;
}
