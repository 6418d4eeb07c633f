// The checks that need nothing but the arguments.
import ipaddr from "ipaddr.js";
import { formatPath, type Path, valueAt } from "../../common/json";
import { quote } from "../../common/text";
import { KEY_PREFIX } from "../../clients/kubernetes/annotations";
import { type Diagnostic, error } from "../../framework/diagnostics";
import { type Check, checkDirectModeHasCluster } from "../../framework/resource-type";
import { ifKnown } from "../../framework/unknown";
import { parseVersion } from "../../clients/kubernetes/nodes/versions";
import { addressesOf, addressOf, canonicalAddress, DEFAULT_SERVICE_SUBNET, isListed } from "./addresses";
import { checkComponentLists } from "./control-plane/changeable";
import { initializesCluster, hostsOf, isMaster, listMaintenance, virtualAddressOf, endpointFieldOf } from "./hosts";
import { taintId } from "./node-metadata";
import type { PoolArgs, PoolTypes } from "./schema";
import { setupChecks } from "./setup-checks";
import type { Host } from "./spec";
import { checkVirtualAddress, checkVirtualPort } from "./virtual-ip/checks";

const POOL = ["spec", "pool"];
const MAX_LABEL_LENGTH = 63;
const OLDEST_MINOR = 24;
const MIRRORS = [
  ["mirror", "signingKey"],
  ["dockerMirror", "dockerSigningKey"],
] as const;
const MANAGED_FLAGS: Record<string, string> = {
  "node-ip": "Set ip or ipv6 on each host.",
  "node-labels": "Set labels on each host.",
  "register-with-taints": "Set taints on each host.",
  "hostname-override": "Give each host the hostname that its Node should have.",
};

/** One host's unknown value must not keep the others from being checked. */
function eachHost(
  check: (host: Host, field: string, path: Path) => Iterable<Diagnostic>,
): (args: PoolArgs) => Iterable<Diagnostic> {
  return function* (args) {
    const hosts = hostsOf(args);
    for (const index of hosts.keys()) {
      yield* ifKnown(() => [...check(hosts[index] as Host, `spec.pool[${index}]`, ["spec", "pool", index])]) ?? [];
    }
  };
}

const checkHasAddress = eachHost(function* (host, field, path) {
  if (addressOf(host) === "") yield error(path, `${field} has no address. Set ip or ipv6.`);
});

const checkDistinctTaints = eachHost(function* ({ taints = [] }, field, path) {
  const ids = taints.map(taintId);
  for (const id of new Set(ids.filter((id, index) => ids.indexOf(id) < index))) {
    yield error([...path, "taints"], `${field}.taints has ${quote(id)} twice. Keep one for each key and effect.`);
  }
});

const checkReservedKeys = eachHost(function* (host, field, path) {
  for (const section of ["labels", "annotations"] as const) {
    for (const key of Object.keys(host[section] ?? {}).filter((key) => key.startsWith(KEY_PREFIX))) {
      yield error(
        [...path, section, key],
        `${field}.${section} has the key ${quote(key)}, but keys under ${KEY_PREFIX} are this package's own. Remove it.`,
      );
    }
  }
});

function checkDistinctHosts(args: PoolArgs): Iterable<Diagnostic> {
  const seen = new Map<string, string>();
  return eachHost(function* (host, field, path) {
    const dialled = ifKnown(() => host.publicIp && `${canonicalAddress(host.publicIp)} port ${host.port}`);
    const names = [...addressesOf(host), ...(dialled ? [dialled] : [])];
    const repeated = names.find((name) => seen.has(name));
    if (repeated) yield error(path, `${field} is ${repeated}, and so is ${seen.get(repeated)}. List each host once.`);
    else for (const name of names) seen.set(name, field);
  })(args);
}

function* checkSize(args: PoolArgs): Iterable<Diagnostic> {
  const { length } = hostsOf(args);
  if (length === 2 && isMaster(args)) {
    yield error(
      POOL,
      "spec.pool has exactly two masters, so the loss of either would stop etcd. Use one, or three or more.",
    );
  }
  if (length === 0 && initializesCluster(args))
    yield error(POOL, "spec.pool is empty, but a control plane needs a host. Add one.");
}

function* checkNameFitsLabel({ metadata: { name } }: PoolArgs): Iterable<Diagnostic> {
  if (name.length <= MAX_LABEL_LENGTH) return;
  yield error(
    ["metadata", "name"],
    `metadata.name is ${quote(name)}, too long for the label on the pool's Nodes. Use at most ${MAX_LABEL_LENGTH} characters.`,
  );
}

function isForOperator(args: PoolArgs): boolean {
  return args.mode === "controller" || args.cluster?.renderYamlToDirectory !== undefined;
}

function* checkSupportedSoftware(args: PoolArgs): Iterable<Diagnostic> {
  const { cri, version } = args.spec;
  if (cri.type !== "containerd" && !isForOperator(args)) {
    yield error(
      ["spec", "cri", "type"],
      `spec.cri.type is ${quote(cri.type)}, which this package cannot set up. Use "containerd", or mode "controller".`,
    );
  }
  const parsed = parseVersion(version);
  if (parsed && (parsed.major !== 1 || parsed.minor < OLDEST_MINOR) && !isForOperator(args)) {
    yield error(
      ["spec", "version"],
      `spec.version is ${quote(version)}, which this package cannot set up. Use 1.${OLDEST_MINOR} or a later 1.x.`,
    );
  }
}

function* checkManagedFlags({ setup }: PoolArgs): Iterable<Diagnostic> {
  for (const [flag, hint] of Object.entries(MANAGED_FLAGS)) {
    if (flag in (setup?.kubeletArgs ?? {}))
      yield error(
        ["setup", "kubeletArgs", flag],
        `setup.kubeletArgs has ${quote(flag)}, which the pool sets itself. ${hint}`,
      );
  }
}

function* checkOneInstallSource({ install = {} }: PoolArgs): Iterable<Diagnostic> {
  const repository = (["mirror", "containerdFrom", "dockerMirror"] as const).find((key) => install[key]);
  const given = ([repository, "folder", "skip"] as const).filter((key) => key && install[key]);
  if (given.length > 1) yield error(["install"], `install has both ${given[0]} and ${given[1]}. Keep one of them.`);
}

function* checkMirrorKeys({ install = {} }: PoolArgs): Iterable<Diagnostic> {
  for (const [mirror, key] of MIRRORS) {
    if (install[mirror]?.startsWith("http:") && !install[key]) {
      yield error(
        ["install", mirror],
        `install.${mirror} is ${quote(install[mirror])}, and a key fetched over plain HTTP proves nothing. Set install.${key}, or use HTTPS.`,
      );
    }
    if (install[key] && !install[key].includes("BEGIN PGP PUBLIC KEY BLOCK")) {
      yield error(
        ["install", key],
        `install.${key} is no armored OpenPGP key. Give the key's text, as "gpg --armor --export" prints it.`,
      );
    }
  }
}

function* checkSkipOrForget({ skipHosts, forgetHosts }: PoolArgs): Iterable<Diagnostic> {
  for (const address of forgetHosts?.filter((address) => isListed(skipHosts, canonicalAddress(address))) ?? []) {
    yield error(
      ["forgetHosts"],
      `forgetHosts and skipHosts both have ${address}. Keep it in forgetHosts if it is gone for good.`,
    );
  }
}

/** A mistyped address would leave the host in service, and one that leaves the pool has to be reset. */
function* checkMaintenanceHosts(args: PoolArgs): Iterable<Diagnostic> {
  const listed = listMaintenance(args);
  if (listed.length === 0) return;
  const declared = hostsOf(args).map(addressOf);
  for (const address of listed.filter((address) => !declared.includes(address))) {
    yield error(
      ["maintenance"],
      `maintenance has ${address}, which is the address of no host in spec.pool. Give the host's ip. To remove a host, ` +
        "take it off maintenance too, and add it to forgetHosts if it is gone for good.",
    );
  }
}

function* checkControlPlane(args: PoolArgs): Iterable<Diagnostic> {
  if (args.controlPlane && !isMaster(args)) {
    yield error(
      ["controlPlane"],
      'controlPlane is set, but spec.role is "node". Set spec.role to "master", or remove controlPlane.',
    );
  } else if (initializesCluster(args)) {
    if (!args.spec.clusterName)
      yield error(["spec", "clusterName"], "spec.clusterName is missing. Set it: it names the new cluster.");
    if (isForOperator(args))
      yield error(
        ["controlPlane", endpointFieldOf(args)],
        `controlPlane.${endpointFieldOf(args)} creates a cluster, which only direct mode does. Remove it, or let this package do the work.`,
      );
  } else {
    const settings = [
      ...Object.keys(args.controlPlane ?? {})
        .filter((key) => key !== "allowDestroy" && key !== "renewBefore")
        .map((key) => ["controlPlane", key]),
      ...Object.keys(args.kubeadm ?? {})
        .filter((key) => /^(cluster|init|kubelet|kubeProxy)C/.test(key))
        .map((key) => ["kubeadm", key]),
    ];
    for (const path of settings) {
      yield error(
        path,
        `${formatPath(path)} is for a new cluster, but controlPlane.endpoint is missing. Set that or controlPlane.virtualIP to create one, or remove this.`,
      );
    }
  }
}

function* checkStackedEtcd({ kubeadm }: PoolArgs): Iterable<Diagnostic> {
  if (valueAt(kubeadm?.clusterConfiguration, ["etcd", "external"]) === undefined) return;
  yield error(
    ["kubeadm", "clusterConfiguration", "etcd", "external"],
    "kubeadm.clusterConfiguration.etcd.external is set, but the pool runs etcd on its own hosts. Remove it.",
  );
}

function* checkSeparateSubnets(args: PoolArgs): Iterable<Diagnostic> {
  if (!initializesCluster(args)) return;
  const { podSubnet, serviceSubnet = DEFAULT_SERVICE_SUBNET } = args.controlPlane ?? {};
  const holds = (subnets: string, address: string): boolean =>
    subnets.split(",").some((subnet) => {
      const [parsed, range] = [ipaddr.parse(address), ipaddr.parseCIDR(subnet)];
      return parsed.kind() === range[0].kind() && parsed.match(range);
    });
  const startsIn = (inner: string, outer: string): boolean =>
    inner.split(",").some((subnet) => holds(outer, subnet.replace(/\/.*/, "")));

  if (podSubnet && (startsIn(podSubnet, serviceSubnet) || startsIn(serviceSubnet, podSubnet))) {
    yield error(
      ["controlPlane", "podSubnet"],
      `controlPlane.podSubnet is ${quote(podSubnet)}, which overlaps the Services' ${serviceSubnet}. Move one of them.`,
    );
  }
  for (const [name, subnets] of Object.entries({ podSubnet, serviceSubnet })) {
    const inside =
      subnets &&
      hostsOf(args)
        .flatMap(addressesOf)
        .find((address) => holds(subnets, address));
    if (inside)
      yield error(
        ["controlPlane", name],
        `controlPlane.${name} is ${quote(subnets)}, which holds the host ${inside}. Choose a range that no host is in.`,
      );
    const address = virtualAddressOf(args);
    if (subnets && address && !inside && holds(subnets, address))
      yield error(
        ["controlPlane", name],
        `controlPlane.${name} is ${quote(subnets)}, which holds the virtual IP ${address}. Move one of them.`,
      );
  }
}

export const checks: Check<PoolTypes>[] = [
  checkDirectModeHasCluster,
  checkHasAddress,
  checkDistinctHosts,
  checkDistinctTaints,
  checkReservedKeys,
  checkSize,
  checkNameFitsLabel,
  checkSupportedSoftware,
  checkManagedFlags,
  ...setupChecks,
  checkOneInstallSource,
  checkMirrorKeys,
  checkSkipOrForget,
  checkMaintenanceHosts,
  checkControlPlane,
  checkStackedEtcd,
  checkComponentLists,
  checkSeparateSubnets,
  checkVirtualAddress,
  checkVirtualPort,
];
