import { countOf } from "../../common/text";
import pLimit from "p-limit";
import { FleetError, messageOf } from "../../common/errors";
import { toJson } from "../../common/json";
import type { Kube } from "../../clients/kubernetes/client";
import type { PoolApplyContext, PoolReadContext } from "./context";
import { Installer } from "./install";
import { indent } from "./remote-host";
import type { PoolArgs, PoolMembership } from "./schema";
import { SshConnections } from "./ssh-connections";

/** What the steps of one create, update or delete share. */
export interface PoolOperation<Context extends PoolReadContext = PoolApplyContext> {
  context: Context;
  args: PoolArgs;
  /** The steps keep it up to date, and `saveMembership` stores it. */
  membership: PoolMembership;
  ssh: SshConnections;
  installer: Installer;
}

export interface ClusterOperation extends PoolOperation {
  /** The cluster that the hosts join. */
  kube: Kube;
}

/** Runs `work` on a copy of `observed`, and then closes the SSH connections that it opened. */
export async function withPoolOperation<Context extends PoolReadContext>(
  context: Context,
  observed: PoolMembership,
  work: (operation: PoolOperation<Context>) => Promise<unknown>,
): Promise<void> {
  const { args } = context.request;
  const membership = toJson(observed);
  const ssh = new SshConnections(context, membership);
  try {
    await work({ context, args, membership, ssh, installer: new Installer(args) });
  } finally {
    await ssh.close();
  }
}

export const HOSTS_AT_ONCE = 32;

export interface Concurrency {
  atOnce: number;
  /** Starts no further host once one has failed. */
  stopOnFailure?: boolean;
  /** The first host goes alone. */
  hasCanary?: boolean;
}

/** Works on each host, lets those under way finish, and then names every failure. `verb` follows "could not". */
export async function onEachHost<T extends { address: string }>(
  verb: string,
  hosts: readonly T[],
  { atOnce, stopOnFailure, hasCanary }: Concurrency,
  work: (host: T) => Promise<void>,
): Promise<void> {
  const limit = pLimit(atOnce);
  const failures: string[] = [];
  let unstarted = 0;
  const attempt = async (host: T): Promise<void> => {
    if (stopOnFailure && failures.length > 0) unstarted++;
    else await work(host).catch((error: unknown) => failures.push(`${host.address}: ${messageOf(error)}`));
  };
  for (const group of hasCanary ? [hosts.slice(0, 1), hosts.slice(1)] : [hosts])
    await Promise.all(group.map((host) => limit(attempt, host)));
  if (failures.length === 0) return;

  const stopped = unstarted > 0 ? `, and stopped before ${unstarted} more` : "";
  const summary = `Could not ${verb} ${failures.length} of ${countOf(hosts.length, "host")}${stopped}. The next run does only what is left.`;
  throw new FleetError([summary, ...failures.sort().map(indent)].join("\n"));
}
