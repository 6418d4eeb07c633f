import type { CloudNode } from "../../../clients/gcp/nodes";
import { CREATION_LABEL } from "../manifest";
import { createdAt, findCreationLabel, nodesOf } from "../observed-node";
import { converge, type NextAction, type NodeOperation } from "./converge";

/** Takes the creation label off a v2 node or each slice of a group, which tells an adopter that the node is free. */
export async function removeCreationLabel(operation: NodeOperation, node: CloudNode): Promise<void> {
  const { api, context } = operation;
  context.privateState.createdAt = createdAt(node);
  await converge(operation, `${node.name} to lose its label`, (observed, finished): NextAction => {
    const next = nodesOf(observed)
      .slice(finished)
      .find((one) => findCreationLabel({ node: one }));
    const { [CREATION_LABEL]: label, ...labels } = next?.labels ?? {};
    return next && label ? { send: () => api.updateNode(next.name, { labels }, ["labels"]) } : "done";
  });
  Object.assign(context.privateState, { creationId: createdAt(node), unlabeled: true });
}
