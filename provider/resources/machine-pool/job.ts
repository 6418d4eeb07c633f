import pLimit from "p-limit";
import { FleetError, messageOf } from "../../common/errors";
import type { Kube } from "../../clients/kubernetes/connect";
import type { Context } from "../../framework/definition";
import type { Access } from "./access";
import type { Installer } from "./install";
import { indent } from "./remote-host";
import type { Args, Ledger, PoolShape } from "./schema";

/** What the steps of one operation share. */
export interface HostJob {
  context: Context<PoolShape>;
  args: Args;
  ledger: Ledger;
  access: Access;
  installer: Installer;
}

export interface Job extends HostJob {
  /** The cluster that the hosts join. */
  kube: Kube;
}

export const HOSTS_AT_ONCE = 32;

export interface Pace {
  atOnce: number;
  /** Starts no further host once one has failed. */
  stopOnFailure?: boolean;
}

/** Works on each host, lets those under way finish, and then names every failure. `verb` follows "could not". */
export async function onEachHost<T extends { address: string }>(
  verb: string,
  hosts: readonly T[],
  { atOnce, stopOnFailure }: Pace,
  work: (host: T) => Promise<void>,
): Promise<void> {
  const limit = pLimit(atOnce);
  const failures: string[] = [];
  let unstarted = 0;
  const attempt = async (host: T): Promise<void> => {
    if (stopOnFailure && failures.length > 0) unstarted++;
    else await work(host).catch((error: unknown) => failures.push(`${host.address}: ${messageOf(error)}`));
  };
  await Promise.all(hosts.map((host) => limit(attempt, host)));
  if (failures.length === 0) return;

  const stopped = unstarted > 0 ? `, and stopped before ${unstarted} more` : "";
  const summary = `Could not ${verb} ${failures.length} of ${hosts.length} hosts${stopped}. The next run does only what is left.`;
  throw new FleetError([summary, ...failures.sort().map(indent)].join("\n"));
}
