import { parse } from "yaml";
import { sandboxKubeadm } from "../../lifecycle/machine-pool/control-plane";
import type { Lab } from "../../lifecycle/machine-pool/support";

export const flags = (given: Record<string, string>) => Object.entries(given).map(([name, value]) => ({ name, value }));

/** The arguments of a pool that creates a cluster, with `cluster` and `kubelet` added to what the sandbox needs. */
export function mastersArgs(lab: Lab, hosts: number[], { cluster = {}, kubelet = {}, ...more }: any = {}) {
  const kubeadm = sandboxKubeadm(lab);
  return lab.args(hosts, {
    cluster: undefined,
    credentials: { "sandbox-ssh": { privateKey: lab.world.sandbox.lab!.privateKey } },
    kubeadm: {
      ...kubeadm,
      clusterConfiguration: { ...kubeadm.clusterConfiguration, ...cluster },
      kubeletConfiguration: { ...kubeadm.kubeletConfiguration, ...kubelet },
    },
    ...more,
    spec: { role: "master", clusterName: "ml", ...more.spec },
    controlPlane: { endpoint: lab.ip(1), ...more.controlPlane },
  });
}

/** The process id and the command line of a program that runs on a host. */
export const processOf = (lab: Lab, n: number, name: string) =>
  lab.sh(
    n,
    `for pid in $(grep -lx ${name.slice(0, 15)} /proc/[0-9]*/comm 2>/dev/null | cut -d / -f 3); do echo $pid; tr '\\0' ' ' </proc/$pid/cmdline; done`,
  );

export const storedText = (lab: Lab, name = "kubeadm-config", key = "ClusterConfiguration") =>
  lab.kubectl(["get", "-n", "kube-system", "configmap", name, "-o", `jsonpath={.data.${key}}`]);

/** Edits `kubeadm-config` as a person would. */
export async function editStored(lab: Lab, edit: (configuration: any) => void) {
  const configuration = parse(await storedText(lab));
  edit(configuration);
  const patch = JSON.stringify({ data: { ClusterConfiguration: JSON.stringify(configuration) } });
  await lab.kubectl(["patch", "-n", "kube-system", "configmap", "kubeadm-config", "--type=merge", "-p", patch]);
}

/** The configuration that a Node's kubelet runs with. */
export const kubeletConfigOf = async (lab: Lab, n: number) =>
  JSON.parse(await lab.kubectl(["get", "--raw", `/api/v1/nodes/host-${n}/proxy/configz`])).kubeletconfig;

/** Has kubeadm give a master a certificate for its kubelets that lasts ten days. */
export const shortenCertificate = (lab: Lab, n: number) =>
  lab.sh(
    n,
    "cat >/root/short.yaml; kubeadm certs renew apiserver-kubelet-client --config /root/short.yaml",
    JSON.stringify({
      apiVersion: "kubeadm.k8s.io/v1beta4",
      kind: "ClusterConfiguration",
      kubernetesVersion: "v1.34.3",
      certificateValidityPeriod: "240h",
    }),
  );
