import { z } from "zod";
import { isEmpty, isPlainObject, type Path, sameJson, valueAt } from "../../common/json";
import { fieldsOf, memberOf, type OnChange, traitsOf, unwrap } from "./fields";
import { secretPatterns } from "./secrets";
import { containsUnknown, UNKNOWN } from "../unknown";

export interface Change {
  /** Empty for work that no argument causes. */
  path: Path;
  onChange: OnChange;
  before?: unknown;
  after?: unknown;
  /** The new value is not known yet. */
  unknown?: boolean;
  secret?: boolean;
  /** For a refused change, a clause that follows "but", then the way out. For any other, a sentence for the preview. */
  reason?: string;
}

/** The fields that differ, each with what its change does. Keys that the schema does not know are ignored. */
export function findChanges(schema: z.core.$ZodType, before: unknown, after: unknown, path: Path = []): Change[] {
  return compare(schema, before, after, { path, onChange: "update", secret: false });
}

interface Inherited {
  path: Path;
  onChange: OnChange;
  secret: boolean;
}

function compare(schema: z.core.$ZodType, before: unknown, after: unknown, outer: Inherited): Change[] {
  if (sameJson(before, after)) return [];
  const traits = traitsOf(schema);
  const here = {
    path: outer.path,
    onChange: traits.onChange ?? outer.onChange,
    secret: outer.secret || traits.secret === true,
  };
  const unknown = containsUnknown(after);
  const whole = (): Change[] => [
    {
      ...here,
      secret: here.secret || secretPatterns(schema).length > 0,
      before,
      after,
      unknown,
    },
  ];

  const bothPresent = before !== undefined && after !== undefined;
  if (traits.same && bothPresent && !unknown && traits.same(before, after)) return [];

  const keys = keysToCompare(schema, before, after);
  if (!keys) {
    const isUnset = (value: unknown): boolean =>
      value === undefined ||
      (value === false && !traits.keepEmpty && !(unwrap(schema) instanceof z.ZodUnknown)) ||
      (unwrap(schema) instanceof z.ZodArray && !traits.keepEmpty && isEmpty(value));
    return isUnset(before) && isUnset(after) ? [] : whole();
  }
  const members = keys.flatMap((key) =>
    compare(
      memberOf(schema, key) ?? z.unknown(),
      valueAt(before, [key]),
      after === UNKNOWN ? after : valueAt(after, [key]),
      {
        ...here,
        path: [...here.path, key],
      },
    ),
  );
  return traits.keepEmpty && !bothPresent ? [...whole(), ...members] : members;
}

/** The members to compare one by one, or `undefined` to compare the values whole. */
function keysToCompare(schema: z.core.$ZodType, before: unknown, after: unknown): Path | undefined {
  const fields = fieldsOf(schema);
  if (fields) return Object.keys(fields);
  const container = unwrap(schema);
  if (container instanceof z.ZodRecord && after !== UNKNOWN) {
    return Object.keys({ ...(isPlainObject(before) && before), ...(isPlainObject(after) && after) });
  }
  const pairsUp = Array.isArray(before) && Array.isArray(after) && before.length === after.length;
  return container instanceof z.ZodArray && pairsUp && !traitsOf(schema).same ? [...before.keys()] : undefined;
}

export function isImmutable({ onChange }: Change): boolean {
  return onChange === "replace" || onChange === "refuse";
}
