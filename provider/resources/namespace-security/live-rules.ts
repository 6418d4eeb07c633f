import { FleetError } from "../../common/errors";
import { sameJson } from "../../common/json";
import { listOf, quote } from "../../common/text";
import { type Finding, type LivePlan, type LiveRule, refusal, warning } from "../../framework/definition";
import { findNewlyDenied, restrictionsOf, type Workload } from "./admission/denials";
import { tooOld } from "./admission/install";
import { requestFor } from "./annotate";
import { listKinds } from "./contents";
import { type Allocation, carriedBy, buildAllocation, isComplete, PARTS, pinsOf } from "./ids/allocation";
import { makeOverlapCheck, type NamespaceIds, parseNamespaceIds } from "./ids/namespace-ids";
import { checkSettingsAgree, parseSettings, type Settings } from "./ids/settings";
import { WORKLOADS } from "./kinds";
import { AllocationTable } from "./ledger/allocation-table";
import { type NamespaceSnapshot, snapshotNamespaces } from "./ledger/snapshot";
import { decodeLedger } from "./ledger/format";
import { readLedger } from "./ledger/store";
import { enforcementLabels, enforcementOf, manifest, pinnedValues, POD_SECURITY, POLICY_REVISION } from "./manifest";
import { controllerRules, rememberedBy } from "./rules";
import type { Args, NamespaceSecurityTypes as Shape } from "./schema";

type Plan = LivePlan<Shape>;

/** What the new namespaces of this run are about to get. */
interface Expected {
  free: Map<string, NamespaceIds>;
  pinned: Map<string, NamespaceIds>;
}

/** Turns what the deployment would fail with into a refusal. */
function* refusing(check: () => unknown): Iterable<Finding> {
  try {
    check();
  } catch (error) {
    if (!(error instanceof FleetError)) throw error;
    yield refusal(error.message);
  }
}

function remembered({ metadata }: Args, { previous }: Plan): Allocation | undefined {
  return previous?.args.metadata.name === metadata.name ? rememberedBy(previous) : undefined;
}

const namespaces = (plan: Plan): Promise<NamespaceSnapshot> =>
  plan.once("namespace-holders", () => snapshotNamespaces(plan.kube));

async function* enforceable({ spec }: Args, plan: Plan): AsyncIterable<Finding> {
  const enforce = enforcementOf(spec);
  if (plan.mode !== "direct" || enforce === "off") return;
  const problem = await plan.once(`admission-policies/${enforce}`, () => tooOld(plan.kube, enforce));
  if (problem) yield refusal(problem);
}

/** A copy of the table for one purpose, shared by the resources of a run. Nothing in it is written back. */
function rehearsal(purpose: string, settings: Settings, plan: Plan): Promise<AllocationTable> {
  return plan.once(`table ${purpose} ${JSON.stringify(settings)}`, async () => {
    const stored = await plan.once("uid-ledger", () => readLedger(plan.kube));
    return new AllocationTable(decodeLedger(stored, settings), new Map(await namespaces(plan))).pruneReservations();
  });
}

async function* allocatable(args: Args, plan: Plan): AsyncIterable<Finding> {
  if (plan.mode !== "direct") return;
  const { object, previous } = plan;
  const { name } = args.metadata;
  const settings = parseSettings(args.spec.allocator);
  const takesAny = PARTS.every((part) => !args.spec[part]) && !previous;
  const table = await rehearsal(takesAny ? "newcomers" : "pins", settings, plan);

  const isSettled = isComplete(carriedBy(object)) && sameJson(previous?.args.spec.allocator, args.spec.allocator);
  const problems = isSettled ? [] : checkSettingsAgree(settings, table.ledger.settings, "the cluster");
  yield* problems.map(refusal);
  if (problems.length > 0) return;

  const expected = await plan.once("expected-holders", () =>
    Promise.resolve<Expected>({ free: new Map(), pinned: new Map() }),
  );
  const own = takesAny ? expected.free : expected.pinned;
  const newcomers = await rehearsal("newcomers", settings, plan);
  yield* refusing(() => {
    const claimant = { stack: plan.stackId, adopt: Boolean(args.adopt) };
    const request = { ...requestFor(name, args.spec, object, remembered(args, plan)), ...claimant };
    if (isComplete(request.kept) || (takesAny && own.has(name))) return;
    table.acceptSettings(settings);
    const values = table.choose(request);
    // Each newcomer uses up a block, so that a range with room for some of them but not for all is noticed.
    newcomers.record(name, values);
    own.set(name, parseNamespaceIds(name, takesAny ? values : request.pins));
  });
  yield* race(name, expected);
}

/** The engine starts on one resource before it has seen the next, and the SDK cannot put every pin first. */
function* race(name: string, { free, pinned }: Expected): Iterable<Finding> {
  const mine = free.get(name) ?? pinned.get(name);
  if (!mine) return;
  const clashWith = makeOverlapCheck(mine.values, mine.values);
  const rival = [...(free.has(name) ? pinned : free).values()].find((other) => other.name !== name && clashWith(other));
  if (!rival) return;
  const [taker, pinner] = (free.has(name) ? [name, rival.name] : [rival.name, name]).map(quote);
  yield warning(
    `Namespace ${taker} takes the lowest free block, and may get there before ${pinner}, which pins it. Deploy ${pinner} first, or name it in the other's dependsOn.`,
  );
}

async function* leftToController(args: Args, plan: Plan): AsyncIterable<Finding> {
  const { metadata, spec, mode } = args;
  if (plan.mode !== "controller") return;
  if (mode === undefined) yield* controllerRules(spec);
  if (PARTS.every((part) => !spec[part])) return;
  yield* refusing(() => requestFor(metadata.name, spec, plan.object));

  const carried = carriedBy(plan.object);
  const added = buildAllocation((part) => (carried[part] === undefined ? pinnedValues(spec)[part] : undefined));
  const clashWith = makeOverlapCheck(pinsOf(spec), added);
  for (const other of (await namespaces(plan)).values()) {
    const clash = other.name !== metadata.name && clashWith(other);
    if (!clash) continue;
    yield refusal(clash);
    return;
  }
  if (added.uidRange) {
    yield warning(
      `spec.uidRange is ${quote(spec.uidRange)}. OpenShift learns of a pinned block only at its next repair, and may hand it out until then. Restart its cluster-policy-controller after this deployment.`,
    );
  }
}

/** A block that is on a namespace stays there, but its new owner should know whom it is shared with. */
async function* keptValuesAreUnique({ metadata }: Args, plan: Plan): AsyncIterable<Finding> {
  const carried = carriedBy(plan.object);
  if (plan.previous || Object.keys(carried).length === 0) return;
  const clashWith = makeOverlapCheck(carried, carried);
  const other = [...(await namespaces(plan)).values()].find((one) => one.name !== metadata.name && clashWith(one));
  if (!other) return;
  yield warning(
    `The namespace keeps IDs or a label that namespace ${quote(other.name)} has too, so they are not isolated from each other. Run "compute-fleet repair" for the details.`,
  );
}

/** A workload that is denied runs on until its next restart, and fails then. */
async function* workloadsStayAdmitted(args: Args, plan: Plan): AsyncIterable<Finding> {
  const { kube, mode, object, previous } = plan;
  if (mode !== "direct" || !object) return;
  const { spec, metadata } = args;
  const allocation = { ...pinnedValues(spec), ...carriedBy(object), ...remembered(args, plan) } as Allocation;
  const after = restrictionsOf(manifest(args, { mode, memory: { allocation, policyRevision: POLICY_REVISION } }));
  const before = restrictionsOf(object);
  // What was switched off behind the program's back is put back, whatever has slipped in meanwhile.
  const isMending =
    previous?.unfinished === false && sameJson(after, restrictionsOf(manifest(previous.args, previous)));
  if (isMending || sameJson(before, after) || !(after.level ?? after.policy)) return;

  const workloads = await listKinds<Workload>(kube, WORKLOADS, { namespace: metadata.name });
  const denied = findNewlyDenied(workloads, before, after);
  if (denied.length === 0) return;
  const cause = after.policy ? 'spec.enforce is "deny"' : `spec.podSecurity is ${quote(after.level)}`;
  yield refusal(
    `${cause}, and the namespace has workloads whose pods would then be denied: ${listOf(denied, "and", 6)}. Set spec.enforce to "warn", and change it once they use the outputs podSecurityContext and containerSecurityContext.`,
  );
}

const LEVELS = ["privileged", "baseline", "restricted"];

function* levelIsAsNamed({ metadata, spec }: Args, { mode, object, previous }: Plan): Iterable<Finding> {
  const { podSecurity } = spec;
  const key = Object.keys(enforcementLabels(spec)).find((label) => label.startsWith(POD_SECURITY));
  if (!podSecurity || !key) return;
  const present = object?.metadata.labels?.[key];
  if (mode === "controller" && (metadata.labels?.[key] ?? present) !== podSecurity) {
    yield refusal(
      `spec.podSecurity is ${quote(podSecurity)}, which has no effect in controller mode. Remove it, and set the label ${key} in metadata.labels.`,
    );
  } else if (!previous && LEVELS.indexOf(present ?? "") > LEVELS.indexOf(podSecurity)) {
    yield warning(
      `spec.podSecurity is ${quote(podSecurity)}, which lowers the namespace's level from ${quote(present)}.`,
    );
  }
}

export const liveRules: LiveRule<Shape>[] = [
  enforceable,
  allocatable,
  leftToController,
  keptValuesAreUnique,
  levelIsAsNamed,
  workloadsStayAdmitted,
];
