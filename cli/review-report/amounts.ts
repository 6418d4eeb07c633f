export function sumOf<T>(items: readonly T[], amountOf: (item: T) => number): number {
  return roundAmount(items.reduce((sum, item) => sum + amountOf(item), 0));
}

/** Fractions of a GPU add up with rounding errors. */
export function roundAmount(amount: number): number {
  return Number(amount.toFixed(3));
}
