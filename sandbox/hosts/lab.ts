import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { Cluster, Profile } from "../cluster";
import { HostPlan, Plan, kubernetesVersionOf } from "../options";
import { allOf } from "../processes";
import { Workspace } from "../workspace";
import { IMAGE_REPOSITORY, hostFiles } from "./configuration";
import { RuntimePackages, debian } from "./debian";
import { stackLayers, writeTree } from "./files";
import { Host } from "./host";
import { Kubeadm } from "./kubeadm";
import { Layers, NodePrograms, WORKLOAD_IMAGE } from "./layers";
import { BRIDGE_ADDRESS, addressesOf, startNetwork } from "./network";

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
  /** The cached `.deb` files that prepared hosts got their runtime from. Copy them, and never change them. */
  readonly packages: RuntimePackages;
  /** The cached programs of a Kubernetes version, installed if need be. Copy them, and never change them. */
  programs(version: string): Promise<NodePrograms>;
}

export interface Lab {
  readonly profile: Profile;
  readonly hosts: Host[];
  readonly facts: SandboxLab;
  /** Makes a running cluster ready for the hosts. */
  open(cluster: Cluster): Promise<void>;
}

const SECRET = "sandbox-ssh";

/** Sets up the network, the keys and the hosts' disks. The hosts are still off. */
export async function buildLab(workspace: Workspace, plan: Plan): Promise<Lab> {
  const layers = new Layers(workspace, await debian(workspace));
  const etcd = plan.controlPlaneImages.length > 0 ? await layers.etcdImage() : undefined;
  const images = [await layers.baseImages(), ...(etcd ? [etcd.layer] : [])];
  for (const version of plan.controlPlaneImages) images.push(await layers.controlPlaneImages(version));
  const system = async (software: string): Promise<string[]> =>
    software === "none" ? [layers.debian.bare] : [await layers.kubernetes(software), layers.debian.prepared];

  const labPid = await startNetwork(workspace);
  const kubeadm = new Kubeadm(workspace, plan.kubernetesVersion, await system(plan.kubernetesVersion));
  const { profile, privateKey, publicKey } = await kubeadm.createKeys();

  async function buildHost({ software, cni }: HostPlan, number: number): Promise<Host> {
    const name = `host-${number}`;
    const { ip, podSubnet } = addressesOf(number);
    const host = new Host(workspace, labPid, name, ip);
    stackLayers(host.folder, [...images, ...(await system(software))]);
    const identity = { name, ip, podSubnet, machineId: randomBytes(16).toString("hex"), authorizedKey: publicKey };
    await writeTree(join(host.folder, "upper"), hostFiles({ ...identity, prepared: software !== "none", cni }));
    return host;
  }
  const hosts: Host[] = [];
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
      packages: layers.debian.packages,
      programs: (version) => layers.nodePrograms(kubernetesVersionOf("version", version)),
    },
    async open(cluster) {
      const secret = { metadata: { name: SECRET }, stringData: { username: "root", privateKey } };
      await allOf([kubeadm.allowJoining(cluster), cluster.create("/api/v1/namespaces/default/secrets", secret)]);
    },
  };
}
