import ipaddr from "ipaddr.js";
import { formatPath, valueAt } from "../../common/json";
import { quote } from "../../common/text";
import { KEY_PREFIX } from "../../clients/kubernetes/annotations";
import { type Finding, refusal } from "../../framework/definition";
import { ifKnown } from "../../framework/unknown";
import { parseVersion } from "../../clients/kubernetes/nodes/versions";
import { addressesOf, addressOf, canonical, founds, hostsOf, isListed, isMaster } from "./hosts";
import { taintId } from "./node-marks";
import type { Args } from "./schema";
import type { Host } from "./spec";

/** The ledger of this many hosts still fits an annotation. */
const MAX_HOSTS = 500;
const MAX_LABEL_LENGTH = 63;
const OLDEST_MINOR = 24;
const MANAGED_FLAGS: Record<string, string> = {
  "node-ip": "Set ip or ipv6 on each host.",
  "node-labels": "Set labels on each host.",
  "register-with-taints": "Set taints on each host.",
  "hostname-override": "Give each host the hostname that its Node should have.",
};

/** One host's unknown value must not keep the others from being checked. */
function eachHost(check: (host: Host, path: string) => Iterable<Finding>): (args: Args) => Iterable<Finding> {
  return function* (args) {
    const hosts = hostsOf(args);
    for (const index of hosts.keys()) {
      yield* ifKnown(() => [...check(hosts[index] as Host, `spec.pool[${index}]`)]) ?? [];
    }
  };
}

const hasAddress = eachHost(function* (host, path) {
  if (addressOf(host) === "") yield refusal(`${path} has no address. Set ip or ipv6.`);
});

const distinctTaints = eachHost(function* ({ taints = [] }, path) {
  const ids = taints.map(taintId);
  for (const id of new Set(ids.filter((id, index) => ids.indexOf(id) < index))) {
    yield refusal(`${path}.taints has ${quote(id)} twice. Keep one for each key and effect.`);
  }
});

const reservedKeys = eachHost(function* (host, path) {
  for (const section of ["labels", "annotations"] as const) {
    for (const key of Object.keys(host[section] ?? {}).filter((key) => key.startsWith(KEY_PREFIX))) {
      yield refusal(
        `${path}.${section} has the key ${quote(key)}, but keys under ${KEY_PREFIX} are this package's own. Remove it.`,
      );
    }
  }
});

function distinctHosts(args: Args): Iterable<Finding> {
  const seen = new Map<string, string>();
  return eachHost(function* (host, path) {
    const dialled = ifKnown(() => host.publicIp && `${canonical(host.publicIp)} port ${host.port}`);
    const names = [...addressesOf(host), ...(dialled ? [dialled] : [])];
    const repeated = names.find((name) => seen.has(name));
    if (repeated) yield refusal(`${path} is ${repeated}, and so is ${seen.get(repeated)}. List each host once.`);
    else for (const name of names) seen.set(name, path);
  })(args);
}

function* size(args: Args): Iterable<Finding> {
  const { length } = hostsOf(args);
  if (length > MAX_HOSTS)
    yield refusal(`spec.pool has ${length} hosts, above the limit of ${MAX_HOSTS}. Split it into several pools.`);
  if (length === 2 && isMaster(args)) {
    yield refusal(
      "spec.pool has exactly two masters, so the loss of either would stop etcd. Use one, or three or more.",
    );
  }
  if (length === 0 && founds(args)) yield refusal("spec.pool is empty, but a control plane needs a host. Add one.");
}

function* nameFitsLabel({ metadata: { name } }: Args): Iterable<Finding> {
  if (name.length <= MAX_LABEL_LENGTH) return;
  yield refusal(
    `metadata.name is ${quote(name)}, too long for the label on the pool's Nodes. Use at most ${MAX_LABEL_LENGTH} characters.`,
  );
}

function isForOperator(args: Args): boolean {
  return args.mode === "controller" || args.cluster?.renderYamlToDirectory !== undefined;
}

function* supportedSoftware(args: Args): Iterable<Finding> {
  const { cri, version } = args.spec;
  if (cri.type !== "containerd" && !isForOperator(args)) {
    yield refusal(
      `spec.cri.type is ${quote(cri.type)}, which this package cannot set up. Use "containerd", or mode "controller".`,
    );
  }
  const parsed = parseVersion(version);
  if (parsed && (parsed.major !== 1 || parsed.minor < OLDEST_MINOR) && !isForOperator(args)) {
    yield refusal(
      `spec.version is ${quote(version)}, which this package cannot set up. Use 1.${OLDEST_MINOR} or a later 1.x.`,
    );
  }
}

function* managedFlags({ setup }: Args): Iterable<Finding> {
  for (const [flag, hint] of Object.entries(MANAGED_FLAGS)) {
    if (flag in (setup?.kubeletArgs ?? {}))
      yield refusal(`setup.kubeletArgs has ${quote(flag)}, which the pool sets itself. ${hint}`);
  }
}

function* oneSource({ install = {} }: Args): Iterable<Finding> {
  const given = (["mirror", "folder", "skip"] as const).filter((key) => install[key]);
  if (given.length > 1) yield refusal(`install has both ${given[0]} and ${given[1]}. Keep one of them.`);
  if (install.mirror?.startsWith("http:") && !install.signingKey) {
    yield refusal(
      `install.mirror is ${quote(install.mirror)}, and a key fetched over plain HTTP proves nothing. Set install.signingKey, or use HTTPS.`,
    );
  }
}

function* clearLists({ skipHosts, forgetHosts }: Args): Iterable<Finding> {
  for (const address of forgetHosts?.filter((address) => isListed(skipHosts, canonical(address))) ?? []) {
    yield refusal(`forgetHosts and skipHosts both have ${address}. Keep it in forgetHosts if it is gone for good.`);
  }
}

function* founding(args: Args): Iterable<Finding> {
  if (args.controlPlane && !isMaster(args)) {
    yield refusal('controlPlane is set, but spec.role is "node". Set spec.role to "master", or remove controlPlane.');
  } else if (founds(args)) {
    if (!args.spec.clusterName) yield refusal("spec.clusterName is missing. Set it: it names the new cluster.");
    if (isForOperator(args))
      yield refusal(
        "controlPlane.endpoint founds a cluster, which only direct mode does. Remove it, or let this package do the work.",
      );
  } else {
    const settings = [
      ...Object.keys(args.controlPlane ?? {})
        .filter((key) => key !== "allowDestroy")
        .map((key) => ["controlPlane", key]),
      ...Object.keys(args.kubeadm ?? {})
        .filter((key) => /^(cluster|init|kubelet|kubeProxy)C/.test(key))
        .map((key) => ["kubeadm", key]),
    ];
    for (const path of settings) {
      yield refusal(
        `${formatPath(path)} is for a new cluster, but controlPlane.endpoint is missing. Set that to found one, or remove this.`,
      );
    }
  }
}

function* stackedEtcd({ kubeadm }: Args): Iterable<Finding> {
  if (valueAt(kubeadm?.clusterConfiguration, ["etcd", "external"]) === undefined) return;
  yield refusal(
    "kubeadm.clusterConfiguration.etcd.external is set, but the pool runs etcd on its own hosts. Remove it.",
  );
}

function* separateSubnets(args: Args): Iterable<Finding> {
  if (!founds(args)) return;
  const { podSubnet, serviceSubnet = "10.96.0.0/12" } = args.controlPlane ?? {};
  const holds = (subnets: string, address: string): boolean =>
    subnets.split(",").some((subnet) => {
      const [parsed, range] = [ipaddr.parse(address), ipaddr.parseCIDR(subnet)];
      return parsed.kind() === range[0].kind() && parsed.match(range);
    });
  const startsIn = (inner: string, outer: string): boolean =>
    inner.split(",").some((subnet) => holds(outer, subnet.replace(/\/.*/, "")));

  if (podSubnet && (startsIn(podSubnet, serviceSubnet) || startsIn(serviceSubnet, podSubnet))) {
    yield refusal(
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
      yield refusal(
        `controlPlane.${name} is ${quote(subnets)}, which holds the host ${inside}. Choose a range that no host is in.`,
      );
  }
}

export const rules: ((args: Args) => Iterable<Finding>)[] = [
  hasAddress,
  distinctHosts,
  distinctTaints,
  reservedKeys,
  size,
  nameFitsLabel,
  supportedSoftware,
  managedFlags,
  oneSource,
  clearLists,
  founding,
  stackedEtcd,
  separateSubnets,
];
