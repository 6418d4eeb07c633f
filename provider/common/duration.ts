export const DAY_MS = 24 * 60 * 60_000;

const NANOSECONDS: Record<string, bigint> = {
  ns: 1n,
  us: 1_000n,
  "\u00b5s": 1_000n,
  "\u03bcs": 1_000n,
  ms: 1_000_000n,
  s: 1_000_000_000n,
  m: 60_000_000_000n,
  h: 3_600_000_000_000n,
};
const INT64_LIMIT = 2n ** 63n;
const TERM = /(\d*)(?:\.(\d*))?([^\d.]+)/y;

/** Nanoseconds in a Go duration such as `1h30m`, or `undefined` where Go would refuse the text. */
export function parseDuration(text: string): bigint | undefined {
  const negative = text.startsWith("-");
  const terms = text.replace(/^[-+]/, "");
  if (terms === "") return undefined;
  if (terms === "0") return 0n;

  let total = 0n;
  for (TERM.lastIndex = 0; TERM.lastIndex < terms.length;) {
    const [, whole = "", fraction = "", name = ""] = TERM.exec(terms) ?? [];
    const unit = Object.hasOwn(NANOSECONDS, name) ? NANOSECONDS[name] : undefined;
    if (unit === undefined || whole + fraction === "") return undefined;
    total += BigInt(whole) * unit + fractionOf(unit, fraction);
  }
  if (total > (negative ? INT64_LIMIT : INT64_LIMIT - 1n)) return undefined;
  return negative ? -total : total;
}

/** Go keeps as many digits as fit 63 bits, scales them in floating point and truncates. */
function fractionOf(unit: bigint, digits: string): bigint {
  let kept = 0n;
  let scale = 1;
  for (const digit of digits) {
    const next = kept * 10n + BigInt(digit);
    if (next > INT64_LIMIT) break;
    kept = next;
    scale *= 10;
  }
  return BigInt(Math.trunc(Number(kept) * (Number(unit) / scale)));
}

/** Milliseconds in a Go duration, or `undefined` if the text is not one. */
export function durationInMs(text: string): number | undefined {
  const nanoseconds = parseDuration(text);
  return nanoseconds === undefined ? undefined : Number(nanoseconds) / 1e6;
}

/** A length of time as people say it: `250ms`, `45s`, `1h30m`. */
export function formatMs(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  const seconds = Math.round(ms / 1000);
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts)
    .map(([unit, count]) => (count > 0 ? `${count}${unit}` : ""))
    .join("");
}
