import { isIP } from "node:net";
import { parseObject } from "../../../common/json";
import { caCertHashes } from "../../../clients/kubernetes/nodes/discovery";
import { findVersionIn } from "../../../clients/kubernetes/nodes/versions";
import { canonicalAddress, splitEndpoint } from "../addresses";
import { CONFIG_FILE, type ContainerdFacts, DROP_INS, parseEffectiveConfig } from "../containerd";
import { LOCK, type RemoteHost, STATE } from "../remote-host";
import type { HostSoftware } from "../schema";
import type { FirewallFacts } from "./firewall";

export const PARTS = ["containerd", "kubeadm", "kubelet"] as const;
export type Part = (typeof PARTS)[number];
export type Versions = Partial<Record<Part, string>>;

/** What a host notes when its join has succeeded. */
export type JoinRecord = Pick<HostSoftware, "settings" | "flags"> & { adopted?: boolean; restoredAt?: string };

/** From `/etc/os-release`. */
export interface Distribution {
  /** Its own id, then those of the distributions that it is like. */
  family: string[];
  /** The major version. */
  release: string;
  codename: string;
}

/** The facts that an install or a script changes. */
export interface SoftwareFacts {
  versions: Versions;
  containerd: ContainerdFacts;
}

export interface HostFacts extends SoftwareFacts {
  system: string;
  distribution: Distribution;
  architecture: string;
  hasSystemd: boolean;
  tools: string[];
  hostname: string;
  machineId: string;
  hasSwap: boolean;
  hasCgroupV1: boolean;
  enforcesSelinux: boolean;
  firewall: FirewallFacts;
  clockOffsetMs: number;
  listeningPorts: number[];
  /** The interface that has each address. */
  addresses: Record<string, string>;
  devices: string[];
  /** Unknown on a host with neither bash nor curl. */
  reachesApi?: boolean;
  /** The claim of the pool that has taken the host. */
  claim: string;
  joined?: JoinRecord;
  /** It has been given `setup.files` or `setup.configure` before. */
  wasConfigured: boolean;
  /** A `kubeadm init` of ours began here and did not succeed. */
  initUnfinished: boolean;
  /** The files of a cluster's member that the host has. */
  clusterFiles: string[];
  hasEtcdData: boolean;
  caCertHashes: string[];
}

/** Holds a file for each part whose install has begun and not ended. Its program may well answer already. */
export const INSTALLING = `${STATE}/installing`;

export const SECTION = `say() { printf '\\n@%s\\n' "$1"; shift; "$@" 2>/dev/null || true; }`;

/**
 * Without a file, containerd 1.x prints no dump, and runs with its defaults. The Go programs only start and print,
 * which takes a quarter less with one thread and no garbage collector.
 */
const SOFTWARE = `
export GOGC=off GOMAXPROCS=1
dump() {
  command -v containerd >/dev/null || return
  if [ -e ${CONFIG_FILE} ]; then containerd config dump 2>&1; else containerd config dump || containerd config default; fi
}
packaged() {
  [ -s ${CONFIG_FILE} ] || return
  listed=$({ dpkg-query -W -f '\${Conffiles}\\n' containerd containerd.io || true; rpm -qf --dump ${CONFIG_FILE}; } | grep -F '${CONFIG_FILE} ') &&
    echo "$listed" | grep -F -e "$(md5sum <${CONFIG_FILE} | cut -c 1-32)" -e "$(sha256sum <${CONFIG_FILE} | cut -c 1-64)"
}
say config sed 's/^@/ @/' ${CONFIG_FILE}
say packaged packaged
say drop-ins grep -h '^ *version *=' ${DROP_INS}
say dump dump
say containerd containerd --version
say kubeadm kubeadm version -o short
say kubelet kubelet --version
say unfinished ls ${INSTALLING}`;

/** What a host has run of `setup.files` and `setup.configure`. */
export const PROGRESS = `${STATE}/configured`;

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
zones() { command -v firewall-cmd >/dev/null && systemctl -q is-active firewalld && firewall-cmd --get-default-zone && firewall-cmd --list-all-zones; }
export LC_ALL=C
say os cat /etc/os-release
say uname uname -s -m -n
say systemd existing /run/systemd/system
say tools tools apt-get curl dnf dockerd flock ip runc sha256sum tar timeout
say machine cat /etc/machine-id
say swap cat /proc/swaps
say cgroups stat -f -c %T /sys/fs/cgroup
say selinux getenforce
say firewalld zones
say ufw ufw status verbose
say sockets grep -h ' 0A ' /proc/net/tcp /proc/net/tcp6
say addresses ip -o address
say devices ls /sys/class/net
[ -z "$in_api" ] || say api reach
${SOFTWARE}
say claim cat ${STATE}/claim
say joined cat ${STATE}/joined
say configured existing ${PROGRESS}
say founding existing ${STATE}/founding
say traces existing /etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf /etc/kubernetes/pki/ca.crt /etc/kubernetes/admin.conf
say etcd existing /var/lib/etcd/member /etc/kubernetes/manifests/etcd.yaml
say ca cat /etc/kubernetes/pki/ca.crt
say clock date +%s`;

const ARCHITECTURES: Record<string, string> = { x86_64: "amd64", aarch64: "arm64" };
const GATHER_TIMEOUT_MS = 33 * 60_000;

export function sectionsOf(output: string): (name: string) => string {
  const sections = new Map(
    output.split("\n@").map((section) => [section.split("\n", 1)[0], section.replace(/^.*/, "").trim()]),
  );
  return (name) => sections.get(name) ?? "";
}

function parseSoftware(section: (name: string) => string): SoftwareFacts {
  const finished = PARTS.filter((part) => !section("unfinished").includes(part));
  return {
    versions: Object.fromEntries(finished.map((part) => [part, findVersionIn(section(part))])),
    containerd: {
      file: section("config"),
      isPackaged: section("packaged") !== "",
      dropInVersions:
        section("drop-ins")
          .match(/(?<== *)\d+/g)
          ?.map(Number) ?? [],
      dump: section("dump"),
    },
  };
}

function parseDistribution(osRelease: string): Distribution {
  const value = (name: string): string => new RegExp(`^${name}=["']?([\\w .-]*)`, "m").exec(osRelease)?.[1] ?? "";
  return {
    family: `${value("ID")} ${value("ID_LIKE")}`.trim().split(" "),
    release: value("VERSION_ID").replace(/\..*/, ""),
    codename: value("UBUNTU_CODENAME") || value("VERSION_CODENAME"),
  };
}

function readableHashes(bundle: string): string[] {
  try {
    return caCertHashes(bundle);
  } catch {
    return [];
  }
}

/** The interface that has each address, from `ip -o address`. */
export function parseAddresses(listing: string): Record<string, string> {
  return Object.fromEntries(
    [...listing.matchAll(/(\S+) +inet6? ([\da-f:.]+)/g)].flatMap(([, device = "", address = ""]) =>
      isIP(address) ? [[canonicalAddress(address), device]] : [],
    ),
  );
}

export function parseFacts(output: string, now: number): HostFacts {
  const section = sectionsOf(output);
  const words = (name: string): string[] => section(name).split(/\s+/).filter(Boolean);
  const found = (name: string, pattern: RegExp): string[] =>
    [...section(name).matchAll(pattern)].map((match) => match[1] ?? "");
  const [system = "", hostname = "", machine = ""] = words("uname");
  return {
    ...parseSoftware(section),
    system,
    distribution: parseDistribution(section("os")),
    architecture: ARCHITECTURES[machine] ?? machine,
    hasSystemd: section("systemd") !== "",
    tools: words("tools"),
    hostname: hostname.toLowerCase(),
    machineId: section("machine"),
    hasSwap: section("swap").includes("\n"),
    hasCgroupV1: section("cgroups") === "tmpfs",
    enforcesSelinux: section("selinux") === "Enforcing",
    firewall: { firewalld: section("firewalld"), ufw: section("ufw") },
    clockOffsetMs: Number(section("clock")) * 1000 - now,
    listeningPorts: found("sockets", /^\s*\d+: \w+:(\w{4}) \S+ 0A /gm).map((hex) => parseInt(hex, 16)),
    addresses: parseAddresses(section("addresses")),
    devices: words("devices"),
    reachesApi: section("api") === "" ? undefined : section("api") === "yes",
    claim: section("claim"),
    // A record that cannot be read counts as missing, so the step that writes it is run again.
    joined: parseObject(section("joined")) as JoinRecord | undefined,
    wasConfigured: section("configured") !== "",
    initUnfinished: section("founding") !== "",
    clusterFiles: words("traces"),
    hasEtcdData: section("etcd") !== "",
    caCertHashes: readableHashes(section("ca")),
  };
}

/** In the place of a dump, containerd may have printed an error, which goes into a message. */
function withRedactedError<T extends SoftwareFacts>(remote: RemoteHost, facts: T): T {
  const { dump } = facts.containerd;
  return parseEffectiveConfig(dump)
    ? facts
    : { ...facts, containerd: { ...facts.containerd, dump: remote.redact(dump) } };
}

/** Changes nothing. It first waits for any step that a killed run left under way. */
export async function gatherFacts(remote: RemoteHost, apiEndpoint?: string): Promise<HostFacts> {
  const api = splitEndpoint(apiEndpoint ?? "");
  const inputs = { api: apiEndpoint, api_host: api?.host, api_port: api && String(api.port) };
  return withRedactedError(remote, parseFacts(await remote.read(GATHER_FACTS, inputs, GATHER_TIMEOUT_MS), Date.now()));
}

export async function readCaCertHashes(remote: RemoteHost): Promise<string[]> {
  return readableHashes(await remote.read("cat /etc/kubernetes/pki/ca.crt 2>/dev/null || true"));
}

export async function readSoftware(remote: RemoteHost): Promise<SoftwareFacts> {
  return withRedactedError(remote, parseSoftware(sectionsOf(await remote.read(SECTION + SOFTWARE))));
}
