// What KAI's Helm chart and operator would put in the cluster. It runs in the sandbox's network.
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import type { Kube } from "../../provider/clients/kubernetes/client";
import { type Condition, findCondition } from "../../provider/clients/kubernetes/conditions";
import { connect } from "../../provider/clients/kubernetes/connect";
import { hasStatus } from "../../provider/clients/kubernetes/errors";
import { CRD, type Kind, type LiveObject, type Manifest, NAMESPACE } from "../../provider/clients/kubernetes/objects";
import { FleetError } from "../../provider/common/errors";
import { Deadline, notYet, waitFor } from "../../provider/common/wait";
import { type GpuNodeOptions, GpuNodes } from "./nodes";

export interface KaiOptions {
  kubeconfig: string;
  gpuNodes: number;
  kubernetesVersion: string;
}

const PRIORITY_CLASS: Kind = {
  apiVersion: "scheduling.k8s.io/v1",
  kind: "PriorityClass",
  plural: "priorityclasses",
  namespaced: false,
};
const WEBHOOK_CONFIGURATION: Kind = {
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingWebhookConfiguration",
  plural: "validatingwebhookconfigurations",
  namespaced: false,
};

/** Work of 100 or more is not preemptible. */
const PRIORITIES = { train: 50, "build-preemptible": 75, build: 100, inference: 125 };
const NAMESPACES = ["kai-scheduler", "kai-resource-reservation"];
const WEBHOOK = { name: "kai-queue-validation-v2" };
const INSTALLER = { manager: "kai-installer" };
const FAIR_SHARE = /^\w*queue_fair_share_gpu\{.*\bqueue_metadata_name="([^"]*)".*\} (\S+)$/gm;
const REQUEST_MS = 30_000;
const ESTABLISH_MS = 60_000;

export class KaiService {
  private constructor(
    private readonly kube: Kube,
    private readonly nodes: GpuNodes,
  ) {}

  static async start({ kubeconfig, gpuNodes, kubernetesVersion }: KaiOptions): Promise<KaiService> {
    const kube = await connect({ kubeconfig });
    const nodes = new GpuNodes(kube, kubernetesVersion);
    await Promise.all([
      ...NAMESPACES.map((name) => kube.apply(NAMESPACE, { metadata: { name } }, INSTALLER)),
      ...Object.entries(PRIORITIES).map(([name, value]) =>
        kube.apply(PRIORITY_CLASS, { metadata: { name }, value }, INSTALLER),
      ),
      ...Array.from({ length: gpuNodes }, (_, index) => nodes.add(`gpu-${index + 1}`)),
    ]);
    return new KaiService(kube, nodes);
  }

  addNode(name: string, options?: GpuNodeOptions): Promise<void> {
    return this.nodes.add(name, options);
  }

  async installCrds(folder: string): Promise<void> {
    const install = async (file: string): Promise<void> => {
      const manifest = parse(readFileSync(join(folder, file), "utf8")) as Manifest;
      await this.kube.apply(CRD, manifest, INSTALLER);
      const probe = async (): Promise<unknown> => {
        const crd = await this.kube.get<LiveObject<unknown, { conditions?: Condition[] }>>(CRD, manifest.metadata);
        return findCondition(crd?.status?.conditions, "Established")?.status === "True" || notYet("not established");
      };
      await waitFor(`the CRD ${manifest.metadata.name}`, probe, { deadline: new Deadline(ESTABLISH_MS) });
    };
    await Promise.all(readdirSync(folder).map(install));
  }

  async addWebhook(origin: string, caBundle: string): Promise<void> {
    const webhook = {
      name: "queue-validation.kai.scheduler",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      failurePolicy: "Fail",
      clientConfig: { url: `${origin}/validate-scheduling-run-ai-v2-queue`, caBundle },
      rules: [
        {
          operations: ["CREATE", "UPDATE"],
          apiGroups: ["scheduling.run.ai"],
          apiVersions: ["v2"],
          resources: ["queues"],
        },
      ],
    };
    await this.kube.apply(WEBHOOK_CONFIGURATION, { metadata: WEBHOOK, webhooks: [webhook] }, INSTALLER);
  }

  async removeWebhook(): Promise<void> {
    await this.kube.delete(WEBHOOK_CONFIGURATION, WEBHOOK);
  }

  /** Rejects until the webhook is at work, which it shows by refusing a queue that has no resources. */
  async probeWebhook(): Promise<void> {
    const body = { apiVersion: "scheduling.run.ai/v2", kind: "Queue", metadata: { generateName: "probe-" }, spec: {} };
    const path = "/apis/scheduling.run.ai/v2/queues";
    try {
      await this.kube.request({ method: "POST", path, query: { dryRun: "All" }, body, noRetryOn: [500] });
    } catch (error) {
      if (hasStatus(error, 403)) return;
      throw error;
    }
    throw new FleetError("The API server does not call it yet.");
  }

  async readFairShares(metrics: string): Promise<Record<string, number>> {
    const response = await fetch(metrics, { signal: AbortSignal.timeout(REQUEST_MS) }).catch(() => {
      throw new FleetError("KAI's scheduler does not answer. Its log is logs/kai-scheduler.log in the sandbox.");
    });
    const samples = [...(await response.text()).matchAll(FAIR_SHARE)];
    return Object.fromEntries(samples.map(([, queue = "", share]) => [queue, Number(share)]));
  }
}
