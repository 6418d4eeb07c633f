// What is asked before a replacement touches the old node.
import { TpuError } from "../../../clients/gcp/errors";
import { ownerOf, stackIdOf } from "../../../clients/kubernetes/annotations";
import { type Context, type Finding, refusal } from "../../../framework/definition";
import { conclude } from "../../../framework/definition";
import type { Flavor, TpuShape } from "../flavor";
import { checkOrder } from "../live-rules";
import { recall } from "../ownership";
import { expiryProblem } from "../rules";
import { checkSharedSecrets } from "../secrets";
import { checkWipe, describeLiveNode, describeReportedNode } from "../wipe";
import { awaitOrder, isShared, openInquiry } from "./claim";
import { look, openJob, reopenJob } from "./job";
import { isAbandoned } from "./release";

const PREVIEW_TIMEOUT_MS = 10_000;

async function findLiveNode(flavor: Flavor, context: Context<TpuShape>): Promise<string | undefined> {
  const { mode, preview, deadline, status } = context;
  if (mode !== "direct") return describeReportedNode(status);
  try {
    const job = await reopenJob(flavor, context, preview ? deadline.within(PREVIEW_TIMEOUT_MS) : deadline);
    return describeLiveNode(await look(job));
  } catch (error) {
    if (!preview || !(error instanceof TpuError)) throw error;
    return describeReportedNode(status);
  }
}

/** A plain delete has no guard: a TPU that leaves the program has to stop billing. */
export async function assertWipeAllowed(flavor: Flavor, context: Context<TpuShape>): Promise<void> {
  const { replacing, forced, switches, log } = context;
  if (!replacing || forced || switches.allowWipe || isAbandoned(context)) return;
  conclude(checkWipe(await findLiveNode(flavor, context), switches), log);
}

/** Unlike the preview's checks, this fails where Google cannot be asked, since the create would fail too. */
export async function assertCreatable(flavor: Flavor, context: Context<TpuShape>): Promise<void> {
  const { mode, replaces, rendering, secretPaths, log } = context;
  if (mode !== "direct" || !replaces) return;
  const job = await openJob(flavor, context);
  const order = await awaitOrder(flavor, context);
  const object = rendering ? undefined : await context.kube.get(flavor.kind, replaces.args.metadata);
  const isOwn = object && ownerOf(object) === context.owner && stackIdOf(object) === replaces.stackId;
  const inquiry = {
    ...(await openInquiry(job, order)),
    memory: recall(replaces.memory, isOwn ? object : undefined, replaces.args),
    inherited: replaces.mode === "controller",
  };

  const findings: Finding[] = (await isShared(job)) ? checkSharedSecrets(secretPaths) : [];
  const expired = order.queued?.validUntil && expiryProblem(order.queued.validUntil);
  if (expired) findings.push(refusal(expired));
  for await (const finding of checkOrder(flavor, inquiry, { replaces, once: (_, read) => read() }))
    findings.push(finding);
  conclude(findings, log);
}
