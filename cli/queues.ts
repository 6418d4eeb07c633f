import { type Command, Option } from "commander";
import { RESOURCES } from "../provider/resources/queue/sdk";
import { withClusterOptions, withExamples } from "./options";
import type { QueuesOptions } from "./queue-report";
import { painterFor } from "./terminal";

export function define(command: Command): void {
  command
    .summary("draw the queue tree with quotas, allocation and fair shares")
    .description(
      "Draws the queues of the cluster, or of manifests, with each one's quota, allocation and fair share, and " +
        "checks their hierarchy. It writes nothing, and exits with 1 if it finds an error.",
    )
    .option("-f, --file <path...>", "read manifests from files, folders or - instead of the cluster")
    .option("--capacity <resource=amount...>", "what there is to divide (default: the ready Nodes)")
    .option("--demand <queue=amount...>", "what if a queue asked for this; QUEUE.cpu=… names the resource")
    .option("--set <queue.field=value...>", "what if a quota, limit, overQuotaWeight, priority or parentQueue changed")
    .addOption(
      new Option(
        "--assume <demand>",
        "the other queues' demand (default: busy if there is no work and no --demand)",
      ).choices(["current", "busy"]),
    )
    .addOption(
      new Option("--resource <name>", "the one to draw (default: those named in other options, else gpu)").choices(
        RESOURCES,
      ),
    )
    .option("--node-pool <name>", "the scheduler shard to draw, by its kai.scheduler/node-pool label")
    .option("--json", "print the figures of all resources as JSON")
    .action(run);
  withExamples(
    withClusterOptions(command),
    "compute-fleet queues",
    'compute-fleet queues -f manifests/ --capacity gpu=64 cpu="512 cores"',
    "compute-fleet queues --demand vision=32 --set vision.gpu.quota=16",
    "helm template ./chart | compute-fleet queues -f - --capacity gpu=64 --json",
  );
}

async function run(options: QueuesOptions & { json?: boolean }, command: Command): Promise<void> {
  const { drawReport, isUsageError, reportQueues } = await import("./queue-report");
  const { report, resources } = await reportQueues(options).catch((error: unknown) => {
    if (isUsageError(error)) command.error(`error: ${error.message}`);
    throw error;
  });
  const failed = report.findings.some(({ severity }) => severity === "error");
  const output = failed && report.queues.length === 0 && !options.json ? process.stderr : process.stdout;
  output.write(
    `${options.json ? JSON.stringify(report, undefined, 2) : drawReport(report, resources, painterFor(output))}\n`,
  );
  if (failed) process.exitCode = 1;
}
