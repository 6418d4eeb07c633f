// Connections to clusters. Nothing is ever sent to another cluster than the one that the state records.
import type { Kube } from "../../clients/kubernetes/client";
import { connect } from "../../clients/kubernetes/connect";
import { hasStatus, NoAnswer, Unreachable } from "../../clients/kubernetes/errors";
import type { Connection } from "../../clients/kubernetes/connection";
import { FleetError } from "../../common/errors";
import { Cache, cacheKey } from "../cache";
import type { State } from "../resource";
import type { CommonArgs } from "../schema/arguments";
import type { Log } from "../types";

/** A cluster answers, but it is not the one that holds the resource. */
export class WrongCluster extends Unreachable {}

export function isUnreachableOrForbidden(error: unknown): error is Error {
  return error instanceof Unreachable || hasStatus(error, 403);
}

/** Stands for the time of a restore that is only previewed. */
const PLANNED = "planned";

/** The clusters of one run, each with one connection and one cache. */
export class Clusters {
  private readonly connections = new Cache();
  private readonly caches = new Map<string | undefined, Cache>();
  private readonly restoreTimes = new Map<string | undefined, string>();

  /** Reads the kubeconfig, and sends nothing yet. */
  connect({ kubeconfig, context }: Connection = {}): Promise<Kube> {
    const key = cacheKey<Kube>(JSON.stringify([kubeconfig, context]));
    return this.connections.get(key, () => connect({ kubeconfig, context }));
  }

  /** Throws `WrongCluster` if the connection leads to another cluster than `clusterId`. */
  async reach(connection: Connection | undefined, clusterId: string | undefined): Promise<Kube> {
    const kube = await this.connect(connection);
    const found = await kube.clusterId();
    const restore = await kube.lastRestore();
    if (restore) this.restoreTimes.set(found, restore.at);
    if (clusterId === undefined || found === clusterId) return kube;
    throw new WrongCluster(
      `The cluster at ${kube.target.server} is a different cluster from the one that holds this resource ` +
        `(its kube-system has the UID ${found}, not ${clusterId}).`,
    );
  }

  /** For a refresh or a delete, which see no program: the saved connection, or else the ambient one. */
  async reachRecorded({ kubeconfig, context }: Connection = {}, clusterId?: string): Promise<Kube> {
    try {
      return await this.reach({ kubeconfig, context }, clusterId);
    } catch (error) {
      if (!isUnreachableOrForbidden(error) || !clusterId) throw error;
      const ambient = [...(kubeconfig && context ? [{ context }] : []), ...(kubeconfig || context ? [{}] : [])];
      for (const connection of ambient) {
        const kube = await this.reach(connection, clusterId).catch(() => undefined);
        if (kube) return kube;
      }
      throw error;
    }
  }

  /** The time of a restore that the state does not record, as far as this run has come to know. It contacts nothing. */
  findRestoreSince({ clusterId, restoredAt }: Pick<State, "clusterId" | "restoredAt">): string | undefined {
    const time = this.restoreTimes.get(clusterId);
    return time === restoredAt ? undefined : time;
  }

  /** Lets the rest of a preview show what follows from a restore. */
  expectRestore(clusterId: string): void {
    this.restoreTimes.set(clusterId, PLANNED);
  }

  /** Resources that are in no cluster share one more cache. */
  cacheOf(clusterId: string | undefined): Cache {
    const cache = this.caches.get(clusterId) ?? new Cache();
    this.caches.set(clusterId, cache);
    return cache;
  }
}

/** For a refresh or a delete that cannot get in. Neither is given the program. */
export function explainSaved(what: "connection" | "credentials"): string {
  return (
    `This used the ${what} that the state has saved. If the program's ${what === "connection" ? "has" : "have"} ` +
    "changed, first run a plain `pulumi up`, with the resource still declared and no --refresh, to save the change."
  );
}

/** Returns only if nothing answers at the cluster's address, and `deleteUnreachable` gives that cluster up. */
export function rethrowUnlessDeleteUnreachable(error: unknown, { cluster }: CommonArgs, log: Log): void {
  if (!(error instanceof Unreachable)) throw error;
  const problem =
    cluster?.kubeconfig || cluster?.context ? `${error.message} ${explainSaved("connection")}` : error.message;
  if (!(error instanceof NoAnswer)) {
    throw new FleetError(
      `${problem} The resource stays in the state, since its cluster may be alive. Point KUBECONFIG at that ` +
        "cluster, with credentials that work. If it is gone, drop the resource with `pulumi state delete`, and " +
        "delete by hand what that leaves running outside the cluster, such as a cloud machine.",
      { cause: error },
    );
  }
  if (cluster?.deleteUnreachable !== true && !/^(true|1)$/i.test(process.env.PULUMI_K8S_DELETE_UNREACHABLE ?? "")) {
    throw new FleetError(
      `${problem} The resource stays in the state. Point KUBECONFIG at its cluster or, if that is gone for ` +
        "good, set cluster.deleteUnreachable or PULUMI_K8S_DELETE_UNREACHABLE=true.",
      { cause: error },
    );
  }
  log.warn(
    `${error.message} It is taken to be gone for good, as deleteUnreachable says.`,
    "Its cluster is taken to be gone for good.",
  );
}
