import { isCordonedByUs } from "../../../clients/kubernetes/nodes/node";
import { sameJson } from "../../../common/json";
import { quote } from "../../../common/text";
import type { ReadContext, Refreshed, ResourceRequest } from "../../../framework/hooks";
import { type LivePool, POOL } from "../pool/schema";
import { readBootstrapSecret } from "./bootstrap-secret";
import { type Host, readHosts } from "./host";
import { type Recipe, sameText, userDataDigestOf, withoutSecrets } from "./recipe";
import { findHeldSlots } from "./rollout";
import { type MachineTypes, poolRefOf } from "./schema";
import { machineStatusOf } from "./status";

type Request = ResourceRequest<MachineTypes>;

export async function refresh(context: ReadContext<Request>): Promise<Refreshed<MachineTypes>> {
  const { request } = context;
  if (request.mode !== "direct" || request.store !== "cluster") return {};
  const hosts = await readHosts(context.kube, request.args.metadata);
  const host = hosts.find(({ node }) => node) ?? hosts[0];
  await warnOfEditedSecret(context, host?.claim.recipe);
  // The status of a machine that is stuck says why, which a look at the host cannot.
  const phase = request.object?.status?.phase;
  const isStuck = phase === "Failed" || (!host && phase === "Pending");
  return {
    status: isStuck ? undefined : machineStatusOf(host, undefined, request.status),
    privateState: { installed: host?.claim.recipe },
    // The claim outlives an object that someone deleted, and only this resource can give it back.
    gone: host ? false : undefined,
    drift: findHostDrift(request, host) ?? (await findSlotDrift(context)),
  };
}

/** A preview reads no Secret and so could not announce a wipe. An edit of the Secret therefore never causes one. */
async function warnOfEditedSecret(context: ReadContext<Request>, installed: Recipe | undefined): Promise<void> {
  const { bootstrap, metadata } = context.request.args;
  const name = bootstrap?.secretName;
  if (name === undefined || !sameText(name, installed?.secretName)) return;
  const userData = await readBootstrapSecret(context, { name, namespace: metadata.namespace });
  if (!userData || userDataDigestOf(userData) === installed?.userData) return;
  context.log.warn(
    `The Secret ${quote(name)} has changed since the host was installed from it. To install the host again, put the new user data in a Secret of another name.`,
  );
}

function findHostDrift({ object, secretPaths }: Request, host: Host | undefined): string | undefined {
  if (!host) return "It holds no host, so it claims one.";
  const { name, claim, node, outcome } = host;
  if (claim.plan?.type === "clean") {
    return `A delete that did not finish has taken the host ${quote(name)} out of service, so it is wiped and installed again.`;
  }
  if (claim.joined && !node) return `Its Node ${quote(claim.hostname)} is gone.`;
  if (!claim.joined && outcome === "failed") return `The host ${quote(name)} failed to install, so it gets another.`;
  if (!claim.joined) return `The installation of the host ${quote(name)} has yet to be completed.`;
  if (node && isCordonedByUs(node)) return `The Node ${quote(claim.hostname)} is still cordoned from a drain.`;
  if (!sameJson(object?.status, machineStatusOf(host, undefined, object?.status))) return "Its status is out of date.";
  const exposesSecret = claim.recipe && !sameJson(claim.recipe, withoutSecrets(claim.recipe, secretPaths));
  return exposesSecret ? "Its host's claim holds a secret in plain text, which is replaced by a digest." : undefined;
}

/** A run that was killed or has failed may have left the machine as it was, but holding up the others. */
async function findSlotDrift(context: ReadContext<Request>): Promise<string | undefined> {
  const pool = await context.kube.get<LivePool>(POOL, poolRefOf(context.request.args));
  const holdsSlot = pool && (await findHeldSlots(context, [pool])).length > 0;
  return holdsSlot ? "It still counts against its pool's maxUnavailable." : undefined;
}
