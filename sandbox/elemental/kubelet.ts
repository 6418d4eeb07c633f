import type { Kube } from "../../provider/clients/kubernetes/client";
import { type Condition, findCondition, timestamp } from "../../provider/clients/kubernetes/conditions";
import { ignoring } from "../../provider/clients/kubernetes/errors";
import { type Kind, type LiveObject, NODE, POD, pathOf } from "../../provider/clients/kubernetes/objects";

export type Pod = LiveObject<{ nodeName?: string }, { phase?: string }>;
type Node = LiveObject<{ taints?: { key: string }[] }, { conditions?: Condition[] }>;

const LEASE: Kind = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", plural: "leases", namespaced: true };
const STATUS = { subresource: "status" };

export interface Registration {
  name: string;
  providerID: string;
  address: string;
  version: string;
}

/** One Node. It offers no capacity, so the scheduler leaves it alone. Pods that name it are reported as running. */
export class Kubelet {
  running = false;

  constructor(
    private readonly kube: Kube,
    readonly node: Registration,
  ) {}

  /** `kubeadm join` refuses while a Ready Node has the name. */
  async nameIsTaken(): Promise<boolean> {
    const node = await this.kube.get<Node>(NODE, this.node);
    return findCondition(node?.status?.conditions, "Ready")?.status === "True";
  }

  /** Like the real one, it registers only when it starts. */
  async start(): Promise<void> {
    const { name, providerID, address, version } = this.node;
    const labels = { "kubernetes.io/hostname": name, "compute-fleet/simulated": "true" };
    await this.kube.create(NODE, { metadata: { name, labels }, spec: { providerID } }).catch(ignoring(409));
    this.running = true;
    await this.kube.update<Node>(NODE, { name }, (node) => {
      const taints = node.spec?.taints?.filter(({ key }) => key !== "node.kubernetes.io/not-ready");
      return { ...node, spec: { ...node.spec, taints } };
    });
    const addresses = [
      { type: "InternalIP", address },
      { type: "Hostname", address: name },
    ];
    await this.report("True", "KubeletReady", { addresses, nodeInfo: { kubeletVersion: version } });
    await this.heartbeat();
    const pods = await this.kube.list<Pod>(POD, { fieldSelector: `spec.nodeName=${name}` });
    await Promise.all(pods.map((pod) => this.tend(pod)));
  }

  /** Does at once what the node controller does after its grace period. */
  async vanish(): Promise<void> {
    this.running = false;
    await this.report("Unknown", "NodeStatusUnknown");
  }

  async heartbeat(): Promise<void> {
    if (!this.running) return;
    const { name } = this.node;
    const renewTime = new Date().toISOString().replace("Z", "000Z");
    await this.kube.apply(LEASE, {
      metadata: { name, namespace: "kube-node-lease" },
      spec: { holderIdentity: name, leaseDurationSeconds: 40, renewTime },
    });
  }

  async tend({ metadata, status }: Pod): Promise<void> {
    if (!this.running) return;
    if (metadata.deletionTimestamp) {
      const body = { gracePeriodSeconds: 0, preconditions: { uid: metadata.uid } };
      await this.kube.request({ method: "DELETE", path: pathOf(POD, metadata), body }).catch(ignoring(404, 409));
    } else if (status?.phase === "Pending") {
      const running = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
      await this.kube.patch(POD, metadata, { status: running }, STATUS).catch(ignoring(404));
    }
  }

  private async report(status: string, reason: string, more: object = {}): Promise<void> {
    const now = timestamp();
    const conditions = [{ type: "Ready", status, reason, lastHeartbeatTime: now, lastTransitionTime: now }];
    await this.kube.patch(NODE, this.node, { status: { conditions, ...more } }, STATUS).catch(ignoring(404));
  }
}
