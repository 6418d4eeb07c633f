// Reads what `pulumi preview --json` prints, from CLI 3.125 on.
import { z } from "zod";
import { FleetError } from "../../provider/common/errors";
import { isPlainObject } from "../../provider/common/json";
import { quote } from "../../provider/common/text";
import { parseUrn, titleOf } from "../../provider/framework/urn";
import type { Change } from "./report";

/** The input is something other than the plan of a preview. */
export class NotAPreview extends FleetError {
  constructor(why: string) {
    super(
      `${why} Give it the standard output of a preview:\n` +
        "  pulumi preview --json --show-sames | npx compute-fleet review\n" +
        "  pulumi destroy --preview-only --json | npx compute-fleet review",
    );
  }
}

const properties = z.custom<Record<string, unknown>>(isPlainObject).optional();

const stateSchema = z.object({
  id: z.string().optional(),
  custom: z.boolean().optional(),
  inputs: properties,
  outputs: properties,
  parent: z.string().optional(),
  /** The provider's URN, `::` and its id. */
  provider: z.string().optional(),
  dependencies: z.array(z.string()).nullish(),
  retainOnDelete: z.boolean().optional(),
  deletedWith: z.string().optional(),
});

const stepSchema = z.object({
  op: z.string(),
  urn: z.string().startsWith("urn:pulumi:"),
  oldState: stateSchema.optional(),
  newState: stateSchema.optional(),
});

const digestSchema = z.object({
  steps: z.array(stepSchema).default([]),
  diagnostics: z
    .array(z.object({ urn: z.string().optional(), message: z.string().default(""), severity: z.string().optional() }))
    .default([]),
  duration: z.number().optional(),
  changeSummary: z.record(z.string(), z.number()).default({}),
});

export type Step = z.output<typeof stepSchema> & { op: Change["op"] | "same" };

export interface Preview {
  /** One for each resource. */
  steps: Step[];
  diagnostics: z.output<typeof digestSchema>["diagnostics"];
  failed: boolean;
  /** There are unchanged resources that `steps` leaves out. */
  lacksSames: boolean;
}

const OPERATIONS = new Map<string, Step["op"]>([
  ["same", "same"],
  ["create", "create"],
  ["import", "create"],
  ["update", "update"],
  ["replace", "replace"],
  ["create-replacement", "replace"],
  ["import-replacement", "replace"],
  ["delete", "delete"],
]);

/** These only read, change only the state, or are the other half of a `replace`. */
const HARMLESS =
  /^(read|read-replacement|refresh|diff|discard|discard-replaced|delete-replaced|remove-pending-replace)$/;

export const isFleetUrn = (urn: string): boolean =>
  /(^|\$)pulumi-nodejs:dynamic\/compute-fleet:\w+$/.test(parseUrn(urn).type);

export const isStack = (urn: string): boolean => urn.includes("::pulumi:pulumi:Stack::");

function parseJson(text: string): unknown {
  if (text.trim() === "") throw new NotAPreview("The input is empty. If Pulumi failed, it has said why.");
  try {
    return JSON.parse(text);
  } catch {
    if (/^\s*\{\s*"sequence"/.test(text)) throw new NotAPreview("The input is the stream of events of a deployment.");
    throw new NotAPreview("The input is not JSON, or is cut short, or has other output mixed in.");
  }
}

export function parsePreview(text: string): Preview {
  const json = parseJson(text);
  // Pulumi leaves out what is empty. The destroy of an empty stack has only a duration.
  const isDigest = isPlainObject(json) && (json.steps ?? json.diagnostics ?? (json.result ? undefined : json.duration));
  const { data, error } = digestSchema.safeParse(json);
  if (!isDigest) throw new NotAPreview("The input is JSON, but has no steps.");
  if (!data) throw new NotAPreview(`The input's ${error.issues[0]?.path.join(".")} is not as Pulumi writes it.`);
  if (data.steps.findLast(({ urn }) => isStack(urn))?.op === "refresh" && data.changeSummary.create === undefined) {
    const refreshes = data.diagnostics.every(({ severity }) => severity !== "error");
    if (refreshes) throw new NotAPreview("The input is the preview of a refresh.");
  }

  // Under --refresh, a current CLI lists what the refresh found as an update or a delete. The real step comes later.
  const steps = new Map<string, Step>();
  for (const step of data.steps) {
    const op = OPERATIONS.get(step.op);
    if (op) steps.set(step.urn, { ...step, op });
    else if (isFleetUrn(step.urn) && !HARMLESS.test(step.op)) {
      throw new NotAPreview(
        `The input has the operation ${quote(step.op)} for ${titleOf(step.urn)}, which is unknown.`,
      );
    }
  }
  const sames = [...steps.values()].filter(({ op }) => op === "same").length;
  return {
    steps: [...steps.values()],
    diagnostics: data.diagnostics,
    failed: data.duration === undefined || data.diagnostics.some(({ severity }) => severity === "error"),
    lacksSames: sames < (data.changeSummary.same ?? 0),
  };
}
