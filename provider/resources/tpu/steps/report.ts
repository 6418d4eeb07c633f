import { listOf } from "../../../common/text";
import { placeOf } from "../../../clients/gcp/names";
import type { CloudNode } from "../../../clients/gcp/nodes";
import { type Condition, findCondition, stamped } from "../../../clients/kubernetes/conditions";
import type { Order, TpuStatus } from "../flavor";
import { createdAt, describeHolding, type Holding, isLeaving, phaseOf } from "../holding";
import { endpointsOf, readiness } from "../status";
import { filledIn, traitsOf } from "../traits";
import type { Job } from "./job";
import { pendingEdit } from "./update";

/** The status as it stands, with another `Ready` condition. */
export function withReadiness({ context }: Job, ready: Condition): TpuStatus {
  const { status, object } = context;
  return {
    ...status,
    conditions: stamped([{ ...ready, message: context.redact(ready.message ?? "") }], status?.conditions),
    observedGeneration: object?.metadata.generation,
  };
}

/** Google's own words may quote a startup script. */
function redactNode({ context }: Job, node: CloudNode): CloudNode {
  const redact = (text: string | undefined): string | undefined => text && context.redact(text);
  const symptoms = node.symptoms?.map((symptom) => ({ ...symptom, details: redact(symptom.details) }));
  return { ...node, healthDescription: redact(node.healthDescription), symptoms };
}

/** Remembers what was seen, and returns its status. */
export function report(job: Job, holding: Holding, ready: Condition = readiness(holding)): TpuStatus {
  const { memory } = job.context;
  const { node, request } = holding;
  Object.assign(memory, {
    request: request?.name,
    createdAt: node && createdAt(node),
    traits: node && filledIn(traitsOf(node, node.api, placeOf(node.name).project)),
    endpoints: endpointsOf(node),
  });
  const { conditions, observedGeneration } = withReadiness(job, ready);
  return { ...(node && job.flavor.describe(redactNode(job, node))), conditions, observedGeneration };
}

export function warnIfUnusable({ context: { memory, log } }: Job, holding: Holding): void {
  if (phaseOf(holding) !== "unusable") return;
  log.warn(`${memory.node} cannot be used now: ${describeHolding(holding)}. It is kept.`);
}

/** What the next `up` has to do about the node. */
export function driftOf(job: Job, order: Order, holding: Holding): string | undefined {
  const { memory, object } = job.context;
  const phase = phaseOf(holding);
  if (phase === "absent") return `${memory.node} does not exist. The next \`up\` makes it.`;
  if (phase === "lost")
    return `${memory.node} is lost: ${describeHolding(holding)}. The next \`up\` deletes it and makes it again.`;
  if (isLeaving(holding))
    return `${memory.node} is going: ${describeHolding(holding)}. The next \`up\` makes it again.`;
  if (phase !== "ready" || !holding.node) return undefined;

  const { paths } = pendingEdit(job, order, holding.node);
  if (paths.length > 0) return `The ${listOf(paths)} of ${memory.node} changed outside Pulumi.`;
  const written = findCondition(object?.status?.conditions, "Ready");
  return written?.status === "False" ? `${memory.node} is ready, which its object does not say yet.` : undefined;
}
