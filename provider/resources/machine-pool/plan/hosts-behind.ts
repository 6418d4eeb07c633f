// Which hosts lack a change of kubeadm's configuration.
import type { Node } from "../../../clients/kubernetes/nodes/node";
import { sameJson, valueAt } from "../../../common/json";
import type { DeployRequest } from "../../../framework/hooks";
import { ifKnown } from "../../../framework/unknown";
import { addressOf } from "../addresses";
import { compareSettings, findSettingsChange } from "../control-plane/edits";
import { isKubeletPart, listDeclaredSettings, type Part, partOf, PARTS } from "../control-plane/settings";
import {
  listPartsBehind,
  type Revisions,
  revisionsOn,
  type StoredConfiguration,
  UNFINISHED,
} from "../control-plane/stored-configuration";
import { activeHosts, isMaster } from "../hosts";
import { listCertSANs } from "../kubeadm";
import { nodeOf, type Nodes, runningOn } from "../members";
import type { PoolArgs, PoolMembership, PoolTypes } from "../schema";
import type { ReconfiguredHost } from "./changes";

type Need = Pick<ReconfiguredHost, "parts" | "uncertain">;

interface Cluster {
  nodes: Nodes;
  stored?: StoredConfiguration;
}

function sourcesOf(args: PoolArgs, part: Part): unknown {
  const { kubeadm } = args;
  if (isKubeletPart(part)) return kubeadm?.kubeletConfiguration;
  if (part !== "certSANs") return kubeadm?.clusterConfiguration?.[part];
  return [listCertSANs(args), valueAt(kubeadm, ["clusterConfiguration", "apiServer", "certSANs"])];
}

/** For a cluster that cannot be asked, or arguments that are not known yet. */
function compareWithPrior({ args, prior }: DeployRequest<PoolTypes>): Need {
  if (!prior?.privateState.kubeconfigExpiry) return { parts: [], uncertain: [] };
  const edits = ifKnown(() => compareSettings(listDeclaredSettings(prior.args), listDeclaredSettings(args)));
  if (edits) return { parts: PARTS.filter((part) => edits.map(partOf).includes(part)), uncertain: [] };
  const parts = PARTS.filter((part) => !ifKnown(() => sameJson(sourcesOf(args, part), sourcesOf(prior.args, part))));
  return { parts, uncertain: parts };
}

/** Tells what a Node lacks. An edit that someone has made in the cluster first may be on the hosts too. */
function compareWithStored(args: PoolArgs, stored: StoredConfiguration): (node: Node | undefined) => Need {
  const { edits, effective, revisions } = findSettingsChange(args, stored);
  const isInCluster = (part: Part): boolean => edits.map(partOf).includes(part) && !effective.includes(part);
  return (node) => {
    const recorded: Revisions = node ? revisionsOn(node) : {};
    const parts = listPartsBehind(recorded, revisions, isMaster(args));
    return { parts, uncertain: parts.filter((part) => recorded[part] === UNFINISHED || isInCluster(part)) };
  };
}

/** The hosts that have joined and are behind the configuration. One whose change was cut short goes first. */
function findHostsBehind(args: PoolArgs, { hosts }: PoolMembership, cluster: Cluster): ReconfiguredHost[] {
  if (!cluster.stored) return [];
  const needOf = compareWithStored(args, cluster.stored);
  return activeHosts(args)
    .flatMap((host) => {
      const node = nodeOf(args, hosts[addressOf(host)], cluster.nodes);
      return runningOn(node) ? { address: addressOf(host), host, node: node?.metadata.name, ...needOf(node) } : [];
    })
    .filter(({ parts }) => parts.length > 0)
    .sort((a, b) => b.uncertain.length - a.uncertain.length);
}

export function findReconfiguredHosts(
  request: DeployRequest<PoolTypes>,
  membership: PoolMembership,
  cluster: Cluster | undefined,
): ReconfiguredHost[] {
  // An adoption restarts nothing. The next deployment does.
  if (request.mode !== "direct" || request.adopting) return [];
  const observed = cluster?.stored && ifKnown(() => findHostsBehind(request.args, membership, cluster));
  if (observed) return observed;
  const need = compareWithPrior(request);
  const hosts = need.parts.length > 0 ? ifKnown(() => activeHosts(request.args)) : [];
  return (hosts ?? []).flatMap((host) => {
    const member = membership.hosts[addressOf(host)];
    return member?.software ? { address: addressOf(host), host, node: member.node, ...need } : [];
  });
}
