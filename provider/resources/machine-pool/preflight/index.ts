// Looks at every host that is about to change, before any is changed.
import { countOf } from "../../../common/text";
import pLimit from "p-limit";
import { FleetError, messageOf } from "../../../common/errors";
import { TimedOut } from "../../../common/wait";
import { HostKeyChanged, HostUnreachable } from "../../../clients/ssh/dial";
import type { PoolReadContext } from "../context";
import { addressOf, isListed } from "../addresses";
import { type ClusterSettings, declaredClusterSettings } from "../cluster-settings";
import { isLeftAlone, routeTo } from "../hosts";
import { HOSTS_AT_ONCE, type PoolOperation } from "../operation";
import { checkAdoptedNode, softwareOfAdoptedNode } from "../plan/adoption";
import { mayAdoptNodes } from "../plan/checks";
import { completeProxyVariables } from "../proxy";
import type { RemoteHost } from "../remote-host";
import type { HostSoftware, SshRoute } from "../schema";
import type { Host } from "../spec";
import { findAddressConflict, findVirtualIPProblems } from "../virtual-ip/preflight";
import {
  checkRequirements,
  joinedAnotherCluster,
  type HostIdentity,
  nodeOfMachine,
  type PreflightProblem,
  formatProblems,
  type JoinState,
  findJoinState,
  type PreflightInput,
  checkUniqueness,
  willRunKubeadm,
} from "./checks";
import { type HostFacts, gatherFacts } from "./facts";
import { checkSetup } from "./setup";

export interface InspectedHost extends HostIdentity {
  host: Host;
  remote: RemoteHost;
  facts: HostFacts;
  joinState: JoinState;
  settings: ClusterSettings;
  /** `setup.env`, with its proxy variables completed. */
  env: Record<string, string>;
  /** What it runs, if it is to be adopted. */
  adopted?: HostSoftware;
}

export interface PreflightHosts {
  join?: Host[];
  upgrade?: Host[];
  /** Their software stays, so they only have to be the pool's still. */
  configure?: Host[];
  /** Addresses. */
  remove?: string[];
  /** The addresses of members that come from another pool. */
  move?: string[];
}

type Row = PreflightProblem & { address: string };

function describeAccessFailure(error: unknown, isMember: boolean): PreflightProblem {
  if (error instanceof HostKeyChanged) return { check: "host key", message: error.message };
  if (error instanceof TimedOut) return { check: "timeout", message: error.message };
  if (!(error instanceof HostUnreachable)) return { check: "login", message: messageOf(error) };
  const orForget = isMember ? "; if it is gone for good, to forgetHosts" : "";
  return {
    check: "reachability",
    message: `${error.message} To go on without it for now, add it to skipHosts${orForget}.`,
  };
}

/** Throws one table of everything that is wrong. Returns the hosts to join, upgrade or configure, by address. */
export async function preflight(
  operation: PoolOperation<PoolReadContext>,
  { join = [], upgrade = [], configure = [], remove = [], move = [] }: PreflightHosts,
  cluster: Pick<PreflightInput, "nodes" | "discovery"> & { settings?: ClusterSettings },
): Promise<Map<string, InspectedHost>> {
  const { args, membership, context } = operation;
  const mayAdopt = mayAdoptNodes(context.request);
  const settings = cluster.settings ?? declaredClusterSettings(args);
  const env = completeProxyVariables(args, { ...settings, endpoint: cluster.discovery?.endpoint ?? settings.endpoint });
  const input: PreflightInput = {
    ...cluster,
    settings,
    args,
    membership,
    mayAdopt,
    beforeDelete: context.stage === "beforeDelete",
  };
  const rows: Row[] = [];
  const inspectedHosts = new Map<string, InspectedHost>();
  const limit = pLimit(HOSTS_AT_ONCE);
  const report = (address: string, problems: Iterable<PreflightProblem>): void => {
    rows.push(...[...problems].map((problem) => ({ address, ...problem })));
  };

  const logIn = async (
    address: string,
    route: SshRoute,
    look: (remote: RemoteHost) => Promise<unknown>,
  ): Promise<void> => {
    try {
      await look(await operation.ssh.open(address, { ...membership.hosts[address], ...route }));
    } catch (error) {
      report(address, [describeAccessFailure(error, address in membership.hosts)]);
    }
  };
  const inspect = async (host: Host, remote: RemoteHost): Promise<void> => {
    const { address } = remote;
    const facts = await gatherFacts(remote, cluster.discovery?.endpoint);
    const verdict = join.includes(host)
      ? findJoinState(host, facts, input)
      : checkStillMember(operation, address, facts);
    const joinState = typeof verdict === "string" ? verdict : undefined;
    if (typeof verdict !== "string") report(address, [verdict]);
    const keepsSoftware = configure.includes(host);
    if (!keepsSoftware) report(address, checkRequirements(host, facts, joinState, input));
    // A replacement must not reset a host in the hope that the script will put it right.
    const awaitsScript =
      args.setup?.preInstall && (input.beforeDelete ? joinState === "fresh" : willRunKubeadm(joinState));
    if (!awaitsScript && !keepsSoftware)
      report(address, await findSetupProblems(operation, { host, remote, facts, settings }, joinState));
    const kept = willRunKubeadm(joinState) ? undefined : nodeOfMachine(facts, cluster.nodes, address);
    const node = kept?.metadata.name ?? facts.hostname;
    const adopted = joinState === "adopt" ? softwareOfAdoptedNode(host, kept, facts.versions) : undefined;
    const refusals = adopted ? checkAdoptedNode(args, host, adopted, kept) : [];
    report(
      address,
      refusals.map(({ message }) => ({ check: "adoption", message })),
    );
    inspectedHosts.set(address, {
      address,
      node,
      machineId: facts.machineId,
      host,
      remote,
      facts,
      joinState: joinState ?? "fresh",
      adopted,
      settings,
      env,
    });
  };

  const inspectedAnyway = new Set([...join, ...upgrade, ...configure].map(addressOf));
  const arriving = Object.entries(membership.hosts).filter(
    ([address]) => move.includes(address) && !inspectedAnyway.has(address) && !isLeftAlone(args, address),
  );
  const identify = async (remote: RemoteHost): Promise<void> => {
    const verdict = checkStillMember(operation, remote.address, await gatherFacts(remote));
    if (typeof verdict !== "string") report(remote.address, [verdict]);
  };

  const count = arriving.length + join.length + upgrade.length + configure.length + remove.length;
  if (count > 0) context.log.progress(`Checking ${countOf(count, "host")}`);
  const leaving = Object.entries(membership.hosts).filter(([address]) => remove.includes(address));
  await Promise.all([
    ...[...join, ...upgrade, ...configure].map((host) =>
      limit(logIn, addressOf(host), routeTo(host), (remote) => inspect(host, remote.withEnv(env))),
    ),
    ...arriving.map(([address, member]) => limit(logIn, address, member, identify)),
    ...leaving.map(([address, member]) => limit(logIn, address, member, (remote) => remote.read("true"))),
  ]);

  const members = Object.entries(membership.hosts).filter(
    ([address]) => !inspectedHosts.has(address) && !isListed(args.forgetHosts, address),
  );
  const identities = [...inspectedHosts.values(), ...members.map(([address, member]) => ({ address, ...member }))];
  for (const inspected of [...inspectedHosts.values()].filter(({ host }) => join.includes(host))) {
    report(
      inspected.address,
      checkUniqueness(
        inspected,
        identities.filter((other) => other !== inspected),
        input,
      ),
    );
  }
  const firstMasters = cluster.discovery || input.beforeDelete ? [] : [...inspectedHosts.values()];
  if (firstMasters[0] && firstMasters.every(({ joinState }) => joinState !== "joined"))
    report(
      firstMasters[0].address,
      await findAddressConflict(
        args,
        firstMasters.map(({ remote }) => remote),
      ),
    );
  if (rows.length === 0) return inspectedHosts;

  const failed = new Set(rows.map(({ address }) => address)).size;
  const table = formatProblems(rows.sort((a, b) => a.address.localeCompare(b.address, "en", { numeric: true })));
  throw new FleetError(
    `The preflight failed on ${failed} of ${countOf(count, "host")}, so no host was changed.\n${table}`,
  );
}

/** What `setup.preInstall` may put right. */
export async function findSetupProblems(
  { args, installer }: PoolOperation<PoolReadContext>,
  { host, remote, facts, settings }: Pick<InspectedHost, "host" | "remote" | "facts" | "settings">,
  joinState: JoinState | undefined,
): Promise<PreflightProblem[]> {
  return [
    ...checkSetup(host, facts, joinState, { args, settings }),
    ...(await installer.problems(remote, facts)),
    ...(willRunKubeadm(joinState) ? await findVirtualIPProblems({ args, installer }, { host, remote, facts }) : []),
  ];
}

function checkStillMember(
  { membership }: PoolOperation<PoolReadContext>,
  address: string,
  facts: HostFacts,
): JoinState | PreflightProblem {
  const member = membership.hosts[address];
  if (
    (facts.claim === membership.claim || (member?.from && membership.formerClaims?.includes(facts.claim))) &&
    facts.machineId === member?.machineId &&
    !joinedAnotherCluster(facts.caCertHashes, membership)
  )
    return "joined";
  return {
    check: "membership",
    message: `It is no longer the machine that joined. To join it anew, delete the Node ${member?.node} and refresh.`,
  };
}
