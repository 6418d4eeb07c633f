// Under `onDelete: "release"` the Node goes on running and the claim stays, so that the host goes to no other machine.
import { uncordon } from "../../../clients/kubernetes/nodes/node";
import { revokeTokens } from "../../../clients/kubernetes/nodes/tokens";
import { quote } from "../../../common/text";
import type { Effect } from "../../../framework/effects";
import type { ApplyContext, DeleteRequest, Plan, ReadContext } from "../../../framework/hooks";
import { hostEffect } from "./effects";
import { type Host, readHostsWithoutSecrets } from "./host";
import { MachineOperation } from "./operation";
import { type HeldSlot, readHeldSlots } from "./rollout";
import type { MachineTypes } from "./schema";
import { releaseHostname } from "./steps/hostname";
import { releaseSlots } from "./steps/slots";

type Request = DeleteRequest<MachineTypes>;

export type ReleaseStep = { effects?: Effect[] } & (
  | { action: "leaveHost"; host: string; node?: string }
  | { action: "releaseSlots"; slots: HeldSlot[] }
  | { action: "revokeTokens" | "disownObject" }
);

export interface ObservedRelease {
  hosts: Host[];
  slots: HeldSlot[];
}

/** Only direct mode has anything to observe. */
export async function observeRelease(context: ReadContext<Request>): Promise<ObservedRelease | undefined> {
  const { args, mode, store } = context.request;
  if (mode !== "direct" || store !== "cluster") return undefined;
  return { hosts: await readHostsWithoutSecrets(context.kube, args.metadata), slots: await readHeldSlots(context) };
}

export function planRelease(_: Request, observed: ObservedRelease | undefined): Plan<ReleaseStep> {
  if (!observed) return { steps: [{ action: "disownObject" }] };
  const { hosts, slots } = observed;
  const steps = hosts.map(({ name, node }): ReleaseStep => {
    return { action: "leaveHost", host: name, node: node?.metadata.name, effects: [hostEffect("release", name)] };
  });
  // A host that has yet to join still needs its token and its name.
  if (hosts.every(({ node }) => node)) steps.push({ action: "revokeTokens" });
  if (slots.length > 0) steps.push({ action: "releaseSlots", slots });
  return { steps: [...steps, { action: "disownObject" }] };
}

export async function applyRelease(steps: ReleaseStep[], context: ApplyContext<MachineTypes, Request>): Promise<void> {
  const operation = new MachineOperation(context);
  for (const step of steps) {
    switch (step.action) {
      case "leaveHost":
        if (step.node) await uncordon(context.kube, step.node);
        context.log.info(`The host ${quote(step.host)} is left as it is, and stays claimed.`);
        break;
      case "revokeTokens":
        await revokeTokens(context.kube, operation.tokenHolder);
        await releaseHostname(operation);
        break;
      case "releaseSlots":
        operation.slots = step.slots;
        await releaseSlots(operation);
        break;
      case "disownObject":
        await context.object.disown();
    }
  }
}
