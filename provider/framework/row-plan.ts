// What a preview found out about one resource, as data. The provider logs it, and `compute-fleet review` reads it back
// from the `diagnostics` of `pulumi preview --json`, whose own copy of the arguments has every secret masked.
import { isEmpty } from "../common/json";
import type { Effect } from "./effects";

export interface FieldChange {
  /** Such as `spec.pool[0].address`. */
  field: string;
  /** As a message shows it. Absent where the field is unset or secret. */
  before?: string;
  after?: string;
  /** In a list, the entries that come and go. */
  added?: string;
  removed?: string;
  secret?: boolean;
  /** The new value is not known yet. */
  unknown?: boolean;
  /** It forces a replacement, or if it is unknown, it may. */
  replaces?: boolean;
  /** `before` is the value in the cluster, as in an adoption or after an edit by hand. */
  live?: boolean;
}

export interface RowPlan {
  changes: FieldChange[];
  /** Also those of a plan that is refused. They have no `cause`. */
  effects: Effect[];
  /** Whole sentences, without the resource's name. The engine reports each as an error too. */
  refusals: string[];
  /** Whole sentences: what could not be asked, and why. */
  notChecked: string[];
  /** It takes over an object that exists, although the engine plans a create. */
  adopts?: boolean;
  /** The update changes only Pulumi's state and the object's owner, so edits by hand stay. */
  stateOnly?: boolean;
  /** The delete of a replacement is among the effects. It is not where the engine asked for no diff. */
  includesDelete?: boolean;
}

export function emptyRowPlan(): RowPlan {
  return { changes: [], effects: [], refusals: [], notChecked: [] };
}

const MARK = "compute-fleet-review/1 ";

/** One line. `<` is escaped because the engine takes `<{%…%}>` for a colour, and removes it. */
export function writeRowPlan(plan: RowPlan): string {
  const members = Object.entries(plan).filter(([, value]) => !isEmpty(value));
  return MARK + JSON.stringify(Object.fromEntries(members)).replaceAll("<", "\\u003c");
}

export function isEmptyRowPlan(plan: RowPlan): boolean {
  return Object.values(plan).every(isEmpty);
}

function isRowPlan(message: string): boolean {
  return message.trimStart().startsWith(MARK);
}

/**
 * The plans among a preview's diagnostics, by URN. A replacement logs two, which are joined. A resource with nothing
 * to say, such as a new one with no effects, logs none.
 */
export function readRowPlans(diagnostics: readonly { urn?: string; message?: string }[]): Map<string, RowPlan> {
  const plans = new Map<string, RowPlan>();
  for (const { urn, message = "" } of diagnostics) {
    if (!urn || !isRowPlan(message)) continue;
    const [earlier, later] = [plans.get(urn) ?? emptyRowPlan(), { ...emptyRowPlan(), ...parse(message) }];
    plans.set(urn, {
      ...earlier,
      ...later,
      changes: [...earlier.changes, ...later.changes],
      effects: [...earlier.effects, ...later.effects],
      refusals: [...new Set([...earlier.refusals, ...later.refusals])],
      notChecked: [...new Set([...earlier.notChecked, ...later.notChecked])],
    });
  }
  return plans;
}

/** The engine masks the stack's secrets wherever their text occurs, even in a number. */
function parse(message: string): Partial<RowPlan> {
  try {
    return JSON.parse(message.trimStart().slice(MARK.length)) as Partial<RowPlan>;
  } catch {
    return { notChecked: ["Its plan cannot be read, since Pulumi masked a part of it. See its row in the preview."] };
  }
}
