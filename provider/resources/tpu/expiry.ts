import { parseDuration } from "../../common/duration";
import { quote } from "../../common/text";
import { type Diagnostic, error } from "../../framework/diagnostics";

/** Refuses a `queued.validUntil` that is a time before `now`. */
export function checkNotExpired(validUntil: string | undefined, now: number): Diagnostic[] {
  if (!validUntil || parseDuration(validUntil) !== undefined || Date.parse(validUntil) > now) return [];
  const message = `queued.validUntil is ${quote(validUntil)}, which has passed. Give a later time, or a duration.`;
  return [error(["queued", "validUntil"], message)];
}
