import { ChildProcess, SpawnOptions } from "node:child_process";
import { symlinkSync } from "node:fs";
import { Cluster, standaloneProfile } from "./cluster";
import { RunOptions, RunResult, allOf } from "./processes";
import { providePulumi } from "./pulumi";
import { Services } from "./services";
import { DEFAULT_KUBERNETES_VERSION, etcd, kubernetesClient, kubernetesServer } from "./tools/catalog";
import { locate } from "./tools/install";
import { Workspace } from "./workspace";

export type { RunOptions, RunResult };

export interface SandboxOptions {
  hosts?: number;
  inventories?: number;
  /** Default: `COMPUTE_FLEET_KUBERNETES_VERSION`, or else 1.34.3. */
  kubernetesVersion?: string;
  /** Told about each slow step. */
  progress?: (line: string) => void;
}

export interface Sandbox {
  /** The complete environment for commands. */
  readonly env: NodeJS.ProcessEnv;
  /** A private folder that is removed with the sandbox. The servers log to `logs/` in it. */
  readonly directory: string;
  readonly kubernetesVersion: string;
  readonly hosts: never[];
  /** Runs a command to its end, without a shell. It resolves whatever the exit code is. */
  run(command: string, args?: readonly string[], options?: RunOptions): Promise<RunResult>;
  /** Starts a command, which ends with the sandbox at the latest. `options.env` is added to the sandbox's. */
  spawn(command: string, args?: readonly string[], options?: SpawnOptions): ChildProcess;
  /** Kills the API server and resolves when a new one is ready at the same address, with the same data. */
  restartApiServer(): Promise<void>;
  /** Ends every process and removes everything but the cache. It is safe to call twice. */
  stop(): Promise<void>;
}

/** Starts a throw-away Pulumi backend and Kubernetes cluster. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const kubernetesVersion =
    options.kubernetesVersion ?? (process.env.COMPUTE_FLEET_KUBERNETES_VERSION || DEFAULT_KUBERNETES_VERSION);
  const workspace = new Workspace(options.progress ?? (() => undefined));
  try {
    const [etcdPrograms, servers, { kubectl }] = await allOf([
      locate(workspace, etcd),
      locate(workspace, kubernetesServer(kubernetesVersion)),
      locate(workspace, kubernetesClient(kubernetesVersion)),
      providePulumi(workspace),
    ]);
    symlinkSync(kubectl, workspace.path("bin", "kubectl"));
    workspace.progress(`Starting Kubernetes ${kubernetesVersion}`);
    const services = new Services(workspace);
    const cluster = new Cluster(
      workspace,
      services,
      { ...etcdPrograms, ...servers },
      await standaloneProfile(workspace),
    );
    await cluster.start();
    await cluster.controllersReady();
    return {
      env: workspace.env,
      directory: workspace.directory,
      kubernetesVersion,
      hosts: [],
      run: (command, args = [], options) => workspace.run([command, ...args], options),
      spawn: (command, args = [], options) => workspace.spawn([command, ...args], options),
      restartApiServer: () => cluster.restartApiServer(),
      stop: () => workspace.close(),
    };
  } catch (error) {
    await workspace.close();
    throw error;
  }
}
