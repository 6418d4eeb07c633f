import type { Kube } from "../../provider/clients/kubernetes/client";
import { ignoring } from "../../provider/clients/kubernetes/errors";
import { NODE, POD } from "../../provider/clients/kubernetes/objects";
import { FleetError, messageOf } from "../../provider/common/errors";
import { Kubelet, type Pod } from "../elemental/kubelet";
import { watch } from "../elemental/watch";

export interface GpuNodeOptions {
  /** Replaces the Node's 8 GPUs, or its 96 cores, 1Ti or 110 pods: `{ "nvidia.com/gpu": 4 }`. */
  allocatable?: Record<string, string | number>;
  /** Added to the Node's own. Its `nvidia.com/gpu.memory` is 40000, in MiB. */
  labels?: Record<string, string>;
}

const ALLOCATABLE = { "nvidia.com/gpu": 8, cpu: 96, memory: "1Ti", pods: 110 };
const LABELS = { "kubernetes.io/os": "linux", "nvidia.com/gpu.memory": "40000" };
/** Well within the 40 s after which the node controller, which runs where there are hosts, calls a Node dead. */
const HEARTBEAT_MS = 10_000;

/** Simulated Nodes with GPUs. They run no container: a pod is Running from its binding until its deletion. */
export class GpuNodes {
  private readonly kubelets = new Map<string | undefined, Kubelet>();

  /** They are tended until the process ends. */
  constructor(
    private readonly kube: Kube,
    private readonly version: string,
  ) {
    const log = (error: unknown): void => console.error(messageOf(error));
    setInterval(() => this.kubelets.forEach((kubelet) => void kubelet.heartbeat().catch(log)), HEARTBEAT_MS);
    void watch<Pod>(
      kube,
      POD,
      "spec.nodeName!=",
      new AbortController().signal,
      (pod) => void this.tend(pod).catch(log),
    );
  }

  async add(name: string, { allocatable, labels }: GpuNodeOptions = {}): Promise<void> {
    const { kube, version } = this;
    if (await kube.get(NODE, { name })) throw new FleetError(`There is a Node "${name}" already. Use another name.`);
    const offered = { ...ALLOCATABLE, ...allocatable };
    const ownLabels = { "kubernetes.io/hostname": name, "compute-fleet/simulated": "true" };
    await kube.create(NODE, {
      metadata: { name, labels: { ...ownLabels, ...LABELS, ...labels } },
      status: { allocatable: offered, capacity: offered },
    });
    const kubelet = new Kubelet(kube, { name, providerID: "", address: "127.0.0.1", version: `v${version}` });
    this.kubelets.set(name, kubelet);
    await kubelet.start();
  }

  private async tend(pod: Pod): Promise<void> {
    const kubelet = this.kubelets.get(pod.spec?.nodeName);
    if (!kubelet) return;
    const { uid, deletionTimestamp } = pod.metadata;
    // A Job's finalizer can keep a deleted pod for minutes. Its phase is what tells KAI that the GPUs are free.
    if (deletionTimestamp && pod.status?.phase === "Running") {
      const ended = {
        metadata: { uid },
        status: { phase: "Failed", conditions: [{ type: "Ready", status: "False" }] },
      };
      await this.kube.patch(POD, pod.metadata, ended, { subresource: "status" }).catch(ignoring(404, 409));
    }
    await kubelet.tend(pod);
  }
}
