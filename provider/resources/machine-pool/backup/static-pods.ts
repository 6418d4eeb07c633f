// What a master's static pods say about its cluster, and which of its files they need. All of it is pure.
import { posix } from "node:path";
import { findVersionIn } from "../../../clients/kubernetes/nodes/versions";
import { listFlags } from "../control-plane/host-files";
import type { BackupHeader } from "./archive";

export interface StaticPod {
  spec: {
    containers: {
      image: string;
      volumeMounts?: { name: string; mountPath: string }[];
    }[];
    volumes?: { name: string; hostPath?: { path: string } }[];
  };
}

export const COMPONENTS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"] as const;
export type StaticPods = Record<(typeof COMPONENTS)[number], StaticPod>;

/** kubeadm makes these on each master, from the cluster's keys. */
const GENERATED =
  /^\/etc\/kubernetes\/((controller-manager|scheduler)\.conf|pki\/(apiserver(-etcd-client|-kubelet-client)?|front-proxy-client)\.(crt|key))$/;
export const ENCRYPTION_FLAG = "encryption-provider-config";
const OUTPUT_FLAGS = ["audit-log-path", "log-file"];

function flagsOf(pod: StaticPod): Map<string, string> {
  return new Map(listFlags(pod).map(({ name, value }) => [name, value]));
}

/** Where the host keeps what the pod sees at `path`. */
function hostPathOf({ spec }: StaticPod, path = ""): string | undefined {
  const [mount] = (spec.containers[0]?.volumeMounts ?? [])
    .map(({ name, mountPath }) => ({ name, folder: mountPath.replace(/\/$/, "") }))
    .filter(({ folder }) => `${path}/`.startsWith(`${folder}/`))
    .sort((a, b) => b.folder.length - a.folder.length);
  const source = spec.volumes?.find(({ name }) => name === mount?.name)?.hostPath?.path;
  return mount && source && posix.normalize(source + path.slice(mount.folder.length));
}

/** The paths on the host that the flags name, but for logs and what kubeadm makes. Not all need be files. */
export function listNamedFiles(pods: StaticPods): string[] {
  const paths = Object.values(pods).flatMap((pod) =>
    [...flagsOf(pod)].flatMap(([name, value]) => (OUTPUT_FLAGS.includes(name) ? [] : (hostPathOf(pod, value) ?? []))),
  );
  return [...new Set(paths)].filter((path) => !GENERATED.test(path));
}

export function describeStaticPods(
  pods: StaticPods,
): Pick<BackupHeader, "version" | "serviceSubnet" | "podSubnet" | "encryptionFile"> {
  const apiServer = pods["kube-apiserver"];
  return {
    version: findVersionIn(/:[^:/@]+(@|$)/.exec(apiServer.spec.containers[0]?.image ?? "")?.[0]) ?? "",
    serviceSubnet: flagsOf(apiServer).get("service-cluster-ip-range"),
    podSubnet: flagsOf(pods["kube-controller-manager"]).get("cluster-cidr"),
    encryptionFile: hostPathOf(apiServer, flagsOf(apiServer).get(ENCRYPTION_FLAG)),
  };
}
