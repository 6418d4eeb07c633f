import { table } from "../../provider/common/table";
import { printable } from "../../provider/common/text";
import type { Paint, Style } from "../terminal";
import type { Item, Outline, Section, SectionKey } from "./outline";

const COLOURS: Partial<Record<SectionKey, Style>> = {
  refusals: "red",
  losses: "red",
  evictions: "yellow",
  overcommit: "yellow",
  notChecked: "yellow",
};

function drawSection({ key, title, items, table: grid, note }: Section, paint: Paint): string {
  const drawItem = ({ label, text, details = [] }: Item): string[] => [
    `${label ? `${paint("bold", printable(label))}: ` : ""}${printable(text)}`,
    ...details.map((detail) => `  ${printable(detail)}`),
  ];
  const cells = grid && [
    grid.header.map((name) => paint("dim", name.toUpperCase())),
    ...grid.rows.map((row) => row.map(printable)),
  ];
  const lines = [
    ...(cells ? table(cells, grid.numeric) : []),
    ...(note ? [paint("dim", note)] : []),
    ...items.flatMap(drawItem),
  ];
  return [paint("bold", paint(COLOURS[key] ?? "cyan", title)), ...lines.map((line) => `  ${line}`)].join("\n");
}

export function drawText({ headline, sections }: Outline, paint: Paint): string {
  return [paint("bold", headline), ...sections.map((section) => drawSection(section, paint))].join("\n\n");
}
