import { FleetError } from "../../../../common/errors";
import { quote } from "../../../../common/text";
import { NODE } from "../../../../clients/kubernetes/objects";
import type { WaitOptions } from "../../../../common/wait";
import { drain } from "../../../../clients/kubernetes/nodes/drain";
import { uncordon } from "../../../../clients/kubernetes/nodes/node";
import { describePodLoss, observePods } from "../../../../clients/kubernetes/nodes/workloads";
import { type Host, inspectHost } from "../host";
import type { MachineOperation } from "../operation";

/** Throws if draining the host would evict pods that nothing makes again. */
export async function assertNoPodLoss({ kube, context }: MachineOperation, { name, node }: Host): Promise<void> {
  if (!node || context.switches.allowPodLoss) return;
  const loss = describePodLoss(`Draining the host ${quote(name)}`, await observePods(kube, [node.metadata.name]));
  if (loss) throw new FleetError(loss);
}

/** A drain that does not finish leaves the Node in service. */
export async function drainNode({ kube }: MachineOperation, { node }: Host, options: WaitOptions): Promise<void> {
  if (!node) return;
  try {
    await drain(kube, node.metadata.name, options);
  } catch (error) {
    await uncordon(kube, node.metadata.name);
    throw error;
  }
}

/** Looks again, since a host that was still installing may have joined meanwhile. */
export async function deleteNode({ kube }: MachineOperation, host: Host): Promise<void> {
  const { node } = await inspectHost(kube, host.inventory);
  if (node) await kube.delete(NODE, node.metadata);
}
