import { type Command, InvalidArgumentError } from "commander";
import { bareProject } from "../provider/clients/gcp/names";
import type { Connection } from "../provider/clients/kubernetes/connection";
import { table } from "../provider/common/table";
import { listOf, printable } from "../provider/common/text";
import type { TpuRow } from "../provider/resources/tpu/cli";
import { withClusterOptions, withExamples } from "./options";
import { type Paint, painterFor } from "./terminal";
import type { TpuReport } from "./tpus-report";

interface Options extends Connection {
  project: string;
  cluster: boolean;
  json?: boolean;
}

export function define(command: Command): void {
  command
    .description("List a Google Cloud project's TPUs with their owners. Exits with 1 if any seems forgotten.")
    .requiredOption("--project <id>", "the Google Cloud project", parseProject)
    .option("--no-cluster", "ask no cluster, and so know no owner")
    .option("--json", "print everything as JSON")
    .action(run);
  withExamples(
    withClusterOptions(command),
    "compute-fleet tpus --project my-project",
    "compute-fleet tpus --project my-project --json | jq '.tpus[] | select(.deleteCommand)'",
  );
}

function parseProject(text: string): string {
  const project = bareProject(text);
  if (!/^[a-z0-9][-a-z0-9.:]*$/.test(project)) throw new InvalidArgumentError('Give an id such as "my-project".');
  return project;
}

async function run({ project, cluster, json, ...connection }: Options): Promise<void> {
  const { readTpuReport } = await import("./tpus-report");
  const report = await readTpuReport(project, cluster ? connection : undefined);
  console.log(json ? JSON.stringify(report, undefined, 2) : formatTpus(report, Date.now(), painterFor(process.stdout)));
  const isComplete = report.unreachable.length === 0 && report.notChecked.length === 0;
  if (!isComplete || report.tpus.some(({ deleteCommand }) => deleteCommand)) process.exitCode = 1;
}

function formatAge(createTime: string | undefined, now: number): string {
  if (!createTime) return "?";
  const minutes = Math.max(0, Math.floor((now - Date.parse(createTime)) / 60_000));
  if (minutes < 120) return `${minutes}m`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / (24 * 60))}d`;
}

function describeOwner({ finding, owner, creatingUntil }: TpuRow): string {
  if (!owner) return finding === "no-object" ? "no object" : "owner unknown";
  const object = `${owner.kind} ${owner.name} (${owner.stack ?? "no stack"})`;
  if (finding === "creating") return `${object}, whose create has until ${creatingUntil}`;
  return finding === "unfinished" ? `${object}, whose create never finished` : object;
}

function advise({ id, zone, finding, owner, deleteCommand }: TpuRow): string[] {
  const advice =
    finding === "unfinished"
      ? `its create never finished. \`pulumi up\` in ${owner?.stack} goes on with it. If it is not wanted:`
      : "it was made for this cluster, and has no object. If a stack still declares it, `pulumi up --refresh` " +
        "writes the object again. If nobody uses it:";
  return [printable(`${id} in ${zone}: ${advice}`), printable(`  ${deleteCommand}`)];
}

function formatTpus({ project, tpus, unreachable, notChecked }: TpuReport, now: number, paint: Paint): string {
  const heading = ["KIND", "ZONE", "ID", "STATE", "AGE", "CHIPS", "OWNER"].map((title) => paint("bold", title));
  const cells = tpus.map((row) => [
    ...[row.kind, row.zone, row.id, row.state, formatAge(row.createTime, now), `${row.chips ?? "?"}`].map(printable),
    paint(row.deleteCommand ? "red" : "dim", printable(describeOwner(row))),
  ]);
  // A request's advice stands for its nodes.
  const flagged = new Map<string, TpuRow>();
  for (const row of tpus) {
    if (row.deleteCommand && (row.kind === "request" || !flagged.has(row.deleteCommand)))
      flagged.set(row.deleteCommand, row);
  }
  const gaps = [
    ...(unreachable.length > 0 ? [`Google could not list ${listOf(unreachable, "and", Infinity)}.`] : []),
    ...notChecked.map((message) => `whose they are. ${message}`),
  ];
  return [
    tpus.length > 0 ? table([heading, ...cells]).join("\n") : `No TPU or queued request was found in ${project}.`,
    ...[...flagged.values()].map((row) => advise(row).join("\n")),
    ...gaps.map((gap) => `${paint("yellow", "Not checked:")} ${printable(gap)}`),
  ].join("\n\n");
}
