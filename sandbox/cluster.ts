import { generateKeyPairSync, randomBytes, randomInt } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { stringify } from "yaml";
import { hasMutatingPolicyGate, MUTATING_POLICY_FLAGS } from "../provider/clients/kubernetes/feature-gates";
import { FleetError } from "../provider/common/errors";
import { notYet } from "../provider/common/wait";
import { Argv } from "./processes";
import { Services } from "./services";
import { versionIn } from "./tools/catalog";
import { Workspace } from "./workspace";

export type Flags = Record<string, string | number | boolean>;
export type ServerPrograms = Record<"etcd" | "kube-apiserver" | "kube-controller-manager" | "kube-scheduler", string>;

/** What differs between a control plane that hosts can join and one that stands alone. */
export interface Profile {
  address: string;
  port: number;
  /** The certificates that clients trust. The API server may be the one to write them. */
  caFile: string;
  apiServer: Flags;
  controllerManager: Flags;
  scheduler: boolean;
}

export const SERVICE_SUBNET = "10.96.0.0/16";

/** A socket in the sandbox's folder, which needs no free port and which other users cannot reach. */
const ETCD = "unix://etcd:2379";

/** Those that make sense without a kubelet. The node controller would declare every hand-made Node dead. */
const CONTROLLERS_WITHOUT_HOSTS =
  "namespace,garbagecollector,serviceaccount,serviceaccount-token,clusterrole-aggregation,resourcequota," +
  "disruption,deployment,replicaset,bootstrapsigner,tokencleaner,pvc-protection,pv-protection";

/** Below the range that outgoing connections use, so that nothing takes the port while the API server restarts. */
async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(15_000, 30_000);
    const free = await new Promise<boolean>((resolve) => {
      const probe = createServer().on("error", () => resolve(false));
      probe.listen(port, "127.0.0.1", () => probe.close(() => resolve(true)));
    });
    if (free) return port;
  }
  throw new FleetError("Cannot listen on any port of 127.0.0.1, which the API server needs.");
}

export async function standaloneProfile(workspace: Workspace): Promise<Profile> {
  return {
    address: "127.0.0.1",
    port: await freePort(),
    caFile: workspace.path("pki", "apiserver.crt"),
    apiServer: { "cert-dir": workspace.path("pki"), "endpoint-reconciler-type": "none" },
    controllerManager: { controllers: CONTROLLERS_WITHOUT_HOSTS },
    scheduler: false,
  };
}

function command(program: string, flags: Flags): Argv {
  return [program, ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)];
}

/** A real control plane: etcd, the API server, the controller manager and, with hosts, the scheduler. */
export class Cluster {
  private readonly token = randomBytes(24).toString("hex");
  private ca = "";

  constructor(
    private readonly workspace: Workspace,
    private readonly services: Services,
    private readonly programs: ServerPrograms,
    private readonly profile: Profile,
  ) {}

  /** A copy of the sandbox's kubeconfig for its own servers, so that a test may edit or remove the original. */
  get serversKubeconfig(): string {
    return this.workspace.path("servers.kubeconfig");
  }

  private get url(): string {
    return `https://${this.profile.address}:${this.profile.port}`;
  }

  async start(): Promise<void> {
    const { workspace } = this;
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    workspace.write("service-accounts.key", privateKey.export({ type: "sec1", format: "pem" }).toString());
    workspace.write("tokens.csv", `${this.token},admin,admin,system:masters\n`);
    await this.startEtcd();
    await this.startApiServer();
    for (const name of ["kubeconfig", "servers.kubeconfig"]) workspace.write(name, this.kubeconfig());
    this.startControllers();
    await this.publishClusterInfo();
  }

  /** Pods are refused until the controller manager has made the default ServiceAccount. */
  async controllersReady(): Promise<void> {
    await this.waitUntilFound("the controller manager", "/api/v1/namespaces/default/serviceaccounts/default");
  }

  async restartApiServer(): Promise<void> {
    await this.workspace.killServer("kube-apiserver");
    await this.startApiServer();
  }

  async create(collection: string, body: object): Promise<void> {
    const { status, text } = await this.ask("POST", collection, body);
    if (status !== 201) throw new FleetError(`The sandbox's API server refused an object in ${collection}: ${text}`);
  }

  async remove(path: string): Promise<void> {
    const { status, text } = await this.ask("DELETE", path);
    if (status !== 200) throw new FleetError(`The sandbox's API server did not delete ${path}: ${text}`);
  }

  private ask(method: string, path: string, body?: object): Promise<{ status: number; text: string }> {
    return this.services.main.askApiServer({ url: this.url + path, ca: this.ca, token: this.token, method, body });
  }

  private async waitUntilFound(goal: string, path: string): Promise<void> {
    await this.workspace.waitFor(goal, async () => {
      if (existsSync(this.profile.caFile)) this.ca = readFileSync(this.profile.caFile, "utf8");
      const { status, text } = await this.ask("GET", path);
      return status === 200 || notYet(text.match(/^\[-\].*/gm)?.join(", ") ?? text);
    });
  }

  private async startEtcd(): Promise<void> {
    const flags = {
      "data-dir": "etcd",
      "listen-client-urls": ETCD,
      "advertise-client-urls": ETCD,
      "listen-peer-urls": "unix://etcd:2380",
      "enable-grpc-gateway": false,
      // A single member has nobody to wait for, yet sits out one election time-out before it leads.
      "heartbeat-interval": 20,
      "election-timeout": 100,
    };
    const env = { ETCD_UNSAFE_NO_FSYNC: "true", ETCD_UNSUPPORTED_ARCH: process.arch === "arm64" ? "arm64" : undefined };
    this.workspace.startServer("etcd", command(this.programs.etcd, flags), { env });
    await this.workspace.waitFor("etcd", () => existsSync(this.workspace.path("etcd:2379")) || notYet("no socket"));
  }

  private async startApiServer(): Promise<void> {
    const { stdout } = await this.workspace.run([this.programs["kube-apiserver"], "--version"]);
    const flags = {
      "etcd-servers": ETCD,
      "bind-address": this.profile.address,
      "advertise-address": this.profile.address,
      "secure-port": this.profile.port,
      "token-auth-file": "tokens.csv",
      "enable-bootstrap-token-auth": true,
      "authorization-mode": "Node,RBAC",
      "service-account-key-file": "service-accounts.key",
      "service-account-signing-key-file": "service-accounts.key",
      "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
      "service-cluster-ip-range": SERVICE_SUBNET,
      "allow-privileged": true,
      ...(hasMutatingPolicyGate(versionIn(stdout)?.join(".") ?? "") && MUTATING_POLICY_FLAGS),
      ...this.profile.apiServer,
    };
    // Start-up allocates heavily, and collecting less often saves much of its processor time.
    const env = { GOGC: "300" };
    this.workspace.startServer("kube-apiserver", command(this.programs["kube-apiserver"], flags), { env });
    await this.waitUntilFound("the API server", "/readyz");
    await this.waitUntilFound("the default namespace", "/api/v1/namespaces/default");
  }

  private startControllers(): void {
    const common = {
      kubeconfig: this.serversKubeconfig,
      "leader-elect": false,
      "secure-port": 0,
      "kube-api-qps": 500,
      "kube-api-burst": 1000,
    };
    const manager = command(this.programs["kube-controller-manager"], {
      ...common,
      "root-ca-file": this.profile.caFile,
      "service-account-private-key-file": "service-accounts.key",
      "flex-volume-plugin-dir": this.workspace.path("flex-volumes"),
      ...this.profile.controllerManager,
    });
    this.workspace.startServer("kube-controller-manager", manager);
    if (this.profile.scheduler) {
      this.workspace.startServer("kube-scheduler", command(this.programs["kube-scheduler"], common));
    }
  }

  private clusterEntry(name: string): object {
    return {
      name,
      cluster: { server: this.url, "certificate-authority-data": Buffer.from(this.ca).toString("base64") },
    };
  }

  private kubeconfig(): string {
    const config = {
      apiVersion: "v1",
      kind: "Config",
      clusters: [this.clusterEntry("sandbox")],
      users: [{ name: "admin", user: { token: this.token } }],
      contexts: [{ name: "sandbox", context: { cluster: "sandbox", user: "admin" } }],
      "current-context": "sandbox",
    };
    return stringify(config, { lineWidth: 0 });
  }

  /** What `kubeadm join` discovers the cluster by, readable without credentials as on a kubeadm cluster. */
  private async publishClusterInfo(): Promise<void> {
    await this.waitUntilFound("the kube-public namespace", "/api/v1/namespaces/kube-public");
    const kubeconfig = stringify(
      { apiVersion: "v1", kind: "Config", clusters: [this.clusterEntry("")] },
      { lineWidth: 0 },
    );
    await this.create("/api/v1/namespaces/kube-public/configmaps", {
      metadata: { name: "cluster-info" },
      data: { kubeconfig },
    });
    const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-public";
    const name = "kubeadm:bootstrap-signer-clusterinfo";
    await this.create(`${rbac}/roles`, {
      metadata: { name },
      rules: [{ apiGroups: [""], resources: ["configmaps"], resourceNames: ["cluster-info"], verbs: ["get"] }],
    });
    await this.create(`${rbac}/rolebindings`, {
      metadata: { name },
      roleRef: { kind: "Role", name },
      subjects: [{ kind: "User", name: "system:anonymous" }],
    });
  }
}
