import type { DeployRequest, ReadContext } from "../../../framework/hooks";
import { findClusterNameProblem } from "../cluster-name";
import type { Inventory } from "../inventory";
import { listEverywhere, listInventoryMetadata } from "../snapshot";
import { type InventoryPoolTypes, type LivePool, POOL } from "./schema";

export type PoolDeployRequest = DeployRequest<InventoryPoolTypes>;

export interface ObservedPools {
  /** Every pool of the cluster, this one included. */
  pools: LivePool[];
  /** The hosts of its namespace, with nothing but their metadata. */
  inventories: Inventory[];
  /** Set if a new `spec.clusterName` names another cluster. That takes a Secret to tell, so a preview never knows. */
  clusterNameProblem?: string;
}

/** A pool that is rendered to a file has nothing to observe. */
export async function observeDeploy(context: ReadContext<PoolDeployRequest>): Promise<ObservedPools | undefined> {
  const { args, mode, prior, store } = context.request;
  if (store !== "cluster") return undefined;
  const { namespace } = args.metadata;
  const checksClusterName =
    context.stage !== "preview" && mode === "direct" && args.spec.clusterName !== prior?.args.spec.clusterName;
  return {
    pools: await listEverywhere<LivePool>(context.kube, POOL, namespace),
    inventories: await listInventoryMetadata(context.kube, namespace),
    clusterNameProblem: checksClusterName ? await findClusterNameProblem(context, args) : undefined,
  };
}
