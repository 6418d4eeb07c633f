import { FleetError } from "../../../../common/errors";
import { quote } from "../../../../common/text";
import { NODE } from "../../../../clients/kubernetes/objects";
import type { WaitOptions } from "../../../../common/wait";
import { drain } from "../../../../clients/kubernetes/nodes/drain";
import { uncordon } from "../../../../clients/kubernetes/nodes/node";
import { describePodLoss, observePods } from "../../../../clients/kubernetes/nodes/workloads";
import { type Host, inspect } from "../host";
import type { Job } from "../job";

/** Throws if draining the host would evict pods that nothing makes again. */
export async function assertNoPodLoss({ kube, context }: Job, { name, node }: Host): Promise<void> {
  if (!node || context.switches.allowPodLoss) return;
  const loss = describePodLoss(`Draining the host ${quote(name)}`, await observePods(kube, [node.metadata.name]));
  if (loss) throw new FleetError(loss);
}

/** A drain that does not finish leaves the Node in service. */
export async function drainNode({ kube }: Job, { node }: Host, options: WaitOptions): Promise<void> {
  if (!node) return;
  try {
    await drain(kube, node.metadata.name, options);
  } catch (error) {
    await uncordon(kube, node.metadata.name);
    throw error;
  }
}

/** Looks again, since a host that was still installing may have joined meanwhile. */
export async function deleteNode({ kube }: Job, host: Host): Promise<void> {
  const { node } = await inspect(kube, host.inventory);
  if (node) await kube.delete(NODE, node.metadata);
}
