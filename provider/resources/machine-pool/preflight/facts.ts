import { isIP } from "node:net";
import { caCertHashes } from "../../../clients/kubernetes/nodes/discovery";
import { canonicalAddress, splitEndpoint } from "../addresses";
import { LOCK, type RemoteHost, STATE } from "../remote-host";
import type { HostSoftware } from "../schema";

export const PARTS = ["containerd", "kubeadm", "kubelet"] as const;
export type Part = (typeof PARTS)[number];
export type Versions = Partial<Record<Part, string>>;

/** What a host notes when its join has succeeded. */
export type JoinRecord = Pick<HostSoftware, "settings" | "flags"> & { adopted?: boolean };

export interface HostFacts {
  system: string;
  architecture: string;
  hasSystemd: boolean;
  tools: string[];
  hostname: string;
  machineId: string;
  hasSwap: boolean;
  clockOffsetMs: number;
  listeningPorts: number[];
  addresses: string[];
  devices: string[];
  /** Unknown on a host with neither bash nor curl. */
  reachesApi?: boolean;
  versions: Versions;
  /** The claim of the pool that has taken the host. */
  claim: string;
  joined?: JoinRecord;
  /** A `kubeadm init` of ours began here and did not succeed. */
  initUnfinished: boolean;
  /** The files of a cluster's member that the host has. */
  clusterFiles: string[];
  hasEtcdData: boolean;
  caCertHashes: string[];
}

/** Holds a file for each part whose install has begun and not ended. Its program may well answer already. */
export const INSTALLING = `${STATE}/installing`;

const SECTION = `say() { printf '\\n@%s\\n' "$1"; shift; "$@" 2>/dev/null || true; }`;

const VERSIONS = `
say containerd containerd --version
say kubeadm kubeadm version -o short
say kubelet kubelet --version
say unfinished ls ${INSTALLING}`;

const GATHER_FACTS = `${SECTION}
[ ! -e ${LOCK} ] || flock -w 1860 ${LOCK} true || { echo "A step of another deployment is still running there. Wait for it." >&2; exit 1; }
existing() { for path; do [ ! -e "$path" ] || echo "$path"; done; }
tools() { for tool; do ! command -v "$tool" >/dev/null || echo "$tool"; done; }
reach() {
  if command -v bash >/dev/null; then
    timeout 10 bash -c 'exec 3<>"/dev/tcp/$in_api_host/$in_api_port"' && echo yes || echo no
  elif command -v curl >/dev/null; then
    curl -gsk -m 10 -o /dev/null --noproxy '*' "https://$in_api/" && echo yes || echo no
  fi
}
say uname uname -s -m -n
say systemd existing /run/systemd/system
say tools tools apt-get curl dockerd flock ip runc sha256sum tar timeout
say machine cat /etc/machine-id
say swap cat /proc/swaps
say sockets grep -h ' 0A ' /proc/net/tcp /proc/net/tcp6
say addresses ip -o address
say devices ls /sys/class/net
[ -z "$in_api" ] || say api reach
${VERSIONS}
say claim cat ${STATE}/claim
say joined cat ${STATE}/joined
say founding existing ${STATE}/founding
say traces existing /etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf /etc/kubernetes/pki/ca.crt /etc/kubernetes/admin.conf
say etcd existing /var/lib/etcd/member /etc/kubernetes/manifests/etcd.yaml
say ca cat /etc/kubernetes/pki/ca.crt
say clock date +%s`;

const ARCHITECTURES: Record<string, string> = { x86_64: "amd64", aarch64: "arm64" };
const GATHER_TIMEOUT_MS = 33 * 60_000;

function sectionsOf(output: string): (name: string) => string {
  const sections = new Map(
    output.split("\n@").map((section) => [section.split("\n", 1)[0], section.replace(/^.*/, "").trim()]),
  );
  return (name) => sections.get(name) ?? "";
}

function parseVersions(output: string): Versions {
  const section = sectionsOf(output);
  const finished = PARTS.filter((part) => !section("unfinished").includes(part));
  return Object.fromEntries(finished.map((part) => [part, /\d+\.\d+\.\d+/.exec(section(part))?.[0]]));
}

function readableHashes(bundle: string): string[] {
  try {
    return caCertHashes(bundle);
  } catch {
    return [];
  }
}

export function parseFacts(output: string, now: number): HostFacts {
  const section = sectionsOf(output);
  const words = (name: string): string[] => section(name).split(/\s+/).filter(Boolean);
  const found = (name: string, pattern: RegExp): string[] =>
    [...section(name).matchAll(pattern)].map((match) => match[1] ?? "");
  const [system = "", hostname = "", machine = ""] = words("uname");
  return {
    system,
    architecture: ARCHITECTURES[machine] ?? machine,
    hasSystemd: section("systemd") !== "",
    tools: words("tools"),
    hostname: hostname.toLowerCase(),
    machineId: section("machine"),
    hasSwap: section("swap").includes("\n"),
    clockOffsetMs: Number(section("clock")) * 1000 - now,
    listeningPorts: found("sockets", /^\s*\d+: \w+:(\w{4}) \S+ 0A /gm).map((hex) => parseInt(hex, 16)),
    addresses: found("addresses", / inet6? ([\da-f:.]+)/g)
      .filter(isIP)
      .map(canonicalAddress),
    devices: words("devices"),
    reachesApi: section("api") === "" ? undefined : section("api") === "yes",
    versions: parseVersions(output),
    claim: section("claim"),
    joined: parseJsonOrAbsent(section("joined")),
    initUnfinished: section("founding") !== "",
    clusterFiles: words("traces"),
    hasEtcdData: section("etcd") !== "",
    caCertHashes: readableHashes(section("ca")),
  };
}

/** Changes nothing. It first waits for any step that a killed run left under way. */
export async function gatherFacts(remote: RemoteHost, apiEndpoint?: string): Promise<HostFacts> {
  const api = splitEndpoint(apiEndpoint ?? "");
  const inputs = { api: apiEndpoint, api_host: api?.host, api_port: api && String(api.port) };
  return parseFacts(await remote.read(GATHER_FACTS, inputs, GATHER_TIMEOUT_MS), Date.now());
}

export async function readCaCertHashes(remote: RemoteHost): Promise<string[]> {
  return readableHashes(await remote.read("cat /etc/kubernetes/pki/ca.crt 2>/dev/null || true"));
}

export async function readInstalledVersions(remote: RemoteHost): Promise<Versions> {
  return parseVersions(await remote.read(SECTION + VERSIONS));
}

/** A record that cannot be read counts as missing, so the step that writes it is run again. */
function parseJsonOrAbsent<T>(text: string): T | undefined {
  try {
    return (JSON.parse(text) as T | null) ?? undefined;
  } catch {
    return undefined;
  }
}
