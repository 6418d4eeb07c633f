import { qualifiedName } from "../../../clients/kubernetes/objects";
import { awaitSignature, type Discovery } from "../../../clients/kubernetes/nodes/discovery";
import { uncordon } from "../../../clients/kubernetes/nodes/node";
import { createToken } from "../../../clients/kubernetes/nodes/tokens";
import { withCertificates } from "../control-plane/certificates";
import { awaitHealthyEtcd, etcdMemberAt, isWorkingMember, makeRoomInEtcd } from "../control-plane/etcd";
import { awaitApiServer } from "../control-plane/masters";
import { isMaster, routeTo } from "../hosts";
import { HOSTS_AT_ONCE, type HostJob, type Job, onEachHost } from "../job";
import { joinFile, type Registrant } from "../kubeadm";
import type { Visit } from "../preflight";
import type { Args } from "../schema";
import { type Software, wantedSoftware } from "../software";
import { claim, joinedNote, prepareHost, runSetup } from "./host";
import { awaitReady, awaitRegistered, deleteLeftoverNode, recordSoftware, relabel } from "./nodes";
import { JOIN, RESTART_KUBELET } from "./scripts";

/** A token is handed out for five minutes, and a join may take ten. */
const TOKEN_MS = { lifetime: 15 * 60_000, handedOut: 5 * 60_000 };
const SIGNING_TIMEOUT_MS = 60_000;

export const tokenHolder = ({ metadata }: Args): string => `MachinePool ${qualifiedName(metadata)}`;

interface Invitation {
  discovery: Discovery;
  token(): Promise<string>;
}

/** The token is made when the first host is ready for it, since an install can take longer than it lives. */
function invitation({ kube, args, context }: Job, discovery: Discovery): Invitation {
  let current: { token: Promise<string>; since: number } | undefined;
  const issue = async (): Promise<string> => {
    const { id, token } = await createToken(kube, tokenHolder(args), TOKEN_MS.lifetime);
    context.conceal(token.slice(id.length + 1));
    await awaitSignature(kube, id, {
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

/** Enters hosts in the ledger, which has to be saved before they are touched. */
export function enrol({ ledger }: HostJob, visits: Iterable<Visit>): void {
  for (const { address, host, remote, node, machineId } of visits) {
    ledger.hosts[address] = {
      ...ledger.hosts[address],
      ...routeTo(host),
      hostKey: remote.session.hostKey,
      node,
      machineId,
    };
  }
}

/** Workers join side by side, masters one after the other. */
export function joinHosts(job: Job, visits: Visit[], discovery: Discovery): Promise<void> {
  const invited = invitation(job, discovery);
  const pace = isMaster(job.args) ? { atOnce: 1, stopOnFailure: true } : { atOnce: HOSTS_AT_ONCE };
  // A master that has joined already must be complete before another can join through it.
  const inOrder = visits.toSorted((a, b) => Number(needsKubeadm(a)) - Number(needsKubeadm(b)));
  return onEachHost("join", inOrder, pace, (visit) => joinHost(job, visit, invited));
}

export const needsKubeadm = ({ standing }: Visit): boolean => standing === "fresh" || standing === "reset";

async function joinHost(job: Job, found: Visit, invited: Invitation): Promise<void> {
  // A removal that was cut short leaves a master that looks joined, but that etcd no longer counts.
  const isOutcast = isMaster(job.args) && found.standing === "joined" && !(await etcdMemberAt(job, found.address));
  const visit: Visit = isOutcast ? { ...found, standing: "reset" } : found;
  const { node, host, facts } = visit;
  const software = await becomeMember(job, visit, invited);
  await awaitRegistered(job, node);
  await relabel(job, node, host);
  const isAdopted = visit.standing === "adopt" || (visit.standing === "joined" && facts.joined?.adopted);
  if (!isAdopted) await runSetup(job, visit, "postJoin");
  if (job.args.wait) await awaitReady(job, node, { networkOptional: true });
  await uncordon(job.kube, node);
  await recordSoftware(job, node, software);
}

/** Returns what the host then runs, which for one that was a member already need not be what the spec says. */
async function becomeMember(job: Job, visit: Visit, invited: Invitation): Promise<Software> {
  const { facts, standing, remote } = visit;
  const asFound = (): Software => {
    const { settings, flags } = visit.adopted ?? facts.joined ?? joinedNote(job, visit);
    return { version: facts.versions.kubelet ?? "", cri: facts.versions.containerd ?? "", settings, flags };
  };
  if (standing === "adopt") await claim(job, visit);
  if (!needsKubeadm(visit)) return asFound();

  if (isMaster(job.args)) {
    // A master whose Node was deleted still holds its share of the data. Its kubelet registers again when it starts.
    if (facts.joined && facts.claim === job.ledger.claim && (await isWorkingMember(job, visit.address))) {
      await remote.change(RESTART_KUBELET);
      return asFound();
    }
    await makeRoomInEtcd(job, visit.address);
  }
  const registrant = await prepareHost(job, visit);
  await deleteLeftoverNode(job, visit);
  await runKubeadm(job, visit, registrant, invited);
  return wantedSoftware(job.args, visit.host);
}

async function runKubeadm(job: Job, visit: Visit, registrant: Registrant, invited: Invitation): Promise<void> {
  const { address, remote } = visit;
  const join = async (certificateKey?: string): Promise<void> => {
    const controlPlane = certificateKey ? { advertiseAddress: address, certificateKey } : undefined;
    const config = joinFile(job.args, registrant, {
      discovery: invited.discovery,
      token: await invited.token(),
      controlPlane,
    });
    await remote.change(JOIN, { config, joined: JSON.stringify(joinedNote(job, visit)) });
    if (controlPlane) await awaitApiServer(remote, 1);
  };
  if (!isMaster(job.args)) return join();
  await withCertificates(job, address, join);
  await awaitHealthyEtcd(job);
}
