import type { Command } from "commander";
import type { Connection } from "../provider/clients/kubernetes/connection";
import { table } from "../provider/common/table";
import { printable } from "../provider/common/text";
import type { StatusRow } from "../provider/framework/commands/status";
import { withClusterOptions, withExamples } from "./options";
import type { FleetStatus } from "./fleet-status";
import { type Paint, painterFor } from "./terminal";

interface Options extends Connection {
  json?: boolean;
  stack?: string;
  all?: boolean;
}

const SECTIONS = {
  pools: "Machine pools",
  baremetal: "Bare metal",
  tpus: "TPUs",
  queues: "Queues",
  tenants: "Tenants",
};
/** Keeps a large fleet on one screen. */
const ROWS_PER_SECTION = 10;

export function define(command: Command): void {
  command
    .description("Check the fleet's health and show it, with anything unhealthy first. Exits with 1 if there is any.")
    .option("--stack <name>", "only what this stack owns, as stack or project/stack")
    .option("--all", `every row, and not only the first ${ROWS_PER_SECTION} of each section`)
    .option("--json", "print everything as JSON")
    .action(run);
  withExamples(
    withClusterOptions(command),
    "compute-fleet status",
    "compute-fleet status --stack prod --json | jq .unhealthy",
  );
}

async function run(options: Options): Promise<void> {
  const { connect } = await import("../provider/clients/kubernetes/connect");
  const { readFleetStatus } = await import("./fleet-status");
  const status = await readFleetStatus(await connect(options), options.stack);
  console.log(
    options.json ? JSON.stringify(status, undefined, 2) : formatStatus(status, options, painterFor(process.stdout)),
  );
  if (status.unhealthy.length > 0 || status.notChecked.length > 0) process.exitCode = 1;
}

function formatStatus(status: FleetStatus, { all, stack }: Options, paint: Paint): string {
  const section = (
    title: string,
    rows: StatusRow[],
    lastColumn: (row: StatusRow) => string,
    limit: number,
  ): string[] => {
    const cells = rows
      .slice(0, limit)
      .map((row) => [
        ` ${row.kind}`,
        printable(row.name),
        paint(row.problem ? "red" : "green", printable(row.state)),
        paint("dim", printable(row.stack ?? "no stack")),
        printable(lastColumn(row)),
      ]);
    const rest = rows.length > limit ? [paint("dim", ` and ${rows.length - limit} more; --all shows them`)] : [];
    return rows.length === 0 ? [] : [[paint("bold", title), ...table(cells), ...rest].join("\n")];
  };

  const limit = all ? Infinity : ROWS_PER_SECTION;
  const sections = Object.entries(SECTIONS).flatMap(([key, title]) =>
    section(title, status[key as keyof typeof SECTIONS], ({ detail }) => detail, limit),
  );
  const { uidCapacity: uids, notChecked, notes } = status;
  return [
    ...section("Unhealthy", status.unhealthy, ({ problem = "" }) => problem, limit * 2),
    ...(sections.length > 0 || stack ? sections : ["The cluster holds no fleet."]),
    ...(uids ? [`UID blocks: ${uids.used} of ${uids.total} used, ${uids.free} free.`] : []),
    ...notes.map(printable),
    ...notChecked.map((message) => `${paint("yellow", "Not checked:")} ${printable(message)}`),
  ].join("\n\n");
}
