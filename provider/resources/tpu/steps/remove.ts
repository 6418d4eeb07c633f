import { Deadline } from "../../../common/wait";
import { isChanging, isLost, isWaiting, phaseOf } from "../holding";
import { converge, type Job, type Move } from "./job";

const WITHDRAWAL_MS = 60_000;

/** Deletes what this resource holds. The request takes its node along, whereas the node would leave the request. */
export async function remove(job: Job): Promise<void> {
  const { api, context } = job;
  await converge(job, `${context.memory.node} to be deleted`, ({ node, request }): Move => {
    if (request) {
      const isAtRest = isWaiting(request) || isLost(request) || request.state === "ACTIVE";
      return isAtRest ? { send: () => api.deleteRequest(request.name, { withNode: true }) } : "wait";
    }
    if (!node) return "done";
    return isChanging(node) ? "wait" : { send: () => api.deleteNode(node.name) };
  });
}

/** Deletes a request that has no node, after the operation's own time is up. Says whether it did. */
export async function withdraw(job: Job): Promise<boolean> {
  const overtime = { ...job, deadline: new Deadline(WITHDRAWAL_MS) };
  const left = await converge(overtime, "the queued resource to be withdrawn", ({ node, request }): Move => {
    if (node || !request) return "done";
    if (isWaiting(request) || isLost(request))
      return { send: () => job.api.deleteRequest(request.name, { withNode: false }) };
    return request.state === "CREATING" || request.state === "DELETING" ? "wait" : "done";
  });
  return phaseOf(left) === "absent";
}
