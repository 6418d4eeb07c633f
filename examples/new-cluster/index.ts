import * as kubernetes from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import * as fleet from "pulumi-compute-fleet";

const config = new pulumi.Config();
const hosts = config.requireObject<string[]>("hosts").map((ip) => ({ ip, credentialRef: { name: "root" } }));
const credentials = { root: { privateKey: config.requireSecret("privateKey") } };
const software = { clusterName: "ml", version: "1.34.3", cri: { type: "containerd", version: "1.7" } };

const masters = new fleet.MachinePool("masters", {
  spec: { ...software, role: "master", pool: hosts.slice(0, 3) },
  credentials,
  controlPlane: {
    // Your load balancer or DNS name in front of port 6443 of the three masters.
    endpoint: config.require("endpoint"),
    podSubnet: "10.244.0.0/16",
    allowDestroy: config.getBoolean("allowDestroy"),
  },
  kubeadm: config.getObject<fleet.MachinePoolArgs["kubeadm"]>("kubeadm"),
});

// Everything else goes into the new cluster. In the first preview its kubeconfig is not known yet.
const cluster = { kubeconfig: masters.kubeconfig, installCrds: true };

const workers = new fleet.MachinePool("workers", {
  cluster,
  spec: { ...software, pool: hosts.slice(3) },
  credentials,
});

const queue = new fleet.Queue("research", { cluster, spec: { resources: { gpu: { quota: 8, limit: 16 } } } });
const tenant = new fleet.NamespaceSecurity("research", { cluster });

// Nodes are not Ready until a network plugin runs.
const cniManifest = config.get("cniManifest");
if (cniManifest) {
  // The kubeconfig is unknown at each update of the masters. Without clusterIdentifier, that would replace all of this.
  const provider = new kubernetes.Provider("ml", { kubeconfig: masters.kubeconfig, clusterIdentifier: "ml" });
  new kubernetes.yaml.v2.ConfigFile("cni", { file: cniManifest }, { provider });
}

export const { kubeconfig } = masters;
export const { nodeSelector } = workers;
export const { podLabels } = queue;
export const { podSecurityContext } = tenant;
