import type { Stack } from "../../support/stack";
import { eventually, type World } from "../../support/world";

export const KIND = "userprovisionedmachinepools";
export const cri = { type: "containerd", version: "1.7.24" };

/** Helpers for a sandbox with hosts. Hosts are numbered from 1, as their names are. */
export class Lab {
  /** Further arguments of kubectl, for a cluster other than the sandbox's. */
  via: string[] = [];

  constructor(readonly world: World) {}

  host = (n: number) => this.world.sandbox.hosts[n - 1];
  ip = (n: number) => this.host(n).ip;
  entry = (n: number, more = {}) => ({ ip: this.ip(n), credentialRef: { name: "sandbox-ssh" }, ...more });

  /** Arguments of a pool. It never installs anything unless it is told where from. */
  args(pool: any[], more: any = {}) {
    const entries = pool.map((host) => (typeof host === "number" ? this.entry(host) : host));
    const spec = { version: "1.34.3", cri, pool: entries, ...more.spec };
    return { cluster: { installCrds: true }, install: { skip: true }, ...more, spec };
  }

  declare(stack: Stack, pool: any[], more: any = {}, name = "gpu") {
    return stack.write(`const pool = new fleet.MachinePool("${name}", ${JSON.stringify(this.args(pool, more))});
      exports.nodes = pool.nodes;`);
  }

  async sh(n: number, script: string, input?: string) {
    const { code, stdout, stderr } = await this.host(n).exec(["sh", "-ec", script], { input });
    if (code !== 0) throw new Error(`${script} on host ${n}: ${stdout}${stderr}`);
    return stdout.trim();
  }

  has = async (n: number, path: string) => (await this.host(n).exec(["test", "-e", path])).code === 0;
  isJoined = (n: number) => this.has(n, "/etc/kubernetes/kubelet.conf");

  /** The lines of a known_hosts file for `hosts`. */
  async knownHosts(...hosts: number[]) {
    const line = async (n) =>
      `${this.ip(n)} ${await this.sh(n, "cut -d ' ' -f 1,2 /etc/ssh/ssh_host_ed25519_key.pub")}`;
    return (await Promise.all(hosts.map(line))).join("\n");
  }

  /** Which of the folders that may hold a cluster's secrets a host has. */
  leftovers = (n: number) =>
    this.sh(
      n,
      "ls -d /var/lib/compute-fleet /var/log/compute-fleet /var/backups/compute-fleet /etc/kubernetes/tmp || true",
    );

  /** How often sshd has logged a line, such as a login, since the host booted. */
  async sshd(n: number, pattern = "Accepted") {
    return Number(await this.sh(n, `journalctl --sync; journalctl -t sshd -o cat | grep -c '${pattern}' || true`));
  }

  /** The number of SSH logins to each of `hosts` during `action`. */
  async loginsDuring(hosts: number[], action: () => Promise<unknown>) {
    const count = () => Promise.all(hosts.map((n) => this.sshd(n)));
    const before = await count();
    await action();
    return (await count()).map((after, index) => after - before[index]);
  }

  kubectl = (args: string[], input?: string) => this.world.kubectl([...this.via, ...args], input);
  list = async (...args: string[]) => JSON.parse(await this.kubectl(["get", ...args, "-o", "json"])).items as any[];
  apply = (...items: object[]) =>
    this.kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));

  async nodes(): Promise<Record<string, any>> {
    return Object.fromEntries((await this.list("nodes")).map((node) => [node.metadata.name, node]));
  }

  /** The names of the Nodes that are Ready and take pods. */
  async inService() {
    const isReady = ({ status }) => status.conditions.some(({ type, status }) => type === "Ready" && status === "True");
    return (await this.list("nodes"))
      .filter((node) => isReady(node) && !node.spec.unschedulable)
      .map((node) => node.metadata.name);
  }

  /** The sandbox's API server has one version. This lets older hosts join, as if kubeadm had yet to upgrade the cluster. */
  async recordKubeadmVersion(version: string) {
    const target = ["-n", "kube-system", "configmap/kubeadm-config"];
    const text = await this.kubectl(["get", ...target, "-o", "jsonpath={.data.ClusterConfiguration}"]);
    const ClusterConfiguration = text.replace(/^kubernetesVersion: .*/m, `kubernetesVersion: v${version}`);
    await this.kubectl(["patch", ...target, "--type=merge", "-p", JSON.stringify({ data: { ClusterConfiguration } })]);
  }

  tokens = () => this.list("secrets", "-n", "kube-system", "--field-selector", "type=bootstrap.kubernetes.io/token");

  podSpec(more = {}) {
    const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };
    return {
      containers: [
        { name: "main", image: this.world.sandbox.lab!.workloadImage, imagePullPolicy: "Never", securityContext },
      ],
      ...more,
    };
  }

  /** Runs a pod, and returns what a command in it prints. */
  async runPod(metadata: any, spec = {}, command = ["echo", "hello"]) {
    await eventually(() => this.apply({ apiVersion: "v1", kind: "Pod", metadata, spec: this.podSpec(spec) }));
    const pod = ["-n", metadata.namespace ?? "default", `pod/${metadata.name}`];
    await this.kubectl(["wait", "--for=condition=Ready", "--timeout=5m", ...pod]);
    return (await eventually(() => this.kubectl(["exec", ...pod, "--", ...command]))).trim();
  }
}

export async function failure(result: Promise<{ code: number; text: string }>) {
  const { code, text } = await result;
  if (code === 0) throw new Error(`The command succeeded:\n${text}`);
  return text;
}
