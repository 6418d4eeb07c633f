/** Amounts by resource name, as in a pod's requests: `{ cpu: "200m", "nvidia.com/gpu": 1 }`. */
export type ResourceList = Record<string, string | number>;

interface Quantity {
  /** Exact, in the billionths to which Kubernetes rounds. */
  nanos: bigint;
  binary: boolean;
}

const NANO = 1_000_000_000n;
const DECIMAL = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const QUANTITY = /^([+-]?)(\d{0,40})(?:\.(\d{0,40}))?(?:([KMGTPE]i)|[eE]([+-]?\d{1,2})|([numkMGTPE]?))$/;

function parseExact(value: string | number): Quantity | undefined {
  const [, sign, whole = "", fraction = "", binary, exponent, decimal = ""] = QUANTITY.exec(String(value)) ?? [];
  if (whole + fraction === "") return undefined;
  const scaled = BigInt(whole + fraction) * 1024n ** BigInt(BINARY.indexOf(binary ?? ""));
  const power = 3 * DECIMAL.indexOf(decimal) + Number(exponent ?? 0) - fraction.length;
  const scale = 10n ** BigInt(Math.abs(power));
  const nanos = power >= 0 ? scaled * scale : (scaled + scale - 1n) / scale;
  return { nanos: sign === "-" ? -nanos : nanos, binary: binary !== undefined };
}

function formatQuantity({ nanos, binary }: Quantity): string {
  if (nanos === 0n) return "0";
  const inBinary = binary && nanos % (1024n * NANO) === 0n;
  const [base, suffixes] = inBinary ? [1024n, BINARY] : [1000n, DECIMAL];
  let count = inBinary ? nanos / NANO : nanos;
  let step = 0;
  for (; count % base === 0n && step < suffixes.length - 1; step++) count /= base;
  return `${count}${suffixes[step]}`;
}

/** A Kubernetes quantity as a number of units of 10^`power`, or `undefined` if it is not one. */
export function parseQuantity(value: string | number, power: number = 0): number | undefined {
  const quantity = parseExact(value);
  return quantity && Number(`${quantity.nanos}e${-9 - power}`);
}

/** The exact sum under each name. What is not a quantity counts as nothing. */
export function sumResourceLists(lists: Iterable<ResourceList | undefined>): Record<string, string> {
  const sums = new Map<string, Quantity>();
  for (const list of lists) {
    if (!list) continue;
    for (const [name, value] of Object.entries(list)) {
      const [sum, term] = [sums.get(name), parseExact(value)];
      if (term) sums.set(name, { nanos: (sum?.nanos ?? 0n) + term.nanos, binary: term.binary || sum?.binary === true });
    }
  }
  return Object.fromEntries([...sums].map(([name, sum]) => [name, formatQuantity(sum)]));
}
