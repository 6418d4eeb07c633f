import { stripVTControlCharacters } from "node:util";

function widthOf(cell: string): number {
  return [...stripVTControlCharacters(cell)].length;
}

/** Lines with the cells in columns. `rightAligned` holds the indexes of those with numbers. */
export function table(rows: readonly (readonly string[])[], rightAligned: readonly number[] = []): string[] {
  const widths: number[] = [];
  for (const row of rows)
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, widthOf(cell))));
  const pad = (cell: string, column: number): string => {
    const gap = " ".repeat((widths[column] ?? 0) - widthOf(cell));
    return rightAligned.includes(column) ? gap + cell : cell + gap;
  };
  return rows.map((row) => row.map(pad).join("  ").trimEnd());
}
