import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { Cluster, Profile } from "../cluster";
import { HostPlan, Plan, kubernetesVersionOf } from "../options";
import { allOf } from "../processes";
import { Workspace } from "../workspace";
import { IMAGE_REPOSITORY, hostFiles, pauseImageOf } from "./configuration";
import { Debian, RuntimePackages } from "./debian";
import { stackLayers, writeTree } from "./files";
import { Host, SandboxHost } from "./host";
import { Kubeadm } from "./kubeadm";
import { Layers, NodePrograms, WORKLOAD_IMAGE } from "./layers";
import { BRIDGE_ADDRESS, addressesOf, startNetwork } from "./network";
import { Containerd, DEFAULT_CONTAINERD, DEFAULT_SYSTEM, DebianRelease, SYSTEMS } from "./systems";
import { VirtualMachine, buildEmulator } from "./virtual-machine";

/** What a test needs to know about the hosts' surroundings. */
export interface SandboxLab {
  /** Where the hosts reach a server that was started with `sandbox.spawn`. The API server has port 6443. */
  readonly address: string;
  /** An image on every host, with busybox. Left alone, it waits until it is told to stop. */
  readonly workloadImage: string;
  /** kubeadm's `imageRepository` and, with `controlPlaneImages`, its `etcd.local.imageTag`. */
  readonly imageRepository: string;
  readonly etcdImageTag: string | undefined;
  /** The key that every host accepts for root. */
  readonly privateKey: string;
  /** The cached `.deb` files that the default host got its runtime from. Copy them, and never change them. */
  readonly packages: RuntimePackages;
  /** The cached `.deb` file of a containerd, fetched or compiled if need be. */
  containerd(version: Containerd): Promise<string>;
  /** The cached `.deb` file of each package of a Debian release, fetched if need be, without its dependencies. */
  download<Name extends string>(release: DebianRelease, names: readonly Name[]): Promise<Record<Name, string>>;
  /** The cached programs of a Kubernetes version, installed if need be. Copy them, and never change them. */
  programs(version: string): Promise<NodePrograms>;
}

export interface Lab {
  readonly profile: Profile;
  readonly hosts: SandboxHost[];
  readonly facts: SandboxLab;
  /** Makes a running cluster ready for the hosts. */
  open(cluster: Cluster): Promise<void>;
}

const SECRET = "sandbox-ssh";

/** Sets up the network, the keys and the hosts' disks. The hosts are still off. */
export async function buildLab(workspace: Workspace, plan: Plan): Promise<Lab> {
  const { kubernetesVersion } = plan;
  const debian = new Debian(workspace);
  const layers = new Layers(workspace, debian);
  const [prepared, programs] = await allOf([
    debian.prepared(DEFAULT_SYSTEM, DEFAULT_CONTAINERD),
    layers.kubernetes(kubernetesVersion),
  ]);
  const etcd = plan.controlPlaneImages.length > 0 ? await layers.etcdImage() : undefined;
  const images = [await layers.baseImages(kubernetesVersion), ...(etcd ? [etcd.layer] : [])];
  for (const version of plan.controlPlaneImages) images.push(await layers.controlPlaneImages(version));
  const emulator = plan.hosts.some((each) => each.virtualMachine) ? await buildEmulator(workspace, debian) : undefined;

  const labPid = await startNetwork(workspace, plan.hosts.length);
  const kubeadm = new Kubeadm(workspace, kubernetesVersion, [programs, prepared]);
  const { profile, privateKey, publicKey } = await kubeadm.createKeys();

  async function layersOf({ system, software, containerd, kubeProxy }: HostPlan): Promise<string[]> {
    const shared = kubeProxy ? [...images, await layers.kubeProxy(kubernetesVersion)] : images;
    if (software === "none") return [...shared, await debian.root(SYSTEMS[system])];
    const keepalived = etcd && system === DEFAULT_SYSTEM ? [await layers.keepalived()] : [];
    return [...shared, ...keepalived, await layers.kubernetes(software), await debian.prepared(system, containerd)];
  }

  async function buildHost(kind: HostPlan, number: number): Promise<SandboxHost> {
    const name = `host-${number}`;
    const { ip, podSubnet } = addressesOf(number);
    const virtual = kind.virtualMachine ? emulator : undefined;
    const host = virtual
      ? new VirtualMachine(workspace, virtual.root, name, ip)
      : new Host(workspace, labPid, name, ip);
    stackLayers(host.folder, [...(virtual ? [virtual.kernel] : []), ...(await layersOf(kind))]);
    if (virtual) workspace.write(join("hosts", name, "key"), privateKey);
    const identity = { name, ip, podSubnet, machineId: randomBytes(16).toString("hex"), authorizedKey: publicKey };
    const files = hostFiles({ ...kind, ...identity, pauseImage: pauseImageOf(kubernetesVersion) });
    await writeTree(join(host.folder, "upper"), files);
    return host;
  }
  const hosts: SandboxHost[] = [];
  for (const each of plan.hosts) hosts.push(await buildHost(each, hosts.length + 1));
  const pool = hosts.map(({ ip }) => ({ ip, port: 22, credentialRef: { name: SECRET } }));
  workspace.env.COMPUTE_FLEET_HOSTS = JSON.stringify(pool);

  return {
    profile,
    hosts,
    facts: {
      address: BRIDGE_ADDRESS,
      workloadImage: WORKLOAD_IMAGE,
      imageRepository: IMAGE_REPOSITORY,
      etcdImageTag: etcd?.tag,
      privateKey,
      packages: await debian.runtime(DEFAULT_SYSTEM, DEFAULT_CONTAINERD),
      containerd: (version) => debian.containerd(version),
      download: (release, names) => debian.download(release, names),
      programs: (version) => layers.nodePrograms(kubernetesVersionOf("version", version)),
    },
    async open(cluster) {
      const secret = { metadata: { name: SECRET }, stringData: { username: "root", privateKey } };
      await allOf([
        kubeadm.allowJoining(cluster),
        plan.hosts.some((each) => each.kubeProxy) && kubeadm.allowKubeProxy(cluster),
        cluster.create("/api/v1/namespaces/default/secrets", secret),
      ]);
    },
  };
}
