import { qualifiedName } from "../../../clients/kubernetes/objects";
import { awaitTokenSigned, type Discovery } from "../../../clients/kubernetes/nodes/discovery";
import { uncordon } from "../../../clients/kubernetes/nodes/node";
import { createToken } from "../../../clients/kubernetes/nodes/tokens";
import { withCertificates } from "../control-plane/certificates";
import { awaitWholeEtcd, etcdMemberAt, isWorkingMember, prepareEtcdForJoin } from "../control-plane/etcd";
import { awaitApiServer } from "../control-plane/masters";
import { readRevisions, recordRevisions, type Revisions } from "../control-plane/stored-configuration";
import { isMaster, routeTo } from "../hosts";
import { HOSTS_AT_ONCE, type PoolOperation, type ClusterOperation, onEachHost } from "../operation";
import { renderJoinFile, type JoiningHost, withFlags } from "../kubeadm";
import { hostEffect } from "../plan/effects";
import type { InspectedHost } from "../preflight";
import { willRunKubeadm } from "../preflight/checks";
import type { HostSoftware, PoolArgs } from "../schema";
import { wantedSoftware } from "../software";
import { runSetup } from "./configuration";
import { holdingFlags, holdJoiningHost, readForeignTaints, restoreForeignTaints } from "./foreign-taints";
import { claimHost, joinRecordOf, prepareHost } from "./host";
import { withJournals } from "./journals";
import {
  awaitReady,
  awaitRegistered,
  deleteLeftoverNode,
  recordMaintenance,
  recordSoftware,
  relabelNode,
} from "./nodes";
import { copyRecordFromHost } from "./rollout";
import { JOIN, KUBELET_FLAGS, RESTART_KUBELET } from "./scripts";

/** A token is handed out for five minutes, and a join may take ten. */
const TOKEN_MS = { lifetime: 15 * 60_000, handedOut: 5 * 60_000 };
const SIGNING_TIMEOUT_MS = 60_000;

export const tokenHolder = ({ metadata }: PoolArgs): string => `MachinePool ${qualifiedName(metadata)}`;

interface JoinCredentials {
  discovery: Discovery;
  token(): Promise<string>;
}

/** The token is made when the first host is ready for it, since an install can take longer than it lives. */
function prepareJoinCredentials({ kube, args, context }: ClusterOperation, discovery: Discovery): JoinCredentials {
  let current: { token: Promise<string>; since: number } | undefined;
  const issue = async (): Promise<string> => {
    const { id, token } = await createToken(kube, tokenHolder(args), TOKEN_MS.lifetime);
    context.redactor.add(token.slice(id.length + 1));
    await awaitTokenSigned(kube, id, {
      deadline: context.deadline.within(SIGNING_TIMEOUT_MS, "Check the controller manager."),
    });
    return token;
  };
  const token = (): Promise<string> => {
    if (!current || Date.now() - current.since > TOKEN_MS.handedOut) current = { token: issue(), since: Date.now() };
    return current.token;
  };
  return { discovery, token };
}

/** The membership has to be saved after this, before any of the hosts is touched. */
export function addMembers({ membership }: PoolOperation, inspectedHosts: Iterable<InspectedHost>): void {
  for (const { address, host, remote, node, machineId } of inspectedHosts) {
    membership.hosts[address] = {
      ...membership.hosts[address],
      ...routeTo(host),
      hostKey: remote.session.hostKey,
      node,
      machineId,
    };
  }
}

/** Workers join side by side, masters one after the other. */
export async function joinHosts(
  operation: ClusterOperation,
  inspectedHosts: InspectedHost[],
  discovery: Discovery,
): Promise<void> {
  const credentials = prepareJoinCredentials(operation, discovery);
  const concurrency = isMaster(operation.args) ? { atOnce: 1, stopOnFailure: true } : { atOnce: HOSTS_AT_ONCE };
  // A master that has joined already must be complete before another can join through it.
  const inOrder = inspectedHosts.toSorted((a, b) => Number(needsKubeadm(a)) - Number(needsKubeadm(b)));
  const revisions = await readRevisions(operation.kube);
  await onEachHost("join", inOrder, concurrency, (inspected) => joinHost(operation, inspected, credentials, revisions));
}

export const needsKubeadm = ({ joinState }: InspectedHost): boolean => willRunKubeadm(joinState);

/** `revisions` are those of the configuration that kubeadm gives a host. */
async function joinHost(
  operation: ClusterOperation,
  found: InspectedHost,
  credentials: JoinCredentials,
  revisions: Revisions | undefined,
): Promise<void> {
  // A removal that was cut short leaves a master that looks joined, but that etcd no longer counts.
  const wasDroppedByEtcd =
    isMaster(operation.args) && found.joinState === "joined" && !(await etcdMemberAt(operation, found.address));
  if (wasDroppedByEtcd) operation.context.assertPlanned([hostEffect("reset", found.address)]);
  const inspected: InspectedHost = wasDroppedByEtcd ? { ...found, joinState: "reset" } : found;
  const { node, host, facts, remote } = inspected;
  delete operation.membership.hosts[inspected.address]?.formerNodeIp;
  const software = await becomeMember(operation, inspected, credentials);
  await withJournals(remote, awaitRegistered(operation, node));
  await restoreForeignTaints(operation, inspected);
  await relabelNode(operation, node, host);
  await copyRecordFromHost(operation, inspected);
  if (revisions && needsKubeadm(inspected)) await recordRevisions(operation.kube, node, revisions);
  const isAdopted = inspected.joinState === "adopt" || (inspected.joinState === "joined" && facts.joined?.adopted);
  if (!isAdopted) await runSetup(operation, inspected, "postJoin");
  if (operation.args.wait) await withJournals(remote, awaitReady(operation, node, { networkOptional: true }));
  await recordMaintenance(operation, node, undefined);
  await uncordon(operation.kube, node);
  await recordSoftware(operation, node, software);
}

/** Returns what the host then runs, which for one that was a member already need not be what the spec says. */
async function becomeMember(
  operation: ClusterOperation,
  inspected: InspectedHost,
  credentials: JoinCredentials,
): Promise<HostSoftware> {
  const { facts, joinState, remote } = inspected;
  const asFound = (): HostSoftware => {
    const { settings, flags } = inspected.adopted ?? facts.joined ?? joinRecordOf(operation, inspected);
    return { version: facts.versions.kubelet ?? "", cri: facts.versions.containerd ?? "", settings, flags };
  };
  if (joinState === "adopt") await claimHost(operation, inspected);
  if (!needsKubeadm(inspected)) return asFound();

  if (isMaster(operation.args)) {
    // A master whose Node was deleted still holds its share of the data. Its kubelet registers again when it starts.
    if (
      facts.joined &&
      facts.claim === operation.membership.claim &&
      (await isWorkingMember(operation, inspected.address))
    ) {
      const { taints } = await readForeignTaints(operation, inspected);
      const flags =
        taints.length > 0 &&
        withFlags(await remote.read(`cat ${KUBELET_FLAGS}`), holdingFlags(operation.args, inspected.host), []);
      await remote.change(RESTART_KUBELET, { flags });
      return asFound();
    }
    await prepareEtcdForJoin(operation, inspected.address);
  }
  const joining = await prepareHost(operation, inspected);
  await deleteLeftoverNode(operation, inspected);
  const { taints } = await readForeignTaints(operation, inspected);
  await runKubeadm(
    operation,
    inspected,
    taints.length > 0 ? holdJoiningHost(operation.args, joining) : joining,
    credentials,
  );
  return wantedSoftware(operation.args, inspected.host);
}

async function runKubeadm(
  operation: ClusterOperation,
  inspected: InspectedHost,
  joining: JoiningHost,
  credentials: JoinCredentials,
): Promise<void> {
  const { address, remote } = inspected;
  const join = async (certificateKey?: string): Promise<void> => {
    const controlPlane = certificateKey ? { advertiseAddress: address, certificateKey } : undefined;
    const config = renderJoinFile(operation.args, joining, {
      discovery: credentials.discovery,
      token: await credentials.token(),
      controlPlane,
    });
    const joined = JSON.stringify(joinRecordOf(operation, inspected));
    await remote.change(JOIN, { config, joined, at: operation.membership.cluster?.restore?.at });
    if (controlPlane) await awaitApiServer(remote, 1);
  };
  if (!isMaster(operation.args)) return join();
  await withCertificates(operation, address, join);
  await awaitWholeEtcd(operation);
}
