// What stands in the way of deleting a pool.
import { FleetError } from "../../common/errors";
import { listOf } from "../../common/text";
import type { Kube } from "../../clients/kubernetes/connect";
import { Unreachable } from "../../clients/kubernetes/errors";
import { rethrowUnlessDeleteUnreachable } from "../../framework/stores/clusters";
import type { Context, Deployed } from "../../framework/definition";
import { connectBySecret } from "../../clients/kubernetes/nodes/cluster-secret";
import { findWorkloadsInUse, observePods, observeVolumes } from "../../clients/kubernetes/nodes/workloads";
import { founds, isListed, kubeconfigSecretOf } from "./hosts";
import { readLedger } from "./ledger";
import { deployed, findNodeByAddress, nodeOf } from "./plan";
import { holdsControlPlane } from "./plan-rules";
import type { Args, PoolShape } from "./schema";
import { clusterOrNone, IN_A_SECRET, listNodes } from "./target";

type Pool = Pick<Deployed<PoolShape>, "args" | "mode" | "memory">;

/** Pure: the refusal that `onDelete` does not lift. */
export function checkDelete(pool: Pool, switches: Args): string | undefined {
  const { args, mode, memory } = pool;
  const isPrecious = holdsControlPlane(pool) || (founds(args) && memory.ledger?.cluster);
  if (isPrecious && !switches.controlPlane?.allowDestroy) {
    const loss = founds(args) ? "ends the cluster and all its data" : "takes masters out of a control plane";
    return `Deleting this pool ${loss}. If that is meant, set controlPlane.allowDestroy to true, run "pulumi up", and delete it then.`;
  }
  const skipped = Object.keys(deployed(pool)).filter((address) => isListed(switches.skipHosts, address));
  if (mode !== "direct" || skipped.length === 0) return undefined;
  return `skipHosts has ${listOf(skipped)}, which a delete would have to reset. Take it off that list, or move it to forgetHosts, and run "pulumi up".`;
}

/** The cluster into which an operator has joined the hosts, unless it is let go. */
async function findOperatorsCluster(context: Context<PoolShape>): Promise<Kube | undefined> {
  const name = kubeconfigSecretOf(context.args);
  if (!name) return context.kube;
  if (context.preview) throw new Unreachable(IN_A_SECRET);
  try {
    const kube = (await connectBySecret(context, { name, namespace: context.args.metadata.namespace })) ?? context.kube;
    await kube.clusterId();
    return kube;
  } catch (error) {
    if (!(error instanceof FleetError)) throw error;
    // The delete itself needs no way to that cluster.
    if (context.switches.onDelete === "delete")
      context.log.warn(`Whether it is in use cannot be told. ${error.message}`);
    else rethrowUnlessDeleteUnreachable(error, context.args, context.log);
    return undefined;
  }
}

export async function guardDelete(context: Context<PoolShape>): Promise<string[]> {
  const { args, mode, memory, switches } = context;
  const ledger = readLedger(context);
  const pool = { args, mode, memory: { ...memory, ledger } };
  const refusal = checkDelete(pool, switches);
  if (refusal) throw new FleetError(refusal);

  const addresses = Object.keys(deployed(pool)).filter((address) => !isListed(switches.forgetHosts, address));
  // A founding pool has come this far only with allowDestroy, or with no cluster.
  if (founds(args) || context.rendering || addresses.length === 0) return [];
  const kube = await (mode === "direct" ? clusterOrNone(context, ledger) : findOperatorsCluster(context));
  if (!kube) return [];
  const nodes = await listNodes(kube);
  const names = addresses.flatMap((address) => {
    const node = mode === "direct" ? nodeOf(args, ledger.hosts[address], nodes) : findNodeByAddress(address, nodes);
    return node?.metadata.name ?? [];
  });
  const [pods, volumes] = await Promise.all([
    observePods(kube, switches.allowPodLoss ? [] : names),
    observeVolumes(kube, names),
  ]);
  return findWorkloadsInUse({ ...pods, ...volumes }, switches);
}
