import { FleetError } from "../common/errors";
import { sameJson } from "../common/json";
import { listOf, quote } from "../common/text";
import { Deadline, notYet } from "../common/wait";
import { retryOnConflict } from "../kubernetes/conflicts";
import { NAMESPACE } from "../kubernetes/objects";
import type { Context as AnyContext, Hooks, Observation } from "../lifecycle/definition";
import { awaitInForce, installPolicies, stalePolicies } from "./admission/enforcement";
import { annotate, requestFor } from "./annotate";
import { ANNOTATIONS, carriedBy, isComplete, pinsOf, sameValue } from "./ids/allocation";
import { parseSettings } from "./ids/settings";
import { VOLUME_CLAIM } from "./kinds";
import { Allocator, type Lease } from "./ledger/allocator";
import { describeVolumes, listVolumes } from "./ledger/census";
import { isHeldFor, type Ledger, salvageLedger } from "./ledger/format";
import { readLedger } from "./ledger/store";
import { ENFORCE_LABEL, enforcementOf } from "./manifest";
import type { NamespaceSecurityShape as Shape } from "./schema";

type Context = AnyContext<Shape>;

/** What `prepare` leaves for the hook that follows it. */
const prepared = new WeakMap<Context, { lease?: Lease; relabels: boolean }>();

/** How long a provisioner is given to delete the volumes of a deleted namespace. */
const VOLUME_CLEANUP_MS = 20_000;

async function perCluster<T>(context: Context, key: string, make: () => T): Promise<Awaited<T>> {
  return await context.shared(`namespace-security/${await context.kube.clusterId()}/${key}`, make);
}

const allocatorOf = (context: Context): Promise<Allocator> =>
  perCluster(context, "allocator", () => new Allocator(context.kube));

async function lease(context: Context): Promise<Lease> {
  const { args, memory, object, previous, deadline } = context;
  const request = requestFor(args.metadata.name, args.spec, object, memory.allocation);
  const isSettled = isComplete(request.kept) && sameJson(previous?.args.spec.allocator, args.spec.allocator);
  return (await allocatorOf(context)).claim(request, parseSettings(args.spec.allocator), deadline, !isSettled);
}

async function prepare(context: Context): Promise<void> {
  const { args, kube, memory } = context;
  const enforce = enforcementOf(args.spec);
  if (enforce !== "off") await perCluster(context, "policies", () => installPolicies(kube, enforce));
  // What may be adopted can have appeared since the checks, with a block of its own.
  if (args.adopt) await context.reload();
  const relabels =
    context.object !== undefined && (context.object.metadata.labels?.[ENFORCE_LABEL] ?? "off") !== enforce;

  if (args.spec.createNamespace && !context.object) {
    const held = await lease(context);
    memory.allocation = held.allocation;
    prepared.set(context, { lease: held, relabels });
    return;
  }
  await retryOnConflict(async () => {
    const namespace = await context.reload();
    if (!namespace) throw new FleetError("The namespace was deleted meanwhile. Run pulumi refresh, and try again.");
    const held = await lease(context);
    await annotate(kube, namespace, held);
    memory.allocation = held.allocation;
  });
  await context.reload();
  prepared.set(context, { relabels });
}

async function abandon(context: Context, cause: unknown): Promise<void> {
  const wasGivenBack = await prepared.get(context)?.lease?.abandon(cause);
  if (wasGivenBack && !context.previous?.memory.allocation) delete context.memory.allocation;
}

async function provision(context: Context): Promise<void> {
  const { args, kube, deadline, log } = context;
  const { lease: held, relabels } = prepared.get(context) ?? {};
  context.status = context.memory.allocation;
  await held?.settle();
  if (args.wait === false) return;

  const enforce = enforcementOf(args.spec);
  const skipPods = args.spec.exemptServiceAccounts?.includes("default") ?? false;
  const confirm = (): Promise<void> =>
    awaitInForce(kube, { namespace: args.metadata.name, enforce, skipPods }, deadline, log);
  // A namespace that is born with its label is covered as soon as any other is.
  if (relabels) await confirm();
  else if (enforce !== "off") await perCluster(context, `in-force/${enforce}/${skipPods}`, confirm);
}

async function awaitController(context: Context): Promise<void> {
  context.status = await context.waitFor("OpenShift's allocator to annotate the namespace", async () => {
    const carried = carriedBy(await context.reload());
    const missing = (["uidRange", "mcs"] as const).filter((part) => !carried[part]).map((part) => ANNOTATIONS[part]);
    return missing.length === 0
      ? carried
      : notYet(`it lacks ${listOf(missing)}. Without OpenShift, set mode to "direct"`);
  });
  const isPinned = Object.keys(pinsOf(context.args.spec)).length > 0;
  if (isPinned && isComplete(context.status)) context.memory.allocation = context.status;
}

/** A namespace that is gone stays in the state while the ledger has its block, for `up` to reuse or `destroy` to free. */
async function observeAbsence(context: Context): Promise<Observation | undefined> {
  const { args, kube, memory, mode } = context;
  if (mode !== "direct" || !memory.allocation) return undefined;
  const read = async (): Promise<Ledger> =>
    salvageLedger(await readLedger(kube), parseSettings(args.spec.allocator)).ledger;
  if (!isHeldFor(await perCluster(context, "ledger", read), args.metadata.name, memory.allocation)) return undefined;
  return {
    gone: false,
    drift: `The namespace is gone, and its block ${memory.allocation.uidRange} is still set aside.`,
  };
}

async function observe(context: Context): Promise<Observation | undefined> {
  if (context.rendering) return undefined;
  if (!context.object) return observeAbsence(context);
  context.status = carriedBy(context.object);
  if (context.mode !== "direct" || enforcementOf(context.args.spec) === "off") return undefined;
  const stale = await perCluster(context, "stale-policies", () => stalePolicies(context.kube));
  const names = stale.map(({ manifest }) => manifest.metadata.name);
  return names.length > 0 ? { drift: `Admission policies are missing or edited: ${listOf(names)}.` } : undefined;
}

async function guardDelete({ args, kube, object, rendering }: Context): Promise<void> {
  if (rendering || !object || object.metadata.deletionTimestamp || !args.spec.createNamespace || args.deleteVolumes)
    return;
  const claims = await kube.list(VOLUME_CLAIM, { namespace: args.metadata.name, metadataOnly: true });
  if (claims.length === 0) return;
  const names = listOf(claims.map((claim) => quote(claim.metadata.name)));
  throw new FleetError(
    `The namespace holds the PersistentVolumeClaim ${names}, and deleting it would delete the data. Delete the claims first, or set deleteVolumes to true and run pulumi up.`,
  );
}

async function finalize(context: Context): Promise<void> {
  const { args, kube, log } = context;
  const { name } = args.metadata;
  const values = context.memory.allocation;
  if (!values) return;
  const survivor = await kube.get(NAMESPACE, { name });
  if (survivor && (!args.spec.createNamespace || sameValue("uidRange", carriedBy(survivor).uidRange, values.uidRange)))
    return;

  const allocator = await allocatorOf(context);
  const settings = parseSettings(args.spec.allocator);
  const departure = { name, values, neverMade: !context.status?.uidRange };
  let left = await allocator.release(departure, settings);
  if (left.length > 0 && left.every((volume) => volume.expiring)) {
    const patience = new Deadline(Math.min(VOLUME_CLEANUP_MS, context.deadline.remainingMs / 2));
    await context.waitFor("the namespace's volumes to be deleted", async () => {
      const volumes = (await listVolumes(kube)).filter((volume) => volume.namespace === name);
      return volumes.length > 0 && patience.remainingMs > 0
        ? notYet(`there is still ${describeVolumes(volumes)}`)
        : true;
    });
    left = await allocator.release(departure, settings);
  }
  if (left.length === 0) return;
  log.warn(
    `The block ${values.uidRange} stays taken, since it owns the files in ${describeVolumes(left)}. Once that is deleted, "compute-fleet repair --apply" frees it.`,
  );
}

export const hooks: Hooks<Shape> = { prepare, abandon, provision, awaitController, observe, guardDelete, finalize };
