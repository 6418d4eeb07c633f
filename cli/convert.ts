import type { Command } from "commander";
import { resolve } from "node:path";
import type { Connection } from "../provider/clients/kubernetes/connection";
import { printable } from "../provider/common/text";
import type { SourceObject } from "../provider/framework/commands/convert";
import type { ConversionMessage, ConvertOptions } from "./conversion/convert";
import { withClusterOptions, withExamples } from "./options";
import { painterFor, type Style } from "./terminal";

interface Options extends Connection {
  fromCluster?: boolean;
  adopt?: boolean;
  namespaces?: boolean;
}

interface Input extends ConvertOptions {
  sources: SourceObject[];
  messages?: ConversionMessage[];
}

const STYLES: Record<ConversionMessage["severity"], Style> = { error: "red", warning: "yellow", skipped: "dim" };

export function define(command: Command): void {
  command
    .description("Print a TypeScript program for manifests or live objects. Exits with 1 if a preview would refuse it.")
    .argument("[path...]", "YAML or JSON files, folders of them, or - for standard input")
    .option("--from-cluster", "read the live objects instead, which implies --adopt")
    .option("--adopt", "take over objects that exist, and protect those that hold data or hardware")
    .option("--namespaces", 'also take namespaces that have no UID block, with enforce: "warn"')
    .action((paths: string[], options: Options) => run(command, paths, options));
  withExamples(
    withClusterOptions(command),
    "compute-fleet convert manifests/ > index.ts",
    "helm template ./chart | compute-fleet convert - > index.ts",
    "compute-fleet convert --from-cluster --context prod > index.ts",
  );
}

async function run(command: Command, paths: string[], options: Options): Promise<void> {
  if (options.fromCluster && paths.length > 0) command.error("error: Give files or --from-cluster, not both.");
  if (!options.fromCluster && paths.length === 0 && process.stdin.isTTY) {
    command.error("error: Name a file or a folder, - for standard input, or use --from-cluster.");
  }
  const {
    sources,
    messages: fileMessages = [],
    ...input
  } = await (options.fromCluster ? readFromCluster(options) : readFromFiles(command, paths));
  const adopt = input.adopt ?? options.adopt ?? false;

  const { convert } = await import("./conversion/convert");
  const { printProgram } = await import("./conversion/program");
  const { drafts, messages } = await convert(sources, { ...input, adopt, namespaces: options.namespaces });
  const cluster = {
    kubeconfig: options.kubeconfig && resolve(options.kubeconfig),
    context: options.context,
    installCrds: true,
  };
  if (drafts.length > 0) process.stdout.write(printProgram(drafts, cluster, adopt));

  const paint = painterFor(process.stderr);
  const all = [...fileMessages, ...messages];
  for (const { severity, place, message } of all) {
    console.error(`${printable(place)}: ${paint(STYLES[severity], severity)}: ${printable(message)}`);
  }
  const errors = all.filter(({ severity }) => severity === "error").length;
  console.error(
    drafts.length === 0 ? "There is nothing to convert." : `Resources: ${drafts.length}. Errors: ${errors}.`,
  );
  if (errors > 0 || drafts.length === 0) process.exitCode = 1;
}

async function readFromCluster(connection: Connection): Promise<Input> {
  const { connect } = await import("../provider/clients/kubernetes/connect");
  const { readCluster } = await import("./conversion/from-cluster");
  return readCluster(await connect(connection));
}

async function readFromFiles(command: Command, paths: string[]): Promise<Input> {
  const { readManifests, toSourceObject, UnreadableSource } = await import("./manifests");
  const { entries, problems, skipped } = await readManifests(paths.length > 0 ? paths : ["-"]).catch(
    (error: unknown) => {
      if (error instanceof UnreadableSource) command.error(`error: ${error.message}`);
      throw error;
    },
  );
  const messages = (
    [
      ["error", problems],
      ["skipped", skipped],
    ] as const
  ).flatMap(([severity, list]) =>
    list.map(({ file, line, message }) => ({ severity, place: `${file}:${line}`, message })),
  );
  return { sources: entries.map(toSourceObject), messages };
}
