import { isPlainObject } from "../common/json";

/** What the engine sends, at any depth and for any type, in place of a value that a preview cannot know. */
export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

class UnknownValue extends Error {}

export function isUnknownValue(error: unknown): boolean {
  return error instanceof UnknownValue;
}

export function containsUnknown(value: unknown): boolean {
  if (typeof value === "object" && value !== null) return Object.values(value).some(containsUnknown);
  return value === UNKNOWN;
}

function throwUnknownValue(): never {
  throw new UnknownValue();
}

/** A copy in which reading an unknown value throws, so that a check cannot mistake it for a real one. */
export function throwOnUnknown<T>(value: T): T {
  if ((!Array.isArray(value) && !isPlainObject(value)) || !containsUnknown(value)) return value;
  const copy = Array.isArray(value) ? [] : {};
  for (const [key, member] of Object.entries(value)) {
    const access = member === UNKNOWN ? { get: throwUnknownValue } : { value: throwOnUnknown<unknown>(member) };
    Object.defineProperty(copy, key, { enumerable: true, ...access });
  }
  return copy as T;
}

/** What `read` returns, or `undefined` if it touches an unknown value. */
export function ifKnown<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!isUnknownValue(error)) throw error;
    return undefined;
  }
}
