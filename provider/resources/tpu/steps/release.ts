// Leaving a node running, as `onDelete: "release"` and Config Connector's abandon annotation ask.
import { TpuError } from "../../../clients/gcp/errors";
import type { Context } from "../../../framework/definition";
import type { Flavor, TpuShape } from "../flavor";
import { createdAt, describeHolding, type Holding, phaseOf } from "../holding";
import { abandons, CREATION_LABEL } from "../manifest";
import { converge, type Job, look, type Move, reopenJob } from "./job";
import { remove } from "./remove";

/** On a shared object the annotation is ours, and meant for Config Connector alone. */
export function isAbandoned({ args, object, memory, mode }: Context<TpuShape>): boolean {
  const isOurs = mode === "direct" && memory.shared;
  return abandons(args.metadata) || (!isOurs && object !== undefined && abandons(object.metadata));
}

/** Takes our label off, which tells an adopter that the node is free. API v1 cannot, nor can v2 in every state. */
async function removeLabel(job: Job, { node }: Holding): Promise<void> {
  const { api, context } = job;
  if (node?.api !== "v2" || api.version !== "v2" || !["READY", "STOPPED"].includes(node.state)) return;
  context.memory.createdAt = createdAt(node);
  await converge(job, `${node.name} to lose its label`, (seen, { finished }): Move => {
    const { [CREATION_LABEL]: ours, ...labels } = seen.node?.labels ?? {};
    return ours && finished === 0 ? { send: () => api.updateNode(node.name, { labels }, ["labels"]) } : "done";
  });
  Object.assign(context.memory, { creationId: createdAt(node), unlabeled: true });
}

/** Keeps the node, but not a request that is dead. It also works for a project that can no longer be reached. */
export async function leaveRunning(
  flavor: Flavor,
  context: Context<TpuShape>,
  how: "abandoned" | "released",
): Promise<void> {
  const { memory, log } = context;
  try {
    const job = await reopenJob(flavor, context);
    const holding = await look(job);
    const phase = phaseOf(holding);
    if (phase === "absent") return;
    if (!holding.node && phase === "lost") return await remove(job);
    await removeLabel(job, holding);
    log.warn(`${memory.node} is ${how} and may go on costing money: ${describeHolding(holding)}.`);
  } catch (error) {
    if (!(error instanceof TpuError)) throw error;
    log.warn(`${memory.node} is ${how} unseen, and may go on costing money. ${error.message}`);
  }
}
