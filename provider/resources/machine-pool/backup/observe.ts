// What is read before a restore is planned: the whole archive, and whether the cluster answers.
import { Unreachable } from "../../../clients/kubernetes/errors";
import { expandHome } from "../../../common/text";
import { cacheKey } from "../../../framework/cache";
import type { PoolReadContext } from "../context";
import { findHostsCluster } from "../hosts-cluster";
import type { ObservedBackup } from "../plan/input";
import type { PoolMembership } from "../schema";
import { type Backup, readArchive, UnusableArchive } from "./archive";
import { listWriteKeys } from "./encryption";

export function archivePathOf({ request: { args } }: PoolReadContext): string {
  return expandHome(args.controlPlane?.restoreFrom ?? "");
}

/** Verifies the archive, once in a run. */
export function readBackup(context: PoolReadContext): Promise<Backup> {
  const path = archivePathOf(context);
  return context.cache.get(cacheKey<Backup>(`backup ${path}`), () => readArchive(path));
}

export async function observeBackup(context: PoolReadContext, membership: PoolMembership): Promise<ObservedBackup> {
  const alive = await findLiveCluster(context, membership);
  try {
    const { header, files } = await readBackup(context);
    return {
      alive,
      header,
      writeKeys: listWriteKeys(Buffer.from(files.get(header.encryptionFile ?? "") ?? []).toString()),
    };
  } catch (error) {
    if (!(error instanceof UnusableArchive)) throw error;
    return { alive, problem: error.message };
  }
}

/** Silence proves nothing, so the deployment also looks at the masters. */
async function findLiveCluster(context: PoolReadContext, membership: PoolMembership): Promise<ObservedBackup["alive"]> {
  if (!context.secrets.kubeconfig || context.request.store !== "cluster") return undefined;
  try {
    const { kube } = await findHostsCluster(context, membership);
    return { restore: await kube.lastRestore() };
  } catch (error) {
    if (error instanceof Unreachable) return undefined;
    throw error;
  }
}
