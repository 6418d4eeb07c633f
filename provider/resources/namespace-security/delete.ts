import { hasStatus } from "../../clients/kubernetes/errors";
import type { LiveObject } from "../../clients/kubernetes/objects";
import { TimedOut } from "../../common/wait";
import { type Diagnostic, error, runChecks } from "../../framework/diagnostics";
import type { Effect } from "../../framework/effects";
import type { DeleteRequest, Plan, ReadContext } from "../../framework/hooks";
import { ifKnown } from "../../framework/unknown";
import { writeAccess } from "./access/apply";
import { type AccessStep, planAccessRemoval } from "./access/plan";
import { listLostContents, observeContents } from "./contents";
import { explainIrreplaceable } from "./diff";
import { parseSettings, type AllocatorSettings } from "./ids/settings";
import type { Labels } from "./labels";
import type { Retirement } from "./ledger/allocation-table";
import type { NamespaceSecurityTypes } from "./schema";
import { retireBlock } from "./steps/allocate";
import type { StepContext } from "./steps/context";
import { restoreLabels } from "./steps/labels";
import { syncPolicyFiles } from "./steps/policies";

type Request = DeleteRequest<NamespaceSecurityTypes>;

interface ObservedContents {
  contents: LiveObject[];
  notChecked?: string[];
}

export type DeleteStep = { effects?: Effect[] } & (
  | { action: "deleteNamespace" }
  | { action: "disownNamespace" }
  | AccessStep
  | { action: "restoreLabels"; labels: Labels }
  | { action: "retireBlock"; retirement: Retirement; settings: AllocatorSettings }
  | { action: "syncPolicyFiles"; directory: string }
);

export async function observeDelete(context: ReadContext<Request>): Promise<ObservedContents> {
  const { args, store, object } = context.request;
  if (store !== "cluster" || !object || object.metadata.deletionTimestamp || !args.spec.createNamespace) {
    return { contents: [] };
  }
  const isPreview = context.stage === "preview";
  try {
    const contents = await observeContents(context.kube, args.metadata.name, { skipSecrets: isPreview });
    const unlisted = "A preview lists no Secrets and no ConfigMaps, and those count as use.";
    return { contents, notChecked: isPreview ? [unlisted] : [] };
  } catch (cause) {
    // A list times out while its CRD exists and does not serve the version that is asked for.
    if (!hasStatus(cause, 403) && !(cause instanceof TimedOut)) throw cause;
    return { contents: [], notChecked: [cause.message] };
  }
}

export function planDelete(request: Request, observed: ObservedContents | undefined): Plan<DeleteStep> {
  return {
    steps: planSteps(request, observed),
    diagnostics: runChecks([checkBorrowedSurvives, checkReplacementIsForced], request),
    notChecked: observed?.notChecked,
  };
}

function planSteps(request: Request, observed: ObservedContents | undefined): DeleteStep[] {
  const { args, mode, store, object, privateState, successor } = request;
  const directory = args.cluster?.renderYamlToDirectory;
  const access = planAccessRemoval(request);
  if (directory) return [...access, { action: "deleteNamespace" }, { action: "syncPolicyFiles", directory }];
  if (store === "none") return [];
  if (!object) return planRetirement(request);

  if (args.spec.createNamespace) {
    const deleteVolumes = ifKnown(() => (successor ?? args).deleteVolumes);
    const effects = listLostContents(observed?.contents ?? [], { deleteVolumes });
    return [{ action: "deleteNamespace", effects }, ...access, ...planRetirement(request)];
  }
  const labels = mode === "direct" ? privateState.overwrittenLabels : undefined;
  const restore: DeleteStep[] = labels ? [{ action: "restoreLabels", labels }] : [];
  return [...access, ...restore, { action: "disownNamespace" }, ...restore];
}

function planRetirement(request: Request): DeleteStep[] {
  const { args, mode, object, status, privateState, stackId, runningStackId, successor } = request;
  const { name } = args.metadata;
  if (mode !== "direct" || !privateState.allocation) return [];
  const retirement = {
    name,
    values: privateState.allocation,
    stack: stackId,
    // A create that failed late has no status, and its namespace has had the block all the same.
    neverMade: !object && !status?.uidRange,
    successor: ifKnown(() => successor?.metadata.name) === name ? { stack: runningStackId } : undefined,
  };
  return [{ action: "retireBlock", retirement, settings: parseSettings(args.spec.allocator) }];
}

function* checkBorrowedSurvives({ args, successor }: Request): Iterable<Diagnostic> {
  if (successor?.metadata.name !== args.metadata.name) return;
  if (!args.spec.createNamespace || successor.spec.createNamespace) return;
  yield error(
    ["spec", "createNamespace"],
    "spec.createNamespace is now false, so this replacement would delete the namespace and not make it again. Run `pulumi up` without replacing it.",
  );
}

/** `diff` refuses a new name, but the framework alone plans the replacement of a file by an object in a cluster. */
function* checkReplacementIsForced(request: Request): Iterable<Diagnostic> {
  const reason = request.successor && !request.forced && explainIrreplaceable(request, request.successor);
  if (reason) yield error(["cluster", "renderYamlToDirectory"], `This change needs a replacement, but ${reason}`);
}

export async function applyDelete(steps: DeleteStep[], context: StepContext): Promise<void> {
  for (const step of steps) await runStep(step, context);
}

function runStep(step: DeleteStep, context: StepContext): Promise<void> {
  switch (step.action) {
    case "deleteNamespace":
      return context.object.delete();
    case "disownNamespace":
      return context.object.disown({ removeFields: true });
    case "restoreLabels":
      return restoreLabels(context, step.labels);
    case "writeAccess":
      return writeAccess(context, step);
    case "retireBlock":
      return retireBlock(context, step.retirement, step.settings);
    case "syncPolicyFiles":
      return syncPolicyFiles(context, step.directory);
  }
}
