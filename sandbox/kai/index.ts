// The real KAI Scheduler. Its programs are the owner's servers, and `service.ts` does what needs the cluster.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { NotYet, notYet } from "../../provider/common/wait";
import { Cluster, Profile } from "../cluster";
import { allOf } from "../processes";
import { Services } from "../services";
import { Workspace } from "../workspace";
import { KAI_PROGRAMS, KaiProgram } from "./install";
import type { GpuNodeOptions } from "./nodes";
import type { KaiService } from "./service";

export interface KaiControls {
  /** Adds a simulated Node, which reports the pods that are bound to it as running. */
  addNode(name: string, options?: GpuNodeOptions): Promise<void>;
  /** The scheduler's metric `queue_fair_share_gpu`, by queue. A queue that it has not seen yet is absent. */
  fairShares(): Promise<Record<string, number>>;
  /** Ends KAI's programs and removes its webhook. Its CRDs and the Nodes stay. */
  stop(): Promise<void>;
  /** Starts KAI again. As an installation does, it first replaces the CRDs with its own. */
  start(): Promise<void>;
}

const METRICS_ADDRESS = "127.0.0.1:8090";
/** The queue controller has no flag for it. */
const WEBHOOK_PORT = 9443;
const NO_ENDPOINTS = ["--metrics-bind-address=0", "--health-probe-bind-address=0"];

const FLAGS: Record<KaiProgram, string[]> = {
  queuecontroller: ["--metrics-listen-address=0"],
  podgrouper: NO_ENDPOINTS,
  podgroupcontroller: [...NO_ENDPOINTS, "--enable-podgroup-webhook=false"],
  scheduler: [`--listen-address=${METRICS_ADDRESS}`],
  binder: NO_ENDPOINTS,
};

/** KAI places no pod in a namespace until that has the ConfigMap which the last of these writes. */
const WORKLOAD_CONTROLLERS = "job,cronjob,statefulset,daemonset,replicationcontroller,root-ca-cert-publisher";

/** Adds what makes pods of workloads, and the default scheduler, to a control plane that has no hosts. */
export function withWorkloads(profile: Profile): Profile {
  const controllers = `${profile.controllerManager.controllers},${WORKLOAD_CONTROLLERS}`;
  return { ...profile, controllerManager: { ...profile.controllerManager, controllers }, scheduler: true };
}

interface KaiSetup {
  /** Where `installKai` put it. */
  folder: string;
  gpuNodes: number;
  kubernetesVersion: string;
  cluster: Cluster;
  profile: Profile;
}

export async function startKai(workspace: Workspace, services: Services, setup: KaiSetup): Promise<KaiControls> {
  const { folder, gpuNodes, kubernetesVersion, cluster, profile } = setup;
  await services.main.startKai({ kubeconfig: cluster.serversKubeconfig, gpuNodes, kubernetesVersion });
  const service = services.remote<KaiService>("kai");
  // The webhook listens on the API server's address, so it can show the same certificate.
  for (const extension of ["crt", "key"]) {
    const content = readFileSync(join(dirname(profile.caFile), `apiserver.${extension}`), "utf8");
    workspace.write(`kai/k8s-webhook-server/serving-certs/tls.${extension}`, content);
  }
  const env = { KUBECONFIG: cluster.serversKubeconfig, TMPDIR: workspace.path("kai") };
  const metrics = `http://${METRICS_ADDRESS}/metrics`;

  const controls: KaiControls = {
    addNode: (name, options) => service.addNode(name, options),
    fairShares: () => service.readFairShares(metrics),
    async stop() {
      await service.removeWebhook();
      await allOf(KAI_PROGRAMS.map((program) => workspace.killServer(`kai-${program}`)));
    },
    async start() {
      await service.installCrds(join(folder, "crds"));
      for (const program of KAI_PROGRAMS.filter((each) => !workspace.isUp(`kai-${each}`))) {
        workspace.startServer(`kai-${program}`, [join(folder, program), ...FLAGS[program]], { env });
      }
      await service.addWebhook(`https://${profile.address}:${WEBHOOK_PORT}`, readFileSync(profile.caFile, "base64"));
      const passes = (probe: Promise<unknown>): Promise<true | NotYet> =>
        probe.then(
          () => true,
          (error: Error) => notYet(error.message),
        );
      await workspace.waitFor("KAI's webhook", () => passes(service.probeWebhook()), 500);
      await workspace.waitFor("KAI's scheduler", () => passes(controls.fairShares()), 500);
    },
  };
  await controls.start();
  return controls;
}
