// SELinux multi-category labels, numbered as OpenShift numbers them: by the colexicographic rank of their categories.

export interface McsRange {
  prefix: string;
  categoriesPerLabel: number;
  categories: number;
}

interface Label {
  /** Up to and including the last colon. */
  prefix: string;
  /** Highest first. */
  categories: number[];
}

/** SELinux has c0 to c1023. */
export const ALL_CATEGORIES = 1024;

function binomial(n: number, k: number): number {
  let result = 1;
  for (let chosen = 0; chosen < k; chosen++) result = (result * Math.max(0, n - chosen)) / (chosen + 1);
  return result;
}

/** `prefix/categoriesPerLabel[,categories]`. */
export function parseMcsRange(text: string): McsRange | undefined {
  const [, prefix, perLabel, available] = /^([^/]*)\/([1-5])(?:,(\d+))?$/.exec(text) ?? [];
  const categories = Number(available ?? ALL_CATEGORIES);
  if (prefix === undefined || categories < Number(perLabel) || categories > ALL_CATEGORIES) return undefined;
  return { prefix, categoriesPerLabel: Number(perLabel), categories };
}

export function formatMcsRange({ prefix, categoriesPerLabel, categories }: McsRange): string {
  return `${prefix}/${categoriesPerLabel}${categories === ALL_CATEGORIES ? "" : `,${categories}`}`;
}

/** The range with the prefix that its labels really get: `s0/2` hands out the labels of `s0:/2`. */
export function asIssued(range: McsRange): McsRange {
  return /(^|[:,])$/.test(range.prefix) ? range : { ...range, prefix: `${range.prefix}:` };
}

export function labelCount({ categories, categoriesPerLabel }: McsRange): number {
  return binomial(categories, categoriesPerLabel);
}

export function parseLabel(text: string): Label | undefined {
  const prefix = text.slice(0, text.lastIndexOf(":") + 1);
  const list = text.slice(prefix.length);
  if (!/^c\d+(,c\d+)*$/.test(list)) return undefined;
  const categories = list.split(",").map((category) => Number(category.slice(1)));
  const isSound = new Set(categories).size === categories.length && categories.every((category) => category < 2 ** 16);
  return isSound ? { prefix, categories: categories.sort((a, b) => b - a) } : undefined;
}

export function formatLabel({ prefix, categories }: Label): string {
  return prefix + categories.map((category) => `c${category}`).join(",");
}

/** One spelling for all orders of the categories. Text that is no label stays as it is. */
export function canonicalLabel(text: string): string {
  const label = parseLabel(text);
  return label ? formatLabel(label) : text;
}

export function offsetOf({ categories }: Label): number {
  return categories.reduce((sum, category, position) => sum + binomial(category, categories.length - position), 0);
}

export function containsLabel(range: McsRange, { prefix, categories }: Label): boolean {
  const inRange = categories.every((category) => category < range.categories);
  return prefix === range.prefix && categories.length === range.categoriesPerLabel && inRange;
}

/** The label with this rank, or `undefined` past the end of the range. */
export function labelAt(range: McsRange, offset: number): string | undefined {
  if (offset >= labelCount(range)) return undefined;
  const categories: number[] = [];
  let category = range.categories;
  for (let left = range.categoriesPerLabel, rest = offset; left > 0; left--) {
    while (binomial(category, left) > rest) category--;
    categories.push(category);
    rest -= binomial(category, left);
  }
  return formatLabel({ prefix: asIssued(range).prefix, categories });
}
