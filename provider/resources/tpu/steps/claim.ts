import { randomUUID } from "node:crypto";
import { FleetError } from "../../../common/errors";
import { notYet } from "../../../common/wait";
import { isEmulated } from "../../../clients/gcp/connect";
import { nodeName, placeOf } from "../../../clients/gcp/names";
import { ignoring } from "../../../clients/kubernetes/errors";
import { CRD, crdName } from "../../../clients/kubernetes/objects";
import { isOurCrd, type LiveCrd } from "../../../framework/schema/crd";
import type { Context } from "../../../framework/definition";
import { conclude } from "../../../framework/definition";
import { checkAdoption } from "../adoption";
import type { Flavor, Order, TpuShape } from "../flavor";
import { createdAt, derivedId, phaseOf } from "../holding";
import { CREATION_LABEL, CREATION_MARK } from "../manifest";
import { discover, type Discovery, type Holder, type Inquiry, unlike } from "../ownership";
import { resolveOrder, Unresolved } from "../references";
import { checkSharedSecrets, findSecretParts } from "../secrets";
import { checkNodeReimage } from "../wipe";
import { type Job, recalled } from "./job";

export function awaitOrder(flavor: Flavor, context: Context<TpuShape>): Promise<Order> {
  return context.waitFor("the objects that the spec names", () =>
    resolveOrder(flavor, context.args, context.rendering ? undefined : context.kube).catch((error: unknown) => {
      if (error instanceof Unresolved && error.exists) return notYet(error.message);
      throw error;
    }),
  );
}

/** Whether Config Connector may act on the object too. A rendered one may be applied anywhere. */
export async function isShared({ flavor, context }: Job): Promise<boolean> {
  if (!flavor.hasController || context.rendering) return flavor.hasController;
  const crd = await context.kube.get<LiveCrd>(CRD, { name: crdName(flavor.kind) });
  return crd !== undefined && !isOurCrd(crd);
}

/** Gives the former owner's object a claim that covers nothing, so that deleting it leaves the node. */
async function dispossess({ kube }: Context<TpuShape>, { kind, object }: Holder): Promise<void> {
  const { resourceVersion } = object.metadata;
  const metadata = { resourceVersion, annotations: { [CREATION_MARK]: randomUUID() } };
  await kube.patch(kind, object.metadata, { metadata }).catch(ignoring(404));
}

/** A node that the state does not describe, such as a killed run's, must not be passed off as what is asked for now. */
function assertFits({ previous }: Context<TpuShape>, order: Order, found: Discovery): void {
  const isDescribed = previous?.mode === "direct" && placeOf(found.name).project === order.project;
  const difference = isDescribed || phaseOf(found) === "lost" ? undefined : unlike(order, found);
  if (!difference) return;
  throw new FleetError(
    `This resource already has the node ${found.name}, but ${difference}. ` +
      "Deploy with the node's own values first, and change them afterwards to replace it.",
  );
}

export async function openInquiry({ context, api }: Job, order: Order): Promise<Inquiry> {
  const { owner, stackId, args, previous, replaces, rendering, adopting } = context;
  const kube = rendering ? undefined : context.kube;
  return {
    ...{ api, kube, owner, stackId, args, order, adopting },
    memory: recalled(context),
    derivedId: derivedId(context, await kube?.clusterId()),
    inherited: previous?.mode === "controller",
    formerId: replaces?.memory.creationId,
  };
}

/** Settles which node is this resource's, and records it. A refusal records nothing. */
export async function claim(job: Job, order: Order): Promise<void> {
  const { context } = job;
  const { memory, args, secretPaths, rendering, log } = context;
  const shared = await isShared(job);
  if (shared) conclude(checkSharedSecrets(secretPaths), log);
  const inquiry = await openInquiry(job, order);
  const found = await discover(inquiry);
  if (found) {
    conclude(checkAdoption(inquiry, found), log);
    if (!found.foreign) assertFits(context, order, found);
    conclude(checkNodeReimage(args, order, found), log);
    if (found.holder) await dispossess(context, found.holder);
  }

  const mustDerive = shared || rendering;
  const living = found && phaseOf(found) !== "lost" ? found.node : undefined;
  const unlabeled = living && !living.labels?.[CREATION_LABEL] ? living : undefined;
  Object.assign(memory, inquiry.memory, {
    creationId: found?.creationId ?? inquiry.memory.creationId ?? (mustDerive ? inquiry.derivedId : randomUUID()),
    node: found?.name ?? nodeName(order),
    request: found?.request?.name,
    unlabeled: unlabeled?.api === "v1" || undefined,
    shared: shared || undefined,
    emulated: isEmulated(),
    secretParts: findSecretParts(secretPaths),
  });
  // The label that an adopted node is about to get must be one that the run after a kill knows for its own.
  if (found?.foreign && mustDerive && unlabeled?.api === "v2")
    Object.assign(memory, { creationId: inquiry.derivedId, createdAt: createdAt(unlabeled) });
}
