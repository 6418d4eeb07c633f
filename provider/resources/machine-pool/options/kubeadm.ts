// kubeadm's own configuration.
import { z } from "zod";
import { field } from "../../../framework/schema/fields";
import { fileText, fixed, secret } from "./formats";

const inPlace = { onChange: "update" } as const;

const document = z.record(z.string(), z.unknown()).optional();

const patches = z.record(
  z
    .string()
    .regex(/^\w[\w+.-]*\.(yaml|json)$/, 'which is not a patch\'s file name. Write it like "etcd+strategic.yaml".'),
  fileText,
);

export const kubeadm = z.strictObject({
  clusterConfiguration: field(
    document,
    "Merged into the ClusterConfiguration. Once the cluster exists, only `apiServer.certSANs` and the `extraArgs`, `extraEnvs` and `extraVolumes` of `apiServer`, `controllerManager` and `scheduler` can change.",
    inPlace,
  ),
  kubeletConfiguration: field(
    document,
    "The KubeletConfiguration of every Node of the cluster. A change restarts each kubelet in turn.",
    inPlace,
  ),
  kubeProxyConfiguration: field(document, "The KubeProxyConfiguration of a new cluster.", fixed),
  initConfiguration: field(document, "Merged into the InitConfiguration of a new cluster."),
  joinConfiguration: field(document, "Merged into the JoinConfiguration of each host that joins."),
  upgradeConfiguration: field(document, "Merged into the UpgradeConfiguration of each upgrade, from Kubernetes 1.31."),
  patches: field(patches.optional(), "kubeadm's patch files by name, for init, join and upgrade."),
  certificateKey: field(
    z
      .string()
      .regex(
        /^[0-9a-f]{64}$/,
        'but it must be the 64 hex digits that "kubeadm init phase upload-certs --upload-certs" prints.',
      )
      .optional(),
    "Lets the first master join a control plane that no MachinePool runs.",
    secret,
  ),
});
