// Kinds of text that several resources take. A message follows `<field> is <value>, ` and ends with the way out.
import { z } from "zod";
import { DAY_MS, durationInMs, formatMs, parseDuration } from "../../common/duration";

const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const DNS_LABEL = new RegExp(`^(?=.{1,63}$)${LABEL}$`);
const DNS_SUBDOMAIN = new RegExp(`^(?=.{1,253}$)${LABEL}(\\.${LABEL})*$`);
const QUALIFIED = /^(?=.{1,63}$)[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$/;
const ENDS = "beginning and ending with a letter or digit";
const QUALIFIED_RULE = `at most 63 letters, digits, "-", "_" and ".", ${ENDS}`;
const BAD_KEY = `which is not a valid key. After an optional lowercase "domain/", use ${QUALIFIED_RULE}.`;

function isQualifiedKey(key: string): boolean {
  const [name = "", prefix, ...rest] = key.split("/").reverse();
  return rest.length === 0 && QUALIFIED.test(name) && (prefix === undefined || DNS_SUBDOMAIN.test(prefix));
}

export const objectName = z.string().refine((name) => DNS_SUBDOMAIN.test(name), {
  error: `which is not a Kubernetes name. Use at most 253 lowercase letters, digits, "-" and ".", ${ENDS}.`,
});

export const namespaceName = z.string().refine((name) => DNS_LABEL.test(name), {
  error: `which is not a namespace name. Use at most 63 lowercase letters, digits and "-", ${ENDS}.`,
});

export const labelKey = z.string().refine(isQualifiedKey, { error: BAD_KEY });

export const labelValue = z.string().refine((value) => value === "" || QUALIFIED.test(value), {
  error: `which is not a valid label value. Use ${QUALIFIED_RULE}.`,
});

export const labels = z.record(labelKey, labelValue);

export const annotations = z.record(
  z.string().refine((key) => isQualifiedKey(key.toLowerCase()), { error: BAD_KEY }),
  z.string(),
);

function durationProblem(text: string): string | undefined {
  const nanoseconds = parseDuration(text);
  if (nanoseconds !== undefined) return nanoseconds < 0n ? 'which is negative. Use "0s" or more.' : undefined;
  const [, count, unit, rest = ""] = /^(\d+(?:\.\d+)?) ?(d|w)(?:ays?|eeks?)?(\d.*)?$/i.exec(text) ?? [];
  const restMs = durationInMs(rest || "0");
  if (unit && restMs !== undefined) {
    const ms = Number(count) * (/w/i.test(unit) ? 7 : 1) * DAY_MS + restMs;
    return `but durations have no days or weeks. Write "${formatMs(ms)}".`;
  }
  return 'which is not a duration. Write a number and a unit (ms, s, m or h), as in "90s" or "1h30m".';
}

/** A Go duration that is not negative. Give the field `same: sameDuration`. */
export const duration = z.string().refine((text) => durationProblem(text) === undefined, {
  error: (issue) => durationProblem(String(issue.input)),
});

export function sameDuration(before: string, after: string): boolean {
  return parseDuration(before) === parseDuration(after);
}
