import { FleetError } from "../../../common/errors";
import { listOf } from "../../../common/text";
import type { CloudNode } from "../../../clients/gcp/nodes";
import type { Memory, Order } from "../flavor";
import { describeHolding, type Holding, isChanging, phaseOf } from "../holding";
import { type Edit, editFor, keysOf } from "../in-place";
import { CREATION_LABEL } from "../manifest";
import { converge, type Job, type Move, settingsOf } from "./job";

export function pendingEdit(job: Job, order: Order, node: CloudNode): Edit {
  return editFor(order.api, settingsOf(job, order), node, job.context.memory.ownKeys);
}

function union(a: Memory["ownKeys"], b: Partial<Memory["ownKeys"]> = {}): Memory["ownKeys"] {
  const join = (key: keyof typeof a): string[] => [...new Set([...a[key], ...(b[key] ?? [])])];
  return { labels: join("labels"), metadata: join("metadata") };
}

/** A queued resource cannot be changed, so one that has no node yet keeps the settings that it was made with. */
function assertUnchanged(job: Job, order: Order, { request }: Holding): void {
  if (!request?.settings) return;
  const { creationId = "", ownKeys } = job.context.memory;
  // An adopted request lacks our label, which its node gets later.
  const asked = { ...request.settings, labels: { [CREATION_LABEL]: creationId, ...request.labels } };
  const { paths } = editFor("v2", settingsOf(job, order), asked, ownKeys);
  if (paths.length === 0) return;
  throw new FleetError(
    `The ${listOf(paths)} cannot change while ${describeHolding({ request })}. Run it again once the node exists.`,
  );
}

/** Reimages a v1 node or updates a v2 node, if it differs from the order. */
export async function update(job: Job, order: Order, holding: Holding): Promise<Holding> {
  const { api, context } = job;
  const { memory, args } = context;
  const keys = keysOf(settingsOf(job, order));
  if (!holding.node) assertUnchanged(job, order, holding);
  if (!holding.node || pendingEdit(job, order, holding.node).paths.length === 0) {
    memory.ownKeys = keys;
    return holding;
  }

  memory.ownKeys = union(keys, memory.ownKeys);
  const detach = !args.wait;
  const next = (seen: Holding, { finished }: { finished: number }): Move => {
    const { node } = seen;
    if (node && isChanging(node)) return "wait";
    const edit = node && pendingEdit(job, order, node);
    if (finished > 0 || edit?.paths.length === 0) return "done";
    const accepts = phaseOf(seen) === "ready" || (order.api === "v2" && node?.state === "STOPPED");
    if (!node || !edit || !accepts) {
      const hint = node?.state === "STOPPED" ? "Start it, and run this again." : "Run this again later.";
      throw new FleetError(`${memory.node} cannot be changed now: ${describeHolding(seen)}. ${hint}`);
    }
    return {
      send: () =>
        order.api === "v1"
          ? api.reimageNode(node.name, edit.settings.runtimeVersion)
          : api.updateNode(node.name, edit.settings, edit.paths),
    };
  };
  const updated = await converge(job, `${memory.node} to be ${order.api === "v1" ? "reimaged" : "updated"}`, next, {
    detach,
  });
  if (!detach) memory.ownKeys = keys;
  return updated;
}
