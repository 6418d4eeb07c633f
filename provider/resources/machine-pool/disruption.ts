// The Nodes from which a change evicts pods, and the losses that refuse it.
import { listOf } from "../../common/text";
import type { Kube } from "../../clients/kubernetes/connect";
import { isDrained } from "../../clients/kubernetes/nodes/drain";
import type { Node, Taint } from "../../clients/kubernetes/nodes/node";
import {
  describePodLoss,
  findBoundVolumes,
  observePods,
  observeVolumes,
  type Workloads,
} from "../../clients/kubernetes/nodes/workloads";
import { addressOf } from "./hosts";
import { findEvictingTaints } from "./node-marks";
import type { Work } from "./plan";

export interface Disruption {
  node: string;
  /** The Node leaves the cluster. */
  leaves?: boolean;
  /** Only the pods that do not tolerate these have to go. */
  taints?: Taint[];
}

interface Switches {
  allowPodLoss?: boolean;
}

export function planDisruptions(
  { upgrade, remove, relabel }: Pick<Work, "upgrade" | "remove" | "relabel">,
  nodeAt: (address: string) => Node | undefined,
): Disruption[] {
  const namesOf = (addresses: string[]): string[] =>
    addresses.flatMap((address) => nodeAt(address)?.metadata.name ?? []);
  const tainted = relabel
    .filter((host) => !upgrade.includes(host))
    .flatMap((host) => {
      const node = nodeAt(addressOf(host));
      const taints = findEvictingTaints(host.taints, node?.spec?.taints);
      return node && taints.length > 0 ? { node: node.metadata.name, taints } : [];
    });
  return [
    ...namesOf(upgrade.map(addressOf)).map((node) => ({ node })),
    ...namesOf(remove).map((node) => ({ node, leaves: true })),
    ...tainted,
  ];
}

/** Pure: the refusals. `observed` has the pods of all these Nodes, and the volumes of those that leave. */
export function checkDisruptions(disruptions: Disruption[], observed: Workloads, { allowPodLoss }: Switches): string[] {
  const byNode = new Map(disruptions.map((disruption) => [disruption.node, disruption]));
  const pods = observed.pods.filter((pod) => {
    const disruption = byNode.get(pod.spec?.nodeName ?? "");
    return disruption && isDrained(pod, disruption.taints);
  });
  const action = disruptions.every(({ taints }) => taints) ? "A NoExecute taint on" : "Draining";
  const cause = `${action} ${listOf([...byNode.keys()])}`;
  const podLoss = allowPodLoss ? undefined : describePodLoss(cause, { ...observed, pods });
  const volumes = findBoundVolumes(observed);
  const volumeLoss =
    `spec.pool drops a host that holds data: ${listOf(volumes, "and", 6)}. Move the data and delete the claim first. ` +
    "If the host is gone for good, add it to forgetHosts.";
  return [...(podLoss ? [podLoss] : []), ...(volumes.length > 0 ? [volumeLoss] : [])];
}

/** Asks the cluster, and returns the refusals. */
export async function findLosses(kube: Kube, disruptions: Disruption[], switches: Switches): Promise<string[]> {
  const namesOf = (some: Disruption[]): string[] => some.map(({ node }) => node);
  const [pods, volumes] = await Promise.all([
    observePods(kube, switches.allowPodLoss ? [] : namesOf(disruptions)),
    observeVolumes(kube, namesOf(disruptions.filter(({ leaves }) => leaves))),
  ]);
  return checkDisruptions(disruptions, { ...pods, ...volumes }, switches);
}
