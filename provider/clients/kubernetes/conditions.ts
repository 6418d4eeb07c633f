export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

/** A time as the API writes it, in whole seconds. */
export function timestamp(time: Date = new Date()): string {
  return time.toISOString().replace(/\.\d+Z$/, "Z");
}

export function findCondition<C extends Condition>(conditions: readonly C[] | undefined, type: string): C | undefined {
  return conditions?.find((condition) => condition.type === type);
}

/** Dates each condition, keeping the earlier time of one whose status has not changed. */
export function withTransitionTimes<C extends Condition>(
  conditions: readonly C[],
  earlier: readonly Condition[] | undefined,
  now: Date = new Date(),
): (C & { lastTransitionTime: string })[] {
  return conditions.map((condition) => {
    const before = findCondition(earlier, condition.type);
    const since = before?.status === condition.status ? before.lastTransitionTime : undefined;
    return { ...condition, lastTransitionTime: since ?? timestamp(now) };
  });
}
