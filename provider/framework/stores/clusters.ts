import { FleetError } from "../../common/errors";
import type { Kube } from "../../clients/kubernetes/connect";
import { hasStatus, NoAnswer, Unreachable } from "../../clients/kubernetes/errors";
import type { Connection } from "../../clients/kubernetes/source";
import type { CommonArgs } from "../schema/arguments";
import type { Log } from "../definition";
import type { Resource, Saved } from "../resource";
import type { Run } from "../operations/run";

/** A cluster answers, but it is not the one that holds the resource. */
export class WrongCluster extends Unreachable {}

export function isUnreachableOrForbidden(error: unknown): error is Error {
  return error instanceof Unreachable || hasStatus(error, 403);
}

/** The cluster of a create or an update: the one that the program names, which must be the one recorded. */
export async function namedCluster(run: Run, { args }: Resource, saved?: Saved): Promise<Kube> {
  const connection = saved?.ownCluster ? { kubeconfig: saved.secrets.kubeconfig } : args.cluster;
  return verified(run, connection, saved?.clusterId);
}

/** The cluster of a refresh or a delete, which see no program: the saved connection, or else the ambient one. */
export async function recordedCluster(run: Run, saved: Saved): Promise<Kube> {
  const { kubeconfig, context } = saved.args.cluster ?? {};
  try {
    return await namedCluster(run, saved, saved);
  } catch (error) {
    if (!isUnreachableOrForbidden(error) || saved.ownCluster || !saved.clusterId) throw error;
    const ambient = [...(kubeconfig && context ? [{ context }] : []), ...(kubeconfig || context ? [{}] : [])];
    for (const connection of ambient) {
      const kube = await verified(run, connection, saved.clusterId).catch(() => undefined);
      if (kube) return kube;
    }
    throw error;
  }
}

async function verified(run: Run, connection: Connection | undefined, expected: string | undefined): Promise<Kube> {
  const kube = await run.connect(connection);
  const found = await kube.clusterId();
  if (expected === undefined || found === expected) return kube;
  throw new WrongCluster(
    `The cluster at ${kube.target.server} is a different cluster from the one that holds this resource ` +
      `(its kube-system has the UID ${found}, not ${expected}).`,
  );
}

/** Returns only if nothing answers at the cluster's address, and `deleteUnreachable` gives that up. */
export function rethrowUnlessDeleteUnreachable(error: unknown, { args, log }: { args: CommonArgs; log: Log }): void {
  if (!(error instanceof Unreachable)) throw error;
  if (!(error instanceof NoAnswer)) {
    throw new FleetError(
      `${error.message} The resource stays in the state, since its cluster may be alive. Point KUBECONFIG at that ` +
        "cluster, with credentials that work, or drop the resource with `pulumi state delete`.",
    );
  }
  if (
    args.cluster?.deleteUnreachable !== true &&
    !/^(true|1)$/i.test(process.env.PULUMI_K8S_DELETE_UNREACHABLE ?? "")
  ) {
    throw new FleetError(
      `${error.message} The resource stays in the state. Point KUBECONFIG at its cluster or, if that is gone for ` +
        "good, set cluster.deleteUnreachable or PULUMI_K8S_DELETE_UNREACHABLE=true.",
    );
  }
  log.warn(`${error.message} It is taken to be gone for good, as deleteUnreachable says.`);
}
