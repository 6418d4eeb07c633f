// This package's resources in a preview, each with what the provider has logged about it.
import type { Kube } from "../../provider/clients/kubernetes/connect";
import { isPlainObject, type JsonObject, mapTexts, sameJson } from "../../provider/common/json";
import { decodeInputs, decodeOutputs, findType } from "../../provider/dynamic/state";
import type { Reviewer } from "../../provider/framework/commands/review";
import type { Args, Desired, State } from "../../provider/framework/resource";
import { emptyRowPlan, readRowPlans, type RowPlan } from "../../provider/framework/row-plan";
import { SECRET_PLACEHOLDER } from "../../provider/framework/schema/secrets";
import { ifKnown, throwOnUnknown, UNKNOWN } from "../../provider/framework/unknown";
import { parseUrn, titleOf } from "../../provider/framework/urn";
import { resourceTypes } from "../../provider/resources";
import { reviewers as baremetalReviewers } from "../../provider/resources/baremetal-machine/cli";
import { reviewers as poolReviewers } from "../../provider/resources/machine-pool/cli";
import { reviewers as tenantReviewers } from "../../provider/resources/namespace-security/cli";
import { reviewers as tpuReviewers } from "../../provider/resources/tpu/cli";
import type { ClusterView, Timeline } from "./cluster-view";
import { isFleetUrn, NotAPreview, type Preview, type Step } from "./preview";
import type { Subject } from "./report";

export const REVIEWERS = [...poolReviewers, ...baremetalReviewers, ...tpuReviewers, ...tenantReviewers];

export interface Cluster {
  /** Set where the plan has several. */
  name?: string;
  rows: Row[];
  /** The cluster as it is now, unless it cannot be asked. */
  kube?: Kube;
  /** Why not. */
  obstacle?: string;
  timeline: Timeline;
  /** The credentials were refused what only a deployment lists. */
  isPreviewer?: boolean;
}

/** One resource. A value that Pulumi has masked as a secret is unknown here. */
export interface Row {
  urn: string;
  op: Step["op"];
  step: Step;
  reviewer: Reviewer;
  /** The state before the change. A new resource has none. */
  prior?: State;
  /** What the program declares. A deleted resource has none. */
  desired?: Desired;
  /** What the provider logged, and then also what the plan of its delete holds. */
  plan: RowPlan;
  warnings: string[];
  /** Absent if it is rendered to a file. */
  cluster?: Cluster;
  /** Its cluster's context or server, where the plan has several clusters. */
  clusterName?: string;
  /** The cluster as its delete will find it. */
  view?: ClusterView;
  /** The engine drops it from the state, and calls no delete. */
  isOnlyDropped?: boolean;
  /** Its delete takes its object out of the cluster. */
  deletesObject?: boolean;
}

export function subjectOf({ urn, clusterName }: Pick<Row, "urn" | "clusterName">): Subject {
  return { urn, resource: titleOf(urn), cluster: clusterName };
}

/** As it will be, or if it is deleted, as it was. */
export const resourceOf = ({ desired, prior }: Row): Desired => (desired ?? prior) as Desired;

export const isRefused = ({ plan }: Row): boolean => plan.refusals.length > 0;

/** What `read` makes of a resource's arguments, unless it needs a value that is unknown or secret. */
export function readArgs<T>({ args }: Desired, read: (args: Args) => T): T | undefined {
  return ifKnown(() => read(throwOnUnknown(args)));
}

/** Whether a replacement releases the old object, or only ever borrowed it. */
export function keepsOldObject({ prior, desired, reviewer }: Row): boolean {
  return (
    desired?.args.onDelete === "release" || Boolean(prior && readArgs(prior, (args) => reviewer.borrowsObject?.(args)))
  );
}

/** A diagnostic's text, without the severity and the resource's name in front. */
export function stripPrefix(message: string, urn = ""): string {
  const text = message.trim().replace(/^(error|warning|info): /, "");
  const title = `${titleOf(urn)}: `;
  return text.includes(title) ? text.slice(text.indexOf(title)).replaceAll(title, "") : text;
}

function markSecretsUnknown<T>(value: T): T {
  return mapTexts(value, (text) => (text === SECRET_PLACEHOLDER ? UNKNOWN : text));
}

function readState({ urn, oldState }: Step, stackId: string | undefined): State | undefined {
  if (!oldState) return undefined;
  const { __provider, secrets, ...outputs }: JsonObject = markSecretsUnknown(oldState.outputs ?? {});
  const { record, status } = outputs;
  if (!isPlainObject(record)) throw new NotAPreview(`The input lacks the state of ${titleOf(urn)}.`);
  const isStatusMasked = isPlainObject(status) && status.encrypted === true;
  const owner = outputs.owner === UNKNOWN ? urn : outputs.owner;
  const state = decodeOutputs(
    { ...outputs, owner, status: isStatusMasked ? undefined : status },
    findType(urn, resourceTypes),
  );
  // A record that repeats a secret is masked as a whole.
  return record.encrypted
    ? { ...state, stackId, selfHosted: readArgs(state, (args) => state.type.isSelfHosted?.(args)) }
    : state;
}

function readDesired({ urn, op, newState }: Step): Desired | undefined {
  if (op === "delete") return undefined;
  const { __provider, ...inputs }: JsonObject = markSecretsUnknown(newState?.inputs ?? {});
  if (!inputs.metadata) throw new NotAPreview(`The input lacks the arguments of ${titleOf(urn)}.`);
  return decodeInputs({ ...inputs, owner: urn }, findType(urn, resourceTypes));
}

/** The id that the stack writes on its objects, if the preview shows it. */
export function findStackId({ steps }: Preview): string | undefined {
  return steps.find(({ urn }) => urn.endsWith("::pulumi:providers:pulumi::compute-fleet-stack"))?.oldState?.id;
}

const NO_PLAN =
  "The preview holds no plan of this change, so its effects are not known. Run the preview with the same release of " +
  "pulumi-compute-fleet as this command.";

export function readRows(preview: Preview): Row[] {
  const plans = readRowPlans(preview.diagnostics);
  const stackId = findStackId(preview);
  const rows = new Map<string | undefined, Row>();
  for (const step of preview.steps.filter(({ urn }) => isFleetUrn(urn))) {
    const { urn, op } = step;
    const { className } = parseUrn(urn);
    const [prior, desired] = [op === "create" ? undefined : readState(step, stackId), readDesired(step)];
    if (!prior && op !== "create") throw new NotAPreview(`The input lacks the state of ${titleOf(urn)}.`);
    const lacksPlan = op === "update" && !sameJson(prior?.args.spec, desired?.args.spec);
    const plan = plans.get(urn) ?? { ...emptyRowPlan(), notChecked: lacksPlan ? [NO_PLAN] : [] };
    const reviewer = REVIEWERS.find((candidate) => candidate.className === className) ?? { className };
    rows.set(urn, { urn, op, step, reviewer, prior, desired, plan, warnings: [] });
  }
  for (const { urn, message, severity } of preview.diagnostics) {
    const row = severity === "warning" ? rows.get(urn) : undefined;
    const text = row && stripPrefix(message, urn);
    if (text && !row.plan.notChecked.includes(text) && !text.startsWith("Not checked")) row.warnings.push(text);
  }
  return [...rows.values()];
}
