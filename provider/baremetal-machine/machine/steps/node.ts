import { NODE } from "../../../kubernetes/objects";
import type { WaitOptions } from "../../../common/wait";
import { drain } from "../../../nodes/drain";
import { uncordon } from "../../../nodes/node";
import { type Host, inspect } from "../host";
import type { Job } from "../job";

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
