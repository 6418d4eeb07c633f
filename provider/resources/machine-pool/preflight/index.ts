// Looks at every host that is about to change, before any is changed.
import pLimit from "p-limit";
import { FleetError, messageOf } from "../../../common/errors";
import { HostKeyChanged, HostUnreachable } from "../../../clients/ssh/dial";
import { checkAdoptedHost, findSoftware } from "../adoption";
import { addressOf, isListed, routeTo } from "../hosts";
import { HOSTS_AT_ONCE, type HostJob } from "../job";
import type { Work } from "../plan";
import type { RemoteHost } from "../remote-host";
import type { Route } from "../schema";
import type { Software } from "../software";
import type { Host } from "../spec";
import {
  fitness,
  hasDefected,
  type Identity,
  nodeOfMachine,
  type Problem,
  problemTable,
  type Standing,
  standingOf,
  type Surroundings,
  uniqueness,
} from "./checks";
import { type Facts, gatherFacts } from "./facts";

export interface Visit extends Identity {
  host: Host;
  remote: RemoteHost;
  facts: Facts;
  standing: Standing;
  /** What it runs, if it is to be adopted. */
  adopted?: Software;
}

type Row = Problem & { address: string };

function accessProblem(error: unknown, isMember: boolean): Problem {
  if (error instanceof HostKeyChanged) return { check: "host key", message: error.message };
  if (!(error instanceof HostUnreachable)) return { check: "login", message: messageOf(error) };
  const orForget = isMember ? "; if it is gone for good, to forgetHosts" : "";
  return {
    check: "reachability",
    message: `${error.message} To go on without it for now, add it to skipHosts${orForget}.`,
  };
}

/** Throws one table of everything that is wrong. Returns the hosts to join or upgrade, by address. */
export async function preflight(
  job: HostJob,
  { join, upgrade, remove }: Pick<Work, "join" | "upgrade" | "remove">,
  cluster: Pick<Surroundings, "nodes" | "discovery">,
): Promise<Map<string, Visit>> {
  const { args, ledger, context } = job;
  const mayAdopt = Boolean(args.adopt) || context.previous?.mode === "controller";
  const around: Surroundings = { ...cluster, args, ledger, mayAdopt };
  const rows: Row[] = [];
  const visits = new Map<string, Visit>();
  const limit = pLimit(HOSTS_AT_ONCE);
  const report = (address: string, problems: Iterable<Problem>): void => {
    rows.push(...[...problems].map((problem) => ({ address, ...problem })));
  };

  const call = async (address: string, route: Route, look: (remote: RemoteHost) => Promise<unknown>): Promise<void> => {
    try {
      await look(await job.access.open(address, { ...ledger.hosts[address], ...route }));
    } catch (error) {
      report(address, [accessProblem(error, address in ledger.hosts)]);
    }
  };
  const examine = async (host: Host, remote: RemoteHost): Promise<void> => {
    const { address } = remote;
    const facts = await gatherFacts(remote, cluster.discovery?.endpoint);
    const verdict = join.includes(host) ? standingOf(host, facts, around) : memberStanding(job, address, facts);
    const standing = typeof verdict === "string" ? verdict : undefined;
    if (typeof verdict !== "string") report(address, [verdict]);
    report(address, fitness(host, facts, standing, around));
    report(address, await job.installer.problems(facts));
    const keepsNode = standing !== "fresh" && standing !== "reset";
    const kept = keepsNode ? nodeOfMachine(facts, cluster.nodes, address) : undefined;
    const node = kept?.metadata.name ?? facts.hostname;
    const adopted = standing === "adopt" ? findSoftware(host, kept, facts.versions) : undefined;
    const message = adopted && checkAdoptedHost(args, host, adopted, kept?.spec?.taints);
    if (message) report(address, [{ check: "adoption", message }]);
    visits.set(address, {
      address,
      node,
      machineId: facts.machineId,
      host,
      remote,
      facts,
      standing: standing ?? "fresh",
      adopted,
    });
  };

  const count = join.length + upgrade.length + remove.length;
  if (count > 0) context.log.progress(`Checking ${count} hosts`);
  const leaving = Object.entries(ledger.hosts).filter(([address]) => remove.includes(address));
  await Promise.all([
    ...[...join, ...upgrade].map((host) =>
      limit(call, addressOf(host), routeTo(host), (remote) => examine(host, remote)),
    ),
    ...leaving.map(([address, member]) => limit(call, address, member, (remote) => remote.read("true"))),
  ]);

  const members = Object.entries(ledger.hosts).filter(
    ([address]) => !visits.has(address) && !isListed(args.forgetHosts, address),
  );
  const identities = [...visits.values(), ...members.map(([address, member]) => ({ address, ...member }))];
  for (const visit of [...visits.values()].filter(({ host }) => join.includes(host))) {
    report(
      visit.address,
      uniqueness(
        visit,
        identities.filter((other) => other !== visit),
        around,
      ),
    );
  }
  if (rows.length === 0) return visits;

  const failed = new Set(rows.map(({ address }) => address)).size;
  const table = problemTable(rows.sort((a, b) => a.address.localeCompare(b.address, "en", { numeric: true })));
  throw new FleetError(`The preflight failed on ${failed} of ${count} hosts, so no host was changed.\n${table}`);
}

function memberStanding({ ledger }: HostJob, address: string, facts: Facts): Standing | Problem {
  const member = ledger.hosts[address];
  if (facts.claim === ledger.claim && facts.machineId === member?.machineId && !hasDefected(facts.caCertHashes, ledger))
    return "joined";
  return {
    check: "membership",
    message: `It is no longer the machine that joined. To join it anew, delete the Node ${member?.node} and refresh.`,
  };
}
