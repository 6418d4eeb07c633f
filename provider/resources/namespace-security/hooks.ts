import { FleetError } from "../../common/errors";
import { sameJson } from "../../common/json";
import { listOf, quote } from "../../common/text";
import { notYet } from "../../common/wait";
import { retryOnConflict } from "../../clients/kubernetes/conflicts";
import { ignoring } from "../../clients/kubernetes/errors";
import { NAMESPACE } from "../../clients/kubernetes/objects";
import type { Context as AnyContext, Hooks, Observation } from "../../framework/definition";
import { waitForPolicies, installPolicies, findStalePolicies } from "./admission/install";
import { findStaleFiles, syncPolicyFiles } from "./admission/files";
import type { PolicyObject } from "./admission/policies";
import { annotate, requestFor } from "./annotate";
import { findContentsInUse, observeContents } from "./contents";
import { ANNOTATIONS, carriedBy, isComplete, pinsOf, isSameValue } from "./ids/allocation";
import { makeOverlapCheck } from "./ids/namespace-ids";
import { parseSettings } from "./ids/settings";
import { findOverwritten, type Labels, planLabelRestore, restoreLabels } from "./labels";
import { Allocator, type ReservedBlock } from "./ledger/allocator";
import { snapshotNamespaces } from "./ledger/snapshot";
import {
  deployedSpec,
  ENFORCE_LABEL,
  enforcementLabels,
  enforcementOf,
  EXEMPT_ANNOTATION,
  manifest,
  OVERWRITTEN_ANNOTATION,
  POLICY_REVISION,
  REVISION_ANNOTATION,
} from "./manifest";
import { rememberedBy } from "./rules";
import type { NamespaceSecurityTypes as Shape } from "./schema";

type Context = AnyContext<Shape>;

/** What `prepare` leaves for the hook that follows it. */
const prepared = new WeakMap<Context, { lease?: ReservedBlock; relabels: boolean }>();

async function perCluster<T>(context: Context, key: string, make: () => T): Promise<Awaited<T>> {
  return await context.shared(`namespace-security/${await context.kube.clusterId()}/${key}`, make);
}

const allocatorOf = (context: Context): Promise<Allocator> =>
  perCluster(context, "allocator", () => new Allocator(context.kube));

async function lease(context: Context): Promise<ReservedBlock> {
  const { args, memory, object, previous, deadline } = context;
  const remembered = rememberedBy({ memory, status: context.status });
  const claimant = { stack: context.stackId, adopt: Boolean(args.adopt) };
  const request = { ...requestFor(args.metadata.name, args.spec, object, remembered), ...claimant };
  const isSettled = isComplete(request.kept) && sameJson(previous?.args.spec.allocator, args.spec.allocator);
  return (await allocatorOf(context)).reserve(request, parseSettings(args.spec.allocator), deadline, !isSettled);
}

const labelsOf = ({ args, mode, memory }: Pick<Context, "args" | "mode" | "memory">): Labels =>
  manifest(args, { mode, memory }).metadata.labels ?? {};

/** The overwritten labels that the resource no longer sets, or that it still does. */
function overwrittenLabels(context: Context, which: "dropped" | "set"): Labels {
  const keys = Object.keys(labelsOf(context));
  const entries = Object.entries(context.memory.overwrittenLabels ?? {});
  return Object.fromEntries(entries.filter(([key]) => keys.includes(key) === (which === "set")));
}

function rememberLabels(context: Context, labels: Labels): void {
  context.memory.overwrittenLabels = Object.keys(labels).length > 0 ? labels : undefined;
}

/** Notes the labels that the apply is about to overwrite, and puts back those that it no longer sets. */
async function prepareLabels(context: Context): Promise<void> {
  const { kube, memory, object, previous } = context;
  if (!object) return;
  const earlier = previous?.unfinished === false ? Object.keys(labelsOf(previous)) : [];
  rememberLabels(context, findOverwritten(object, labelsOf(context), earlier, memory.overwrittenLabels));
  if (await restoreLabels(kube, object, overwrittenLabels(context, "dropped"))) await context.reload();
}

/** Forgets the labels that are back with their owners. */
async function settleLabels(context: Context): Promise<void> {
  const dropped = overwrittenLabels(context, "dropped");
  if (Object.keys(dropped).length === 0) return;
  await restoreLabels(context.kube, context.object, dropped);
  rememberLabels(context, overwrittenLabels(context, "set"));
  await context.reload();
  await context.apply();
}

/** An apply leaves what another manager wrote, and the policy would honour it. */
async function removeForeignExemptions({ args, kube, object }: Context): Promise<void> {
  if (!object?.metadata.annotations?.[EXEMPT_ANNOTATION] || args.spec.exemptServiceAccounts?.length) return;
  const metadata = { uid: object.metadata.uid, annotations: { [EXEMPT_ANNOTATION]: null } };
  const stored = (await kube.patch(NAMESPACE, object.metadata, { metadata })).metadata.annotations?.[EXEMPT_ANNOTATION];
  if (!stored) return;
  throw new FleetError(
    `The cluster stored the annotation ${EXEMPT_ANNOTATION} as ${quote(stored)}, so a mutating webhook or policy has added it. Exempt this Namespace from that, or name the accounts in spec.exemptServiceAccounts.`,
  );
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
    Object.assign(memory, { allocation: held.allocation, policyRevision: POLICY_REVISION });
    prepared.set(context, { lease: held, relabels });
    return;
  }
  await retryOnConflict(async () => {
    const namespace = await context.reload();
    if (!namespace) throw new FleetError("The namespace was deleted meanwhile. Run pulumi refresh, and try again.");
    const held = await lease(context);
    await annotate(kube, namespace, held);
    Object.assign(memory, { allocation: held.allocation, policyRevision: POLICY_REVISION });
  });
  await context.reload();
  await prepareLabels(context);
  prepared.set(context, { relabels });
}

async function abandon(context: Context, cause: unknown): Promise<void> {
  const wasGivenBack = await prepared.get(context)?.lease?.abandon(cause);
  if (!wasGivenBack || context.previous?.memory.allocation) return;
  delete context.memory.allocation;
  delete context.memory.policyRevision;
}

async function provision(context: Context): Promise<void> {
  const { args, kube, deadline, log } = context;
  const { lease: held, relabels } = prepared.get(context) ?? {};
  context.status = context.memory.allocation;
  await held?.settle();
  await settleLabels(context);
  const enforce = enforcementOf(args.spec);
  if (enforce !== "off") await removeForeignExemptions(context);
  if (args.wait === false) return;

  const skipPods = args.spec.exemptServiceAccounts?.includes("default") ?? false;
  const confirm = (): Promise<void> =>
    waitForPolicies(kube, { namespace: args.metadata.name, enforce, skipPods }, deadline, log);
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

async function render(context: Context): Promise<void> {
  const directory = context.args.cluster?.renderYamlToDirectory as string;
  // The namespaces of a folder share the policies' files, so they take turns.
  const turn = context.shared("namespace-security/files", () => ({ last: Promise.resolve() }));
  turn.last = turn.last.catch(() => undefined).then(() => syncPolicyFiles(directory));
  await turn.last;
  context.memory.policyRevision = POLICY_REVISION;
}

/** A namespace that is gone stays in the state, so that `up` makes it again with its block, unless a pin has taken that. */
async function observeAbsence(context: Context): Promise<Observation | undefined> {
  const { kube, memory, mode } = context;
  if (mode !== "direct" || !memory.allocation) return undefined;
  const snapshot = await perCluster(context, "snapshot", () => snapshotNamespaces(kube));
  if ([...snapshot.values()].some(makeOverlapCheck(memory.allocation, memory.allocation))) return undefined;
  return {
    gone: false,
    drift: `The namespace is gone, and its block ${memory.allocation.uidRange} is still set aside.`,
  };
}

function describeStale(stale: PolicyObject[]): Observation | undefined {
  const names = listOf(stale.map(({ manifest }) => manifest.metadata.name));
  return stale.length > 0 ? { drift: `Admission policies are missing, edited or outdated: ${names}.` } : undefined;
}

async function observe(context: Context): Promise<Observation | undefined> {
  const { args, object, mode } = context;
  const isEnforced = enforcementOf(args.spec) !== "off";
  const directory = args.cluster?.renderYamlToDirectory;
  if (context.rendering) {
    if (!directory || !object || !isEnforced) return undefined;
    return describeStale(
      await context.shared(`namespace-security/stale/${directory}`, () => findStaleFiles(directory)),
    );
  }
  if (!object) return observeAbsence(context);
  context.status = carriedBy(object);
  if (mode !== "direct" || !isEnforced) return undefined;
  if (object.metadata.annotations?.[EXEMPT_ANNOTATION] && !args.spec.exemptServiceAccounts?.length)
    return { drift: "Service accounts were exempted outside Pulumi." };
  return describeStale(await perCluster(context, "stale-policies", () => findStalePolicies(context.kube)));
}

async function guardDelete(context: Context): Promise<string[]> {
  const { args, object, rendering, preview, switches } = context;
  if (rendering || !object || object.metadata.deletionTimestamp || !args.spec.createNamespace) return [];
  return findContentsInUse(await observeContents(context.kube, args.metadata.name, preview), switches);
}

/** Who claims the block in a replacement. Its delete knows only the stack's id as recorded, which may be another. */
function claimantOfSuccessor(context: Context): { stack?: string } {
  return context.shared(`namespace-security/successor/${context.owner}`, () => ({ stack: context.stackId }));
}

function checkCreate(context: Context): Promise<void> {
  claimantOfSuccessor(context);
  return Promise.resolve();
}

async function teardown(context: Context): Promise<void> {
  const { args, kube, memory, object } = context;
  if (!object) return;
  // A create that failed late has no status, and its namespace has had the block all the same.
  context.status = memory.allocation;
  if (!args.spec.createNamespace) await restoreLabels(kube, object, memory.overwrittenLabels ?? {});
}

async function finalize(context: Context): Promise<void> {
  const { args, kube, memory, object, stackId, successor } = context;
  const { name } = args.metadata;
  const values = memory.allocation;
  if (!values) return;
  const survivor = await kube.get(NAMESPACE, { name });
  if (object) await restoreLabels(kube, survivor, memory.overwrittenLabels ?? {});
  if (
    survivor &&
    (!args.spec.createNamespace || isSameValue("uidRange", carriedBy(survivor).uidRange, values.uidRange))
  )
    return;

  const retirement = {
    name,
    values,
    stack: stackId,
    neverMade: !context.status?.uidRange,
    successor: successor?.metadata.name === name ? claimantOfSuccessor(context) : undefined,
  };
  await (await allocatorOf(context)).retire(retirement, parseSettings(args.spec.allocator));
}

/** Ends the enforcement. The namespace keeps its values, and the ledger its block. */
async function release(context: Context): Promise<void> {
  const { args, memory, mode, object, rendering } = context;
  if (rendering || !object || mode !== "direct") return;
  const ours = Object.keys(enforcementLabels(deployedSpec(args.spec, memory)));
  const metadata = {
    uid: object.metadata.uid,
    labels: { ...planLabelRestore(object, memory.overwrittenLabels ?? {}, ours), [ENFORCE_LABEL]: null },
    annotations: { [EXEMPT_ANNOTATION]: null, [REVISION_ANNOTATION]: null, [OVERWRITTEN_ANNOTATION]: null },
  };
  await context.kube.patch(NAMESPACE, object.metadata, { metadata }).catch(ignoring(404));
}

export const hooks: Hooks<Shape> = {
  prepare,
  abandon,
  provision,
  awaitController,
  render,
  observe,
  guardDelete,
  checkCreate,
  teardown,
  finalize,
  release,
};
