import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Cluster, Profile, SERVICE_SUBNET } from "../cluster";
import { must } from "../processes";
import { minorOf } from "../tools/catalog";
import { Workspace } from "../workspace";
import { IMAGE_REPOSITORY } from "./configuration";
import { MOUNT_ROOT, stackLayers, writeTree } from "./files";
import { BRIDGE_ADDRESS, POD_SUBNET } from "./network";
import { contained, script } from "./requirements";

const PORT = 6443;
/** kubeadm always makes a token. It is deleted at once, so that any token in the cluster is a test's own. */
const TOKEN_ID = "000000";

function configuration(version: string): string {
  const apiVersion = "kubeadm.k8s.io/v1beta4";
  const documents = [
    {
      apiVersion,
      kind: "InitConfiguration",
      localAPIEndpoint: { advertiseAddress: BRIDGE_ADDRESS, bindPort: PORT },
      nodeRegistration: { name: "control-plane", criSocket: "unix:///run/containerd/containerd.sock" },
      bootstrapTokens: [{ token: `${TOKEN_ID}.0000000000000000` }],
    },
    {
      apiVersion,
      kind: "ClusterConfiguration",
      kubernetesVersion: `v${version}`,
      controlPlaneEndpoint: `${BRIDGE_ADDRESS}:${PORT}`,
      imageRepository: IMAGE_REPOSITORY,
      encryptionAlgorithm: "ECDSA-P256",
      networking: { podSubnet: POD_SUBNET, serviceSubnet: SERVICE_SUBNET },
      dns: { disabled: true },
      proxy: { disabled: true },
    },
    {
      apiVersion: "kubelet.config.k8s.io/v1beta1",
      kind: "KubeletConfiguration",
      cgroupDriver: "systemd",
      failCgroupV1: false,
      // The machine's disk may well be nearly full, and a collected image could not be pulled again.
      imageGCHighThresholdPercent: 100,
      evictionHard: { "nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%" },
    },
  ];
  return documents.map((document) => JSON.stringify(document)).join("\n---\n");
}

/** Makes the lab's control plane one that hosts can join. kubeadm runs in a filesystem of its own, never the machine's. */
export class Kubeadm {
  private readonly folder: string;

  constructor(
    private readonly workspace: Workspace,
    private readonly version: string,
    layers: string[],
  ) {
    this.folder = workspace.path("kubeadm");
    stackLayers(this.folder, layers);
  }

  /** Makes the cluster's certificates and the key that the hosts accept. */
  async createKeys(): Promise<{ profile: Profile; privateKey: string; publicKey: string }> {
    await writeTree(this.written(), { "kubeadm.yaml": configuration(this.version) });
    await this.run(
      "create the cluster's certificates",
      "kubeadm init phase certs all --config /kubeadm.yaml && ssh-keygen -q -t ed25519 -N '' -C sandbox -f /key",
    );
    const pki = (file: string): string => this.written("etc/kubernetes/pki", file);
    const profile: Profile = {
      address: BRIDGE_ADDRESS,
      port: PORT,
      caFile: pki("ca.crt"),
      apiServer: {
        "tls-cert-file": pki("apiserver.crt"),
        "tls-private-key-file": pki("apiserver.key"),
        "client-ca-file": pki("ca.crt"),
        "kubelet-client-certificate": pki("apiserver-kubelet-client.crt"),
        "kubelet-client-key": pki("apiserver-kubelet-client.key"),
        "kubelet-preferred-address-types": "InternalIP",
        "enable-admission-plugins": "NodeRestriction",
      },
      controllerManager: {
        controllers: "*,bootstrapsigner,tokencleaner",
        "cluster-signing-cert-file": pki("ca.crt"),
        "cluster-signing-key-file": pki("ca.key"),
      },
      scheduler: true,
    };
    const read = (file: string): string => readFileSync(this.written(file), "utf8");
    return { profile, privateKey: read("key"), publicKey: read("key.pub") };
  }

  /** Uploads the configuration and the roles that `kubeadm join` relies on. */
  async allowJoining(cluster: Cluster): Promise<void> {
    await writeTree(this.written(), { kubeconfig: { from: cluster.serversKubeconfig } });
    // The API server's certificate for reaching kubelets is in this group.
    await cluster.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
      metadata: { name: "kubeadm:cluster-admins" },
      roleRef: { kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "Group", name: "kubeadm:cluster-admins" }],
    });
    // Before 1.34, kubeadm waits for the control plane's Node in order to annotate it.
    const needsNode = minorOf(this.version) < 34;
    const metadata = { name: "control-plane", labels: { "kubernetes.io/hostname": "control-plane" } };
    if (needsNode) await cluster.create("/api/v1/nodes", { metadata });
    const phase = (name: string): string =>
      `kubeadm init phase ${name} --config /kubeadm.yaml --kubeconfig /kubeconfig`;
    await this.run("prepare the cluster for joining", `${phase("upload-config all")} && ${phase("bootstrap-token")}`);
    await cluster.remove(`/api/v1/namespaces/kube-system/secrets/bootstrap-token-${TOKEN_ID}`);
    if (needsNode) await cluster.remove(`/api/v1/nodes/${metadata.name}`);
  }

  /** The hosts' kube-proxy has no ServiceAccount, and uses the kubelet's credentials. */
  allowKubeProxy(cluster: Cluster): Promise<void> {
    return cluster.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
      metadata: { name: "sandbox:node-proxier" },
      roleRef: { kind: "ClusterRole", name: "system:node-proxier" },
      subjects: [{ kind: "Group", name: "system:nodes" }],
    });
  }

  private written(...path: string[]): string {
    return join(this.folder, "upper", ...path);
  }

  private async run(goal: string, commands: string): Promise<void> {
    const inRoot = script(`${MOUNT_ROOT}\nexec chroot root env -i "$@"`, ...script(commands));
    await must(goal, this.workspace.run(contained(inRoot, "--uts", "--ipc"), { cwd: this.folder }));
  }
}
