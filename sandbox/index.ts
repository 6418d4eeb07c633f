import { ChildProcess, SpawnOptions } from "node:child_process";
import { symlinkSync } from "node:fs";
import { resolve } from "node:path";
import { FleetError } from "../provider/common/errors";
import { Cluster, standaloneProfile } from "./cluster";
import type { ElementalControls } from "./elemental";
import { createFirstStack } from "./first-stack";
import { SandboxHost } from "./hosts/host";
import { SandboxLab, buildLab } from "./hosts/lab";
import { whyNoHosts } from "./hosts/requirements";
import { KaiControls, startKai, withWorkloads } from "./kai";
import { installKai } from "./kai/install";
import { startLoopbackNetwork } from "./kai/network";
import type { GpuNodeOptions } from "./kai/nodes";
import { HostOptions, Plan, SandboxOptions, planOf } from "./options";
import { RunOptions, RunResult, allOf } from "./processes";
import { providePulumi } from "./pulumi";
import { Services } from "./services";
import { etcd, kubernetesClient, kubernetesServer } from "./tools/catalog";
import { locate } from "./tools/install";
import type { TpuControls } from "./tpu";
import { Workspace } from "./workspace";

export type {
  ElementalControls,
  GpuNodeOptions,
  HostOptions,
  KaiControls,
  RunOptions,
  RunResult,
  SandboxHost,
  SandboxLab,
  SandboxOptions,
  TpuControls,
};
export { whyNoHosts };

export interface Sandbox {
  /** The complete environment for commands. With hosts or KAI, only `run` and `spawn` reach the addresses in it. */
  readonly env: NodeJS.ProcessEnv;
  /** A private folder that is removed with the sandbox. The servers log to `logs/` in it. */
  readonly directory: string;
  readonly kubernetesVersion: string;
  /** Empty where hosts cannot run; see `whyNoHosts`. */
  readonly hosts: readonly SandboxHost[];
  /** Reading it throws in a sandbox without hosts. */
  readonly lab: SandboxLab;
  /** Inspects and disturbs the Cloud TPU emulator. */
  readonly tpu: TpuControls;
  /** Inspects and disturbs the simulated Elemental hosts. Reading it throws in a sandbox started without `inventories`. */
  readonly elemental: ElementalControls;
  /** Stops, starts and inspects KAI, and adds GPU Nodes. Reading it throws in a sandbox started without `kai`. */
  readonly kai: KaiControls;
  /** Runs a command to its end, without a shell. It resolves whatever the exit code is. */
  run(command: string, args?: readonly string[], options?: RunOptions): Promise<RunResult>;
  /** Starts a command, which ends with the sandbox at the latest. `options.env` is added to the sandbox's. */
  spawn(command: string, args?: readonly string[], options?: SpawnOptions): ChildProcess;
  /** Kills the API server and resolves when a new one is ready at the same address, with the same data. */
  restartApiServer(): Promise<void>;
  /** Ends every process and removes everything but the cache. It is safe to call twice. */
  stop(): Promise<void>;
}

/** Starts a throw-away world: Pulumi, Kubernetes, simulations of Cloud TPU and Elemental, SSH hosts and KAI. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const { progress, project, signal } = options;
  signal?.throwIfAborted();
  if (process.platform === "win32")
    throw new FleetError("The sandbox needs Linux or macOS. On Windows, run it in WSL.");
  const plan = planOf(options, process.env);
  const obstacle = plan.hosts.length > 0 && whyNoHosts();
  if (obstacle) (progress ?? console.error)(`Starting without hosts: ${obstacle}.`);

  const workspace = new Workspace(progress ?? (() => undefined));
  // Whoever awaits the start or `stop` is told if the clean-up fails.
  signal?.addEventListener("abort", () => void workspace.close().catch(() => undefined), { once: true });
  try {
    const sandbox = await populate(workspace, obstacle ? { ...plan, hosts: [] } : plan);
    if (project !== undefined) await createFirstStack(workspace, resolve(project));
    return sandbox;
  } catch (error) {
    await workspace.close();
    signal?.throwIfAborted();
    throw error;
  }
}

async function populate(workspace: Workspace, plan: Plan): Promise<Sandbox> {
  const { kubernetesVersion, inventories, gpuNodes } = plan;
  const hasKai = gpuNodes !== undefined;
  // The hosts' network has no route out either, so KAI can share it.
  if (hasKai && plan.hosts.length === 0) await startLoopbackNetwork(workspace);
  const kaiSetup = hasKai && { folder: await installKai(workspace), gpuNodes, kubernetesVersion };
  const [etcdPrograms, servers, { kubectl }] = await allOf([
    locate(workspace, etcd),
    locate(workspace, kubernetesServer(kubernetesVersion)),
    locate(workspace, kubernetesClient(kubernetesVersion)),
    providePulumi(workspace),
  ]);
  symlinkSync(kubectl, workspace.path("bin", "kubectl"));
  const lab = plan.hosts.length > 0 ? await buildLab(workspace, plan) : undefined;
  const hosts = lab?.hosts ?? [];

  const withHosts = lab ? ` and ${hosts.length} ${hosts.length === 1 ? "host" : "hosts"}` : "";
  workspace.progress(`Starting Kubernetes ${kubernetesVersion}${withHosts}${hasKai ? ", with KAI" : ""}`);
  const services = new Services(workspace);
  const usualProfile = lab?.profile ?? (await standaloneProfile(workspace));
  const profile = hasKai && !lab ? withWorkloads(usualProfile) : usualProfile;
  const cluster = new Cluster(workspace, services, { ...etcdPrograms, ...servers }, profile);
  const furnishCluster = (): Promise<unknown> =>
    allOf([
      cluster.controllersReady(),
      lab?.open(cluster),
      inventories !== undefined &&
        services.main.startElemental({ kubeconfig: cluster.serversKubeconfig, inventories, kubernetesVersion }),
    ]);
  const [tpuAddress] = await allOf([
    services.main.startTpu(),
    inventories !== undefined && services.main.loadElemental(),
    cluster.start().then(furnishCluster),
    ...hosts.map((host) => host.powerOn()),
  ]);
  workspace.env.TPU_EMULATOR_HOST = tpuAddress;
  const kai = kaiSetup && (await startKai(workspace, services, { ...kaiSetup, cluster, profile }));

  return {
    env: workspace.env,
    directory: workspace.directory,
    kubernetesVersion,
    hosts,
    get lab() {
      if (!lab) throw new FleetError(`This sandbox has no hosts: ${whyNoHosts() ?? "none were asked for"}.`);
      return lab.facts;
    },
    tpu: services.remote("tpu"),
    get elemental() {
      if (inventories === undefined)
        throw new FleetError("This sandbox has no Elemental. Start it with the option inventories.");
      return services.remote<ElementalControls>("elemental");
    },
    get kai() {
      if (!kai) throw new FleetError("This sandbox has no KAI. Start it with the option kai.");
      return kai;
    },
    run: (command, args = [], options) => workspace.run([command, ...args], options),
    spawn: (command, args = [], options) => workspace.spawn([command, ...args], options),
    restartApiServer: () => cluster.restartApiServer(),
    stop: () => workspace.close(),
  };
}
