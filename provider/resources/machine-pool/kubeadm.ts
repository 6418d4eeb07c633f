// The files that kubeadm is given.
import { isPlainObject, type JsonObject, toJson, valueAt } from "../../common/json";
import { hasMutatingPolicyGate, MUTATING_POLICY_FLAGS } from "../../clients/kubernetes/feature-gates";
import {
  type Join,
  joinConfiguration,
  kubeadmApiVersion,
  nodeRegistration,
  type NodeRegistration,
} from "../../clients/kubernetes/nodes/join-configuration";
import { plainVersion } from "../../clients/kubernetes/nodes/versions";
import { addressOf, urlHostOf } from "./addresses";
import { declaredEndpoint, virtualAddressOf } from "./hosts";
import { poolLabels, taintsOf } from "./node-labels";
import { CRI_SOCKET, STATE } from "./remote-host";
import type { PoolArgs } from "./schema";
import type { Host } from "./spec";

export const PATCHES = `${STATE}/patches`;
export const INIT_TOKEN = "Made by kubeadm init for pulumi-compute-fleet, and never used";

const KUBELET_CONFIGURATION = { apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration" };

export interface JoiningHost {
  host: Host;
  node: string;
  flags: Record<string, string>;
  ignorePreflightErrors?: string[];
}

/** A host that has joined, as kubeadm has to know it to write one of its files again. */
export interface KubeadmHost {
  node: string;
  address: string;
  /** Its API server's. */
  port?: number;
  version: string;
  hasPatches?: boolean;
}

/** Maps are merged and lists are joined, so that the user's entries add to ours. */
function mergeConfiguration(ours: unknown, theirs: unknown): unknown {
  if (Array.isArray(ours) && Array.isArray(theirs)) return [...(ours as unknown[]), ...(theirs as unknown[])];
  if (!isPlainObject(ours) || !isPlainObject(theirs)) return theirs ?? ours;
  return Object.fromEntries(
    Object.keys({ ...ours, ...theirs }).map((key) => [key, mergeConfiguration(ours[key], theirs[key])]),
  );
}

/** JSON is YAML, and has none of the words that Go's parser would take for booleans. */
const file = (...documents: unknown[]): string =>
  documents.map((document) => `${JSON.stringify(document)}\n`).join("---\n");

const patchesOf = ({ kubeadm }: PoolArgs): JsonObject => (kubeadm?.patches ? { patches: { directory: PATCHES } } : {});

/** The pool's labels and the taints are there from the Node's first moment, before any pod can land on it. */
function registration(args: PoolArgs, { host, node, flags, ignorePreflightErrors }: JoiningHost): NodeRegistration {
  const labels = Object.entries(poolLabels(args.metadata)).map((label) => label.join("="));
  return {
    version: args.spec.version,
    nodeName: node,
    criSocket: CRI_SOCKET,
    taints: taintsOf(args.spec.role, host).map(({ key, value, effect }) => ({ key, value, effect })),
    kubeletArgs: { ...flags, "node-labels": labels.join() },
    ignorePreflightErrors,
  };
}

export function renderJoinFile(
  args: PoolArgs,
  joining: JoiningHost,
  join: Pick<Join, "discovery" | "token" | "controlPlane">,
): string {
  const ours = { ...joinConfiguration({ ...registration(args, joining), ...join }), ...patchesOf(args) };
  return file(mergeConfiguration(ours, args.kubeadm?.joinConfiguration));
}

export function endpointOf(args: PoolArgs): string {
  const { host = "", port } = declaredEndpoint(args) ?? {};
  return `${urlHostOf(host)}:${port}`;
}

/** The two flags for MutatingAdmissionPolicy work only together, so API server flags that speak of one decide both. */
export function decidesPolicyGate(flags: unknown): boolean {
  return /MutatingAdmissionPolicy=|admissionregistration\.k8s\.io\/v1beta1|emulated-version/.test(
    JSON.stringify(flags),
  );
}

/** The API server adds up repeated flags. */
function listApiServerArgs({ spec, kubeadm }: PoolArgs): JsonObject[] | undefined {
  const given = valueAt(kubeadm, ["clusterConfiguration", "apiServer", "extraArgs"]) ?? [];
  if (decidesPolicyGate(given) || !hasMutatingPolicyGate(spec.version)) return undefined;
  return Object.entries(MUTATING_POLICY_FLAGS).map(([name, value]) => ({ name, value }));
}

/** kubeadm adds the endpoint by itself. */
export function listCertSANs(args: PoolArgs): string[] | undefined {
  const [given, address] = [args.controlPlane?.certSANs, virtualAddressOf(args)];
  return address && address !== declaredEndpoint(args)?.host ? [...new Set([...(given ?? []), address])] : given;
}

export function clusterConfigurationOf(args: PoolArgs): unknown {
  const { spec, controlPlane = {}, kubeadm } = args;
  const { podSubnet, serviceSubnet, dnsDomain, imageRepository } = controlPlane;
  const ours = toJson({
    apiVersion: kubeadmApiVersion(spec.version),
    kind: "ClusterConfiguration",
    clusterName: spec.clusterName,
    kubernetesVersion: `v${plainVersion(spec.version)}`,
    controlPlaneEndpoint: endpointOf(args),
    imageRepository,
    networking: { podSubnet, serviceSubnet, dnsDomain },
    apiServer: { certSANs: listCertSANs(args), extraArgs: listApiServerArgs(args) },
  });
  return mergeConfiguration(ours, kubeadm?.clusterConfiguration);
}

export function renderInitFile(args: PoolArgs, joining: JoiningHost): string {
  const { spec, kubeadm = {} } = args;
  const apiVersion = kubeadmApiVersion(spec.version);
  const init = {
    apiVersion,
    kind: "InitConfiguration",
    bootstrapTokens: [{ description: INIT_TOKEN, ttl: "15m" }],
    localAPIEndpoint: { advertiseAddress: addressOf(joining.host) },
    nodeRegistration: nodeRegistration(registration(args, joining)),
    ...patchesOf(args),
  };
  const component = (apiVersion: string, kind: string, fields?: JsonObject): JsonObject[] =>
    fields ? [{ apiVersion, kind, ...fields }] : [];
  return file(
    mergeConfiguration(init, kubeadm.initConfiguration),
    clusterConfigurationOf(args),
    ...component(KUBELET_CONFIGURATION.apiVersion, KUBELET_CONFIGURATION.kind, kubeadm.kubeletConfiguration),
    ...component("kubeproxy.config.k8s.io/v1alpha1", "KubeProxyConfiguration", kubeadm.kubeProxyConfiguration),
  );
}

/** `undefined` for a kubeadm that has no such file, and takes flags instead. */
export function renderUpgradeFile(args: PoolArgs, cluster: JsonObject = {}, ignored?: string[]): string | undefined {
  const apiVersion = kubeadmApiVersion(args.spec.version);
  if (apiVersion.endsWith("v1beta3")) return undefined;
  // kubeadm asks whether it can migrate CoreDNS even where that is disabled, and fails on finding none.
  const ofCoreDns = valueAt(cluster, ["dns", "disabled"])
    ? ["CoreDNSUnsupportedPlugins", "CoreDNSMigration"]
    : undefined;
  const apply = { ...patchesOf(args), ignorePreflightErrors: mergeConfiguration(ofCoreDns, ignored) };
  const node = { ...patchesOf(args), ignorePreflightErrors: ignored };
  const ours = { apiVersion, kind: "UpgradeConfiguration", apply, node };
  return file(mergeConfiguration(ours, args.kubeadm?.upgradeConfiguration));
}

/** The cluster's own configuration says which certificates there are, and keeps kubeadm from looking up a version. */
export function renderUploadFile(cluster: JsonObject, address: string, certificateKey: string): string {
  const init = {
    apiVersion: cluster.apiVersion,
    kind: "InitConfiguration",
    certificateKey,
    localAPIEndpoint: { advertiseAddress: address },
    nodeRegistration: { criSocket: CRI_SOCKET },
  };
  return file(init, cluster);
}

/** For one phase of `kubeadm init`, on a host that has joined. */
export function renderPhaseFile(host: KubeadmHost, cluster: JsonObject, ...components: unknown[]): string {
  const init = {
    apiVersion: cluster.apiVersion,
    kind: "InitConfiguration",
    localAPIEndpoint: { advertiseAddress: host.address, bindPort: host.port },
    nodeRegistration: { name: host.node, criSocket: CRI_SOCKET },
    patches: host.hasPatches ? { directory: PATCHES } : undefined,
  };
  return file(init, { ...cluster, kubernetesVersion: `v${host.version}` }, ...components);
}

/**
 * A worker's kubeadm may be too old to read the cluster's configuration, of which the kubelet needs only the network.
 * It would also take a worker's `ca.crt`, which has no key, for an incomplete external CA, so it is shown none.
 */
export function renderKubeletFile(host: KubeadmHost, cluster: JsonObject, kubelet: JsonObject): string {
  const { networking, certificatesDir = "/etc/kubernetes/pki" } = cluster;
  const apiVersion = kubeadmApiVersion(host.version);
  const usual = { authentication: { x509: { clientCAFile: `${String(certificatesDir)}/ca.crt` } } };
  return renderPhaseFile(
    host,
    { apiVersion, kind: "ClusterConfiguration", networking, certificatesDir: `${STATE}/no-certificates` },
    mergeConfiguration(usual, { ...kubelet, ...KUBELET_CONFIGURATION }),
  );
}

/** `kubeadm-flags.env` without the `dropped` flags, and with `flags` in the place of their earlier values. */
export function withFlags(text: string, flags: Record<string, string>, dropped: string[]): string {
  const [, present = ""] = /^KUBELET_KUBEADM_ARGS="(.*)"$/m.exec(text) ?? [];
  const gone = [...dropped, ...Object.keys(flags)];
  const kept = present.split(" ").filter((flag) => flag && !gone.includes(flag.replace(/^--|=.*/g, "")));
  const added = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  return `KUBELET_KUBEADM_ARGS="${[...kept, ...added].join(" ")}"\n`;
}
