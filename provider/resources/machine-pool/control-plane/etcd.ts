// etcd's JSON gateway, asked with curl from a master: the certificates stay there, and no etcdctl is needed.
import { setTimeout as sleep } from "node:timers/promises";
import { FleetError } from "../../../common/errors";
import { Deadline } from "../../../common/wait";
import { timestamp } from "../../../clients/kubernetes/conditions";
import { canonicalAddress } from "../addresses";
import { isInMaintenance } from "../hosts";
import { listNodes } from "../hosts-cluster";
import { maintenanceOf } from "../node-metadata";
import type { ClusterOperation } from "../operation";
import { BACKUPS, type RemoteHost, type HostScript } from "../remote-host";
import { NoRunningMaster, onRunningMaster } from "./masters";
import { PKI } from "./paths";
import {
  type EtcdMember,
  checkEtcdHealth,
  hostOfMember,
  checkEtcdRemoval,
  checkEtcdRestart,
  checkQuorumWithout,
} from "./quorum";

const ETCD_PKI = `${PKI}/etcd`;
const CURL = `curl -gfsS --noproxy '*' --cacert ${ETCD_PKI}/ca.crt --cert ${ETCD_PKI}/healthcheck-client.crt --key ${ETCD_PKI}/healthcheck-client.key`;
const GET = `${CURL} -m 5 "$in_url"`;
const POST = `${CURL} -m 15 -d "$in_body" "$in_url"`;
/** Long enough for an election or a restart to be over. */
const SETTLING_MS = 30_000;

/** The stream is one JSON object a line, and ends with the SHA-256 of the rest. */
const SNAPSHOT: HostScript = {
  name: "snapshot",
  minutes: 15,
  script: `
install -d -m 700 ${BACKUPS}
part=${BACKUPS}/partial
trap 'rm -f $part' EXIT
${CURL} -d '{}' "$in_url" | grep -o '"blob": *"[^"]*' | cut -d '"' -f 4 | base64 -d >$part
[ "$(head -c -32 $part | sha256sum | cut -c 1-64)" = "$(tail -c 32 $part | od -A n -v -t x1 | tr -d ' \\n')" ] || { echo "The snapshot is incomplete."; exit 1; }
sync $part
mv $part "${BACKUPS}/$in_name"`,
};

interface Listed {
  ID: string;
  name?: string;
  peerURLs: string[];
  clientURLs?: string[];
  isLearner?: boolean;
}

const LOCAL = "https://localhost:2379";
const HEALTHY = /"health": *"true"/;

/** It prints the stream as it is. */
export const STREAM_SNAPSHOT: HostScript = {
  name: "snapshot",
  minutes: 60,
  script: `${CURL} -d '{}' ${LOCAL}/v3/maintenance/snapshot`,
};

/** Throws if the host's etcd does not answer at all. */
export async function isLocalEtcdHealthy(remote: RemoteHost): Promise<boolean> {
  await remote.read(GET, { url: `${LOCAL}/version` }).catch((error: Error) => {
    throw new FleetError(`Its etcd does not answer (${error.message}).`);
  });
  return HEALTHY.test(await remote.read(GET, { url: `${LOCAL}/health` }).catch(() => ""));
}

async function listEtcdMembers({ membership }: ClusterOperation, remote: RemoteHost): Promise<EtcdMember[]> {
  const reply = await remote.read(POST, { url: `${LOCAL}/v3/cluster/member/list`, body: "{}" });
  const describe = async ({ ID, name = "", peerURLs, clientURLs, isLearner = false }: Listed): Promise<EtcdMember> => {
    const clientUrl = clientURLs?.[0];
    const health = clientUrl ? await remote.read(GET, { url: `${clientUrl}/health` }).catch(() => "") : "";
    const peer = canonicalAddress(new URL(peerURLs[0] ?? "").hostname.replace(/[[\]]/g, ""));
    return {
      id: ID,
      name,
      address: hostOfMember(name, peer, membership.hosts),
      clientUrl,
      isLearner,
      healthy: HEALTHY.test(health),
    };
  };
  return Promise.all((JSON.parse(reply) as { members: Listed[] }).members.map(describe));
}

/** The program tells of the pool's own masters, and their Nodes of those of other pools. */
async function markMaintenance(
  { args, membership, kube }: ClusterOperation,
  members: EtcdMember[],
): Promise<EtcdMember[]> {
  const isOwn = ({ address }: EtcdMember): boolean => address in membership.hosts;
  const nodes = members.every(isOwn) ? undefined : await listNodes(kube);
  return members.map((member) => ({
    ...member,
    inMaintenance: isOwn(member)
      ? isInMaintenance(args, member.address)
      : maintenanceOf(nodes?.get(member.name)) !== undefined,
  }));
}

/** Looks again until `attempt` has no objection, and throws the last one if etcd does not settle. */
async function retryUntilEtcdSettles(
  operation: ClusterOperation,
  attempt: (members: EtcdMember[], remote: RemoteHost) => Promise<string | undefined> | string | undefined,
): Promise<void> {
  const deadline = new Deadline(SETTLING_MS);
  for (;;) {
    const problem = await onRunningMaster(operation, async (remote) =>
      attempt(await listEtcdMembers(operation, remote), remote),
    );
    if (problem === undefined) return;
    if (deadline.remainingMs === 0) throw new FleetError(problem);
    operation.context.log.progress("Waiting for etcd to settle");
    await sleep(2000);
  }
}

/** For before and after a master's restart. The member at `except` is about to go down, so it need not be healthy. */
export function awaitHealthyEtcd(operation: ClusterOperation, except?: string): Promise<void> {
  const excuse = (member: EtcdMember): EtcdMember => ({
    ...member,
    healthy: member.healthy || member.address === except,
  });
  return retryUntilEtcdSettles(operation, async (members) =>
    checkEtcdRestart(await markMaintenance(operation, members.map(excuse))),
  );
}

/** For before and after a master's join, in which kubeadm asks every member, also one in maintenance. */
export function awaitWholeEtcd(operation: ClusterOperation): Promise<void> {
  return retryUntilEtcdSettles(operation, checkEtcdHealth);
}

export function assertQuorumWithoutMaintenance(operation: ClusterOperation): Promise<void> {
  return retryUntilEtcdSettles(operation, async (members) =>
    checkQuorumWithout(await markMaintenance(operation, members)),
  );
}

export function assertRemovable(operation: ClusterOperation, addresses: string[]): Promise<void> {
  return retryUntilEtcdSettles(operation, async (members) =>
    checkEtcdRemoval(await markMaintenance(operation, members), addresses),
  );
}

export async function etcdMemberAt(operation: ClusterOperation, address: string): Promise<EtcdMember | undefined> {
  const members = await onRunningMaster(operation, (remote) => listEtcdMembers(operation, remote));
  return members.find((member) => member.address === address);
}

export async function isWorkingMember(operation: ClusterOperation, address: string): Promise<boolean> {
  const member = await etcdMemberAt(operation, address);
  return member !== undefined && member.healthy && !member.isLearner;
}

/** Without this, removing the leader stalls the cluster until an election. A member that does not lead refuses. */
async function transferLeadership(remote: RemoteHost, from: EtcdMember, to: EtcdMember): Promise<void> {
  const url = `${from.clientUrl}/v3/maintenance/transfer-leadership`;
  await remote.read(POST, { url, body: JSON.stringify({ targetID: to.id }) }).catch(() => undefined);
}

/** Asks a member that stays. etcd refuses for some seconds after its members have changed, so that is waited out. */
export function leaveEtcd(operation: ClusterOperation, address: string): Promise<void> {
  return retryUntilEtcdSettles(operation, async (members, remote) => {
    const leaving = members.find((member) => member.address === address);
    const staying = members.find((member) => member !== leaving && member.healthy && !member.isLearner);
    const problem = checkEtcdRemoval(members, [address]);
    if (!leaving || problem) return problem;
    if (leaving.healthy && staying) await transferLeadership(remote, leaving, staying);
    const request = { url: `${staying?.clientUrl}/v3/cluster/member/remove`, body: JSON.stringify({ ID: leaving.id }) };
    return remote.read(POST, request).then(
      () => undefined,
      (error: Error) => `etcd did not remove the member at ${address} (${error.message}).`,
    );
  });
}

/** Removes what an earlier attempt at this host left in etcd, and makes sure that all others are healthy. */
export async function prepareEtcdForJoin(operation: ClusterOperation, address: string): Promise<void> {
  try {
    await leaveEtcd(operation, address);
    await awaitWholeEtcd(operation);
  } catch (error) {
    // With no master of ours to ask, kubeadm's own check of etcd has to do.
    if (!(error instanceof NoRunningMaster && operation.args.kubeadm?.certificateKey)) throw error;
  }
}

export async function takeSnapshot({ context }: ClusterOperation, remote: RemoteHost, version: string): Promise<void> {
  const name = `etcd-before-${version}-${timestamp().replace(/[-:]/g, "")}.db`;
  await remote.change(SNAPSHOT, { url: `${LOCAL}/v3/maintenance/snapshot`, name });
  context.log.info(`Saved an etcd snapshot on ${remote.address}, as ${BACKUPS}/${name}.`);
}
