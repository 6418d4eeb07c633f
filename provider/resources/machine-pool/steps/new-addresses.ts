import type { Node } from "../../../clients/kubernetes/nodes/node";
import { NODE } from "../../../clients/kubernetes/objects";
import { addressesOf } from "../addresses";
import { withFlags } from "../kubeadm";
import type { Nodes } from "../members";
import { recordedSoftwareOf } from "../node-metadata";
import { type ClusterOperation, HOSTS_AT_ONCE, onEachHost } from "../operation";
import type { DeclaredHost } from "../plan/changes";
import { preflight } from "../preflight";
import { softwareAtNewAddress } from "../software";
import { withJournals } from "./journals";
import { awaitReady, recordSoftware } from "./nodes";
import { KUBELET_FLAGS, RESTART_KUBELET } from "./scripts";

/** Has the kubelets report their new addresses. Their pods run on, so nothing is drained. */
export async function changeAddresses(operation: ClusterOperation, hosts: DeclaredHost[], nodes: Nodes): Promise<void> {
  const { args, kube, membership } = operation;
  const inspected = await preflight(operation, { upgrade: hosts.map(({ host }) => host) }, { nodes });
  await onEachHost("change the address of", [...inspected.values()], { atOnce: HOSTS_AT_ONCE }, async (found) => {
    const { address, host, remote } = found;
    const member = membership.hosts[address];
    if (!member?.formerNodeIp) return;
    const flags = withFlags(await remote.read(`cat ${KUBELET_FLAGS}`), { "node-ip": addressesOf(host).join() }, []);
    await remote.change(RESTART_KUBELET, { flags });
    await withJournals(remote, awaitReady(operation, member.node, { address, networkOptional: true }));
    const node = await kube.get<Node>(NODE, { name: member.node });
    const software = node && recordedSoftwareOf(node);
    if (software)
      await recordSoftware(
        operation,
        member.node,
        softwareAtNewAddress(software, member.formerNodeIp, host, args.setup),
      );
    delete member.formerNodeIp;
  });
}
