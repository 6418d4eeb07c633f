import { drainNode } from "../../../../clients/kubernetes/nodes/drain";
import { NODE } from "../../../../clients/kubernetes/objects";
import { type Host, inspectHost } from "../host";
import type { MachineOperation } from "../operation";

/** A drain that does not finish leaves the Node in service. */
export async function drainHost(operation: MachineOperation, { node }: Host): Promise<void> {
  const { kube, context } = operation;
  if (node) await drainNode(kube, node.metadata.name, { ...operation.waitOptions(), log: context.log });
}

/** Looks again, since a host that was still installing may have joined meanwhile. */
export async function deleteNode({ kube }: MachineOperation, host: Host): Promise<void> {
  const { node } = await inspectHost(kube, host.inventory);
  if (node) await kube.delete(NODE, node.metadata);
}
