import * as pulumi from "@pulumi/pulumi";
import { readFileSync } from "node:fs";
import * as fleet from "pulumi-compute-fleet";

const config = new pulumi.Config();
const hosts = config.requireObject<string[]>("hosts").map((ip) => ({ ip, credentialRef: { name: "root" } }));
const credentials = { root: { privateKey: config.requireSecret("privateKey") } };
const cniManifest = config.get("cniManifest");
const software = { clusterName: "ml", version: "1.34.3", cri: { type: "containerd", version: "1.7" } };

const masters = new fleet.MachinePool("masters", {
  spec: { ...software, role: "master", pool: hosts.slice(0, 3) },
  credentials,
  controlPlane: {
    // A free address in the masters' subnet, which keepalived keeps on one of them.
    virtualIP: { address: config.require("virtualIP"), interface: config.get("interface") },
    podSubnet: "10.244.0.0/16",
    // Nodes are not Ready until a network plugin runs.
    manifests: cniManifest && readFileSync(cniManifest, "utf8"),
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

export const { kubeconfig } = masters;
export const { nodeSelector } = workers;
export const { podLabels } = queue;
export const { podSecurityContext } = tenant;
