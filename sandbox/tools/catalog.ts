/** A file that a program's makers publish, and the list that holds its SHA-256. */
export interface Release {
  url: string;
  checksums: string;
  /** The folder inside an archive that holds the programs. Without it, the file is the program. */
  folder?: string;
}

/** Programs that are installed together. */
export interface Tool<Program extends string = string> {
  /** The package on conda-forge, and its pinned version. */
  name: string;
  version: string;
  /** The package, where the tool is only a part of it that is seldom needed, and has a name of its own. */
  partOf?: string;
  programs: readonly Program[];
  /** The arguments that make a program print its version, without using the network. */
  versionArgs(program: string): string[];
  /** Whether a copy on `PATH` with this version will do. */
  accepts(version: Version): boolean;
  releases(platform: Platform): Release[];
}

export interface Platform {
  os: string;
  /** In Go's words: `amd64` or `arm64`. */
  arch: string;
}

export type Version = readonly [major: number, minor: number, patch: number];

export const DEFAULT_KUBERNETES_VERSION = "1.34.3";

export const THIS_PLATFORM: Platform = { os: process.platform, arch: process.arch === "x64" ? "amd64" : process.arch };

/** The first version number in a text. */
export function versionIn(text: string): Version | undefined {
  const match = /(\d+)\.(\d+)\.(\d+)/.exec(text);
  return match ? [Number(match[1]), Number(match[2]), Number(match[3])] : undefined;
}

export function minorOf(version: string): number {
  return Number(version.split(".")[1]);
}

export const pulumi: Tool<"pulumi"> = {
  name: "pulumi-core",
  version: "3.125.0",
  programs: ["pulumi"],
  versionArgs: () => ["version"],
  accepts: ([major, minor]) => major === 3 && minor >= 125,
  releases({ os, arch }) {
    const base = `https://github.com/pulumi/pulumi/releases/download/v${this.version}`;
    const url = `${base}/pulumi-v${this.version}-${os}-${arch === "amd64" ? "x64" : arch}.tar.gz`;
    return [{ url, checksums: `${base}/pulumi-${this.version}-checksums.txt`, folder: "pulumi" }];
  },
};

export const etcd: Tool<"etcd" | "etcdctl"> = {
  name: "etcd",
  version: "3.4.16",
  programs: ["etcd", "etcdctl"],
  versionArgs: (program) => (program === "etcd" ? ["--version"] : ["version"]),
  accepts: ([major, minor]) => major === 3 && minor >= 4,
  releases({ os, arch }) {
    // conda-forge stops at 3.4, whose own releases do not support Arm.
    const base = "https://github.com/etcd-io/etcd/releases/download/v3.5.21";
    const folder = `etcd-v3.5.21-${os}-${arch}`;
    return [
      { url: `${base}/${folder}.${os === "darwin" ? "zip" : "tar.gz"}`, checksums: `${base}/SHA256SUMS`, folder },
    ];
  },
};

const VERSION_ARGS: Record<string, string[]> = {
  kubectl: ["version", "--client"],
  kubeadm: ["version", "-o", "short"],
};

function kubernetes<Program extends string>(name: string, version: string, programs: Program[]): Tool<Program> {
  return {
    name,
    version,
    programs,
    versionArgs: (program) => VERSION_ARGS[program] ?? ["--version"],
    accepts: (found) => found.join(".") === version,
    releases: ({ os, arch }) =>
      programs.map((program) => {
        const url = `https://dl.k8s.io/release/v${version}/bin/${os}/${arch}/${program}`;
        return { url, checksums: `${url}.sha256` };
      }),
  };
}

export function kubernetesServer(
  version: string,
): Tool<"kube-apiserver" | "kube-controller-manager" | "kube-scheduler"> {
  return kubernetes("kubernetes-server", version, ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]);
}

export function kubernetesNode(version: string): Tool<"kubeadm" | "kubelet"> {
  return kubernetes("kubernetes-node", version, ["kubeadm", "kubelet"]);
}

export function kubeProxy(version: string): Tool<"kube-proxy"> {
  return { ...kubernetes("kube-proxy", version, ["kube-proxy"]), partOf: "kubernetes-node" };
}

export function kubernetesClient(version: string): Tool<"kubectl"> {
  return {
    ...kubernetes("kubernetes-client", version, ["kubectl"]),
    accepts: ([major, minor]) => major === 1 && Math.abs(minor - minorOf(version)) <= 1,
  };
}
