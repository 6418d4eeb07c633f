// What a machine's delete would lose.
import { FleetError } from "../../../common/errors";
import type { Kube } from "../../../clients/kubernetes/connect";
import { Unreachable } from "../../../clients/kubernetes/errors";
import { NODE } from "../../../clients/kubernetes/objects";
import type { Context } from "../../../framework/definition";
import type { Node } from "../../../clients/kubernetes/nodes/node";
import { findWorkloadsInUse, observeWorkloads } from "../../../clients/kubernetes/nodes/workloads";
import { connectToNamedCluster } from "../cluster-name";
import { type LivePool, POOL } from "../pool/schema";
import { claimedHostsOf } from "./host";
import type { MachineTypes } from "./schema";

type MachineContext = Context<MachineTypes>;

async function findOnNodes({ switches }: MachineContext, kube: Kube, nodeNames: string[]): Promise<string[]> {
  return findWorkloadsInUse(await observeWorkloads(kube, nodeNames), switches);
}

/** A volume stays tied to a host whose Node is missing. A host that is being cleaned has been through this guard. */
async function findOnOwnHosts(context: MachineContext): Promise<string[]> {
  const nodeNames = (await claimedHostsOf(context.kube, context.args.metadata))
    .filter(({ claim, node }) => (claim.plan ? claim.plan.type === "reprovision" : node))
    .map(({ claim }) => claim.hostname);
  return findOnNodes(context, context.kube, nodeNames);
}

/** An operator's Node is in this cluster, or in the one that the pool names. */
async function findOnOperatorsHost(context: MachineContext): Promise<string[]> {
  const { kube, args, object, preview, switches } = context;
  const providerID = object?.spec?.providerID;
  if (!providerID) return [];
  const findIn = async (cluster: Kube): Promise<string[] | undefined> => {
    const node = (await cluster.list<Node>(NODE)).find(({ spec }) => spec?.providerID === providerID);
    return node && findOnNodes(context, cluster, [node.metadata.name]);
  };
  const here = await findIn(kube);
  if (here || preview) return here ?? [];

  const ref = { name: args.spec.machineInventoryPoolRef.name, namespace: args.metadata.namespace };
  const pool = await kube.get<LivePool>(POOL, ref);
  try {
    const named = pool && (await connectToNamedCluster(context, pool));
    return (named && (await findIn(named))) ?? [];
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    if (switches.onDelete === "delete") return [];
    throw new FleetError(
      `Whether its Node is in use cannot be told. ${error.message} If that cluster is gone, run \`pulumi up\` with onDelete: "delete", and delete it then.`,
    );
  }
}

export async function findUsers(context: MachineContext): Promise<string[]> {
  if (context.rendering || context.switches.forgetHost) return [];
  return context.mode === "direct" ? findOnOwnHosts(context) : findOnOperatorsHost(context);
}
