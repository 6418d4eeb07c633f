// The changes for which several fields, or the state, decide what they do.
import { formatPath, sameJson } from "../../common/json";
import { listOf } from "../../common/text";
import { type Change, isImmutable } from "../../framework/schema/changes";
import type { Prior } from "../../framework/types";
import { ifKnown } from "../../framework/unknown";
import { addressOf, canonicalAddress, DEFAULT_SERVICE_SUBNET, isListed } from "./addresses";
import { findFixedFields } from "./control-plane/changeable";
import { isDueForRenewal, listActiveMasters, listMastersDue } from "./control-plane/expiry";
import {
  hostsOf,
  initializesCluster,
  isLeftAlone,
  isMaster,
  kubeconfigSecretOf,
  declaredEndpoint,
  virtualAddressOf,
} from "./hosts";
import { readOutline, sharesCluster } from "./outline";
import type { PoolArgs, PoolTypes } from "./schema";

const KUBEADM_DEFAULTS: Record<string, string> = {
  "controlPlane.serviceSubnet": DEFAULT_SERVICE_SUBNET,
  "controlPlane.dnsDomain": "cluster.local",
  "controlPlane.imageRepository": "registry.k8s.io",
};

const AT_JOIN = "is used only as a host joins, so the hosts that have joined do not get this change";

/** The arguments whose change does nothing to the hosts that the pool has, by how their paths start. */
const USED_LATER: Record<string, string> = {
  "setup.preInstall": "runs only as a host joins, so no host that has joined runs the new one",
  "setup.preJoin": "runs only as a host joins, so no host that has joined runs the new one",
  "setup.postJoin": "runs only as a host joins, so no host that has joined runs the new one",
  "setup.disableSwap": "is used only when a host joins or is upgraded, so this change alone touches no host",
  "setup.configure":
    "starts no rollout for a change of drain or reboot. One of its script, its revision or setup.files does",
  "setup.verify": "starts no rollout. It runs when a host joins, is configured or is upgraded",
  "setup.selinux": AT_JOIN,
  install: "is used only when a host joins or is upgraded, so this change alone installs nothing",
  "kubeadm.initConfiguration": "is used only as the cluster is created, so this change has no effect",
  "kubeadm.joinConfiguration": AT_JOIN,
  "kubeadm.certificateKey": AT_JOIN,
  "kubeadm.upgradeConfiguration": "is used only in an upgrade, so this change alone touches no host",
  "kubeadm.patches": "is used only when a host joins or is upgraded, so this change alone touches no host",
};

function explainNoEffect(change: Change, { privateState }: Prior<PoolTypes>): Change {
  const field = [1, 2].map((depth) => formatPath(change.path.slice(0, depth))).find((start) => start in USED_LATER);
  const hasJoined = Object.values(privateState.ledger?.hosts ?? {}).some(({ software }) => software);
  return field && hasJoined && change.onChange === "state"
    ? { ...change, reason: `${field} ${USED_LATER[field]}.` }
    : change;
}

/** Until a master pool has a host or a cluster, it has nothing to lose, and a mistake in it can be corrected. */
function holdsControlPlane({ args, mode, privateState }: Prior<PoolTypes>): boolean {
  if (!isMaster(args)) return false;
  if (mode === "controller") return true;
  if (initializesCluster(args)) return privateState.kubeconfigExpiry !== undefined;
  return Object.keys(privateState.ledger?.hosts ?? {}).length > 0;
}

function writesOutDefault({ path, before, after }: Change): boolean {
  const usual = KUBEADM_DEFAULTS[formatPath(path)];
  return usual !== undefined && (before ?? usual) === (after ?? usual);
}

/** The endpoint is in every kubeconfig, whichever field gives it, and a virtual IP that is the endpoint has to stay. */
function judgeEndpoint(change: Change, args: PoolArgs, prior: Prior<PoolTypes>): Change[] {
  const field = formatPath(change.path);
  if (field === "controlPlane.endpoint")
    return ifKnown(() => sameJson(declaredEndpoint(args), declaredEndpoint(prior.args))) ? [] : [change];
  if (field !== "controlPlane.virtualIP.address") return [change];
  const isEndpoint = virtualAddressOf(prior.args) === declaredEndpoint(prior.args)?.host;
  return [isEndpoint ? { ...change, onChange: "refuse" } : change];
}

/** A change of `skipHosts` or `forgetHosts` needs no connection, unless a host has to catch up or be forgotten. */
function needsHostCatchUp(args: PoolArgs, prior: Prior<PoolTypes>): boolean {
  const members = prior.mode === "direct" ? Object.keys(prior.privateState.ledger?.hosts ?? {}) : [];
  const known = [...members, ...hostsOf(prior.args).map(addressOf)];
  const declared = hostsOf(args).map(addressOf);
  const wasLeftAlone = [...(prior.args.skipHosts ?? []), ...(prior.args.forgetHosts ?? [])].map(canonicalAddress);
  return (
    wasLeftAlone.some((address) => known.includes(address) && !isLeftAlone(args, address)) ||
    known.some((address) => !declared.includes(address) && isListed(args.forgetHosts, address))
  );
}

/** The hosts that were left for another pool to take, and that no pool wants any more. */
function listStrandedHosts({ privateState, mode }: Prior<PoolTypes>, outline: string | undefined): string[] {
  const leaving = mode === "direct" ? Object.keys(privateState.ledger?.leaving ?? {}) : [];
  const program = leaving.length > 0 ? readOutline(outline) : undefined;
  const pools = program ? [program.own, ...program.others.filter((other) => sharesCluster(program.own, other))] : [];
  if (!program || pools.some(({ missing }) => missing)) return [];
  return leaving.filter((address) => !pools.some(({ addresses }) => addresses.includes(address)));
}

/** The first look at a master's certificates waits for a run with no other change, which may have to do without the hosts. */
function findCertificateWork(args: PoolArgs, { mode, privateState }: Prior<PoolTypes>, isUnchanged: boolean): Change[] {
  if (mode !== "direct") return [];
  const { ledger, kubeconfigExpiry } = privateState;
  const expiryOf = (address: string): string | undefined => ledger?.hosts[address]?.certificateExpiry;
  const due = listMastersDue(args, ledger, kubeconfigExpiry);
  const [first] = due.map((address) => expiryOf(address) ?? kubeconfigExpiry).sort();
  const unread = listActiveMasters(args, ledger).filter((address) => !expiryOf(address) && !due.includes(address));
  const reasons = [
    due.length > 0 && `Renews the certificates on ${listOf(due)}, which expire from ${first}.`,
    isDueForRenewal(args, kubeconfigExpiry) && `Renews the kubeconfig, which expires at ${kubeconfigExpiry}.`,
    isUnchanged && unread.length > 0 && `Reads when the certificates on ${listOf(unread)} expire.`,
  ];
  return reasons.flatMap((reason) => (reason ? { path: [], onChange: "update", reason } : []));
}

/** Work that no argument causes. */
function findPendingWork(args: PoolArgs, prior: Prior<PoolTypes>, outline: string | undefined): Change[] {
  const { selfHosted, secretWithdrawn } = prior.privateState;
  const pending: Change[] = [];
  if (selfHosted && !secretWithdrawn) {
    const secret = `${prior.args.metadata.namespace}/${kubeconfigSecretOf(prior.args)}`;
    const reason = `The Secret ${secret}, which holds the admin kubeconfig, is removed. Use the kubeconfig output.`;
    pending.push({ path: [], onChange: "update", reason });
  }
  const stranded = listStrandedHosts(prior, outline);
  if (stranded.length > 0) {
    const reason = `No pool lists ${listOf(stranded)} now, so this one looks whether the move to another took place.`;
    pending.push({ path: [], onChange: "update", reason });
  }
  return pending;
}

/** A change to kubeadm's configuration is refused at each field that cannot follow it. */
function withFixedFields(change: Change): Change[] {
  const fixed = findFixedFields(change);
  return fixed.length > 0 ? fixed : [change];
}

export function diff(changes: Change[], args: PoolArgs, prior: Prior<PoolTypes>, outline?: string): Change[] {
  const revise = (change: Change): Change => {
    if (isImmutable(change) && holdsControlPlane(prior)) {
      return { ...change, onChange: "refuse", reason: "that would take down a control plane. Restore the value." };
    }
    if (formatPath(change.path) === "controlPlane.restoreFrom" && change.after === undefined && !change.unknown)
      return { ...change, onChange: "state" };
    const isList = change.path[0] === "skipHosts" || change.path[0] === "forgetHosts";
    const updates = change.onChange === "refuse" || (isList && (ifKnown(() => needsHostCatchUp(args, prior)) ?? true));
    return updates ? { ...change, onChange: "update" } : explainNoEffect(change, prior);
  };
  return [
    ...changes
      .filter((change) => !writesOutDefault(change))
      .flatMap((change) => judgeEndpoint(change, args, prior))
      .flatMap(withFixedFields)
      .map(revise),
    ...(ifKnown(() => findCertificateWork(args, prior, changes.length === 0)) ?? []),
    ...findPendingWork(args, prior, outline),
  ];
}
