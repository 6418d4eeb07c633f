import { table } from "../../provider/common/table";
import { printable } from "../../provider/common/text";
import {
  type ForestNode,
  listDepthFirst,
  formatAmount,
  buildForest,
  type ResourceName,
  UNLIMITED,
} from "../../provider/resources/queue/cli";
import { bar, type Paint } from "../terminal";
import type { QueueFigures, QueueReport, QueueRow } from "./report";

const TITLES: Record<ResourceName, string> = { gpu: "GPUs", cpu: "CPU", memory: "Memory" };
const ASSUMPTIONS: Record<QueueReport["assume"], string> = {
  busy: "Shares are for when every queue asks for all that it can get.",
  current: "Shares are for the demand shown. Add --assume busy to see them when every queue is busy.",
};
/** Deeper queues are drawn at this depth, or a long chain would fill the screen with indentation. */
const MAX_INDENT = 12;

/** Labels each queue with the tree lines to its parent. Orphans and cycles, which the scheduler drops, come last. */
function layOutTree(rows: readonly QueueRow[]): { row: QueueRow; label: string; dropped: boolean }[] {
  const forest = buildForest(rows, (row) => [row.name, (row.after ?? row).parentQueue ?? undefined]);
  const dropped = listDepthFirst([...forest.orphans, ...forest.cycles.flatMap((cycle) => cycle.slice(0, 1))]);
  const rails = new Map<ForestNode<QueueRow>, string>();
  return [...forest.rooted, ...dropped].map((node, index) => {
    const { parent, depth, name, queue } = node;
    const above = (parent && rails.get(parent)) ?? "";
    const isLast = parent?.children.at(-1) === node;
    const rail = depth === 0 || depth >= MAX_INDENT ? "" : isLast ? "   " : "│  ";
    rails.set(node, above + rail);
    const joint = depth === 0 ? "" : depth > MAX_INDENT ? `└${depth}─ ` : isLast ? "└─ " : "├─ ";
    return { row: queue, label: above + joint + printable(name), dropped: index >= forest.rooted.length };
  });
}

/** One table. Its bars are scaled to the capacity, or without one to the largest quota or allocation. */
function drawResource(report: QueueReport, resource: ResourceName, paint: Paint): string[] {
  const capacity = report.capacity[resource];
  const format = (amount: number): string => formatAmount(resource, amount);
  const largest = report.queues.reduce(
    (most, row) => Math.max(most, (row.after ?? row).resources[resource].quota, row.allocated[resource]),
    0,
  );
  const whole = capacity || largest || 1;
  const showsDemand = report.assume === "current" || report.queues.some(({ after }) => after);

  const lines = layOutTree(report.queues).map(({ row, label, dropped }) => {
    const now = row.after ?? row;
    const change = (read: (figures: QueueFigures) => number | undefined, show = format): string => {
      const [before, after] = [read(row), read(now)].map((amount) => (amount === undefined ? "" : show(amount)));
      return before === after ? (after ?? "") : paint("bold", `${before} → ${after}`);
    };
    const { quota } = now.resources[resource];
    const held = row.allocated[resource];
    const share = now.share[resource] ?? 0;
    const gain = Number((share - (row.share[resource] ?? 0)).toFixed(3));
    const formatDemand = (amount: number): string =>
      amount === UNLIMITED ? "all" : amount === 0 ? "-" : format(amount);
    return [
      dropped ? paint("red", `${label} (never scheduled)`) : label,
      change(({ resources }) => resources[resource].quota),
      paint("cyan", bar(quota === UNLIMITED ? whole : quota, whole)),
      change(
        ({ resources }) => resources[resource].limit,
        (limit) => (limit === UNLIMITED ? "none" : format(limit)),
      ),
      format(held),
      paint(quota !== UNLIMITED && held > quota ? "yellow" : "dim", bar(held, whole)),
      ...(capacity === undefined
        ? []
        : [
            ...(showsDemand ? [change(({ demand }) => demand[resource], formatDemand)] : []),
            change((figures) => figures.share[resource]),
            paint("green", bar(share, whole)) +
              (gain > 0 ? paint("green", `  +${format(gain)}`) : gain < 0 ? paint("red", `  -${format(-gain)}`) : ""),
          ]),
    ];
  });

  const shareColumns = capacity === undefined ? [] : [...(showsDemand ? ["DEMAND"] : []), "SHARE", ""];
  const header = ["QUEUE", "QUOTA", "", "LIMIT", "ALLOCATED", "", ...shareColumns];
  const numeric = header.flatMap((title, column) => (column > 0 && title ? [column] : []));
  const total =
    capacity === undefined
      ? `no capacity is known. Add --capacity ${resource}=… to see shares.`
      : `${format(capacity)} to divide`;
  return [
    `${paint("bold", TITLES[resource])}: ${total}`,
    ...table([header.map((title) => paint("dim", title)), ...lines], numeric),
  ];
}

export function drawReport(report: QueueReport, resources: readonly ResourceName[], paint: Paint): string {
  const hasShares = resources.some((resource) => report.capacity[resource] !== undefined);
  const notes = [
    ...(hasShares ? [ASSUMPTIONS[report.assume]] : []),
    ...(report.queues.some(({ after }) => after) ? ["Changes are shown as before → after. Nothing was written."] : []),
    ...report.notes,
  ];
  const findings = report.findings.map(({ severity, queue, message, file, line }) => {
    const place = file === undefined ? "" : `${file}:${line}: `;
    const text = printable(`${place}${queue === undefined ? "" : `Queue "${queue}": `}${message}`);
    return `${paint(severity === "error" ? "red" : "yellow", `${severity}:`)} ${text}`;
  });
  const tables = report.queues.length === 0 ? [] : resources.map((resource) => drawResource(report, resource, paint));
  return [...tables, notes.map(printable), findings]
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n");
}
