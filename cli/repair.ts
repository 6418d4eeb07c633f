import type { Command } from "commander";
import { durationInMs } from "../provider/common/duration";
import { messageOf } from "../provider/common/errors";
import { timestamp } from "../provider/clients/kubernetes/conditions";
import { FLAG_NAMES, isLedgerFault, Repair, type RepairReport } from "../provider/resources/namespace-security/cli";
import { type AllocatorOptions, parserAccepting, createStopSignal, withAllocatorOptions } from "./allocator-options";
import { withExamples } from "./options";

interface Options extends AllocatorOptions {
  apply?: boolean;
  freeRetired?: boolean;
  json?: boolean;
  interval?: string;
}

export function define(command: Command): void {
  const duration = parserAccepting(
    (text) => (durationInMs(text) ?? 0) > 0,
    'Write a length of time, as in "90s" or "10m".',
  );
  command
    .description("Check the ledger of UID blocks against the namespaces. Exits with 1 while something is wrong.")
    .option("--apply", "write the rebuilt ledger; no namespace is ever edited")
    .option("--free-retired", "free the blocks of deleted namespaces too; whoever gets one can read its old files")
    .option("--json", "print the report as JSON, with --interval on one line for each pass")
    .option("--interval <duration>", "repeat until stopped", duration)
    .action(run);
  withExamples(
    withAllocatorOptions(command),
    "compute-fleet repair",
    "compute-fleet repair --apply --interval 10m",
    "compute-fleet repair --json | jq .capacity.free",
  );
}

async function run(options: Options): Promise<void> {
  const { apply, freeRetired, json, interval, mode } = options;
  const repair = new Repair({
    cluster: options,
    allocator: options,
    names: FLAG_NAMES,
    apply,
    freeRetired,
    mode,
    interval,
    onReport: (report) => console.log(json ? JSON.stringify(report) : `${timestamp()}\n${formatReport(report)}`),
    onError: (error) => console.error(`${timestamp()} error: ${messageOf(error)}`),
  });
  if (interval) return repair.runUntil(createStopSignal());

  const report = await repair.runOnce();
  console.log(json ? JSON.stringify(report, undefined, 2) : formatReport(report));
  process.exitCode = report.ok ? 0 : 1;
}

function formatReport({ findings, held, capacity, allocator, namespaces }: RepairReport): string {
  const open = findings.filter(({ fixed }) => !fixed);
  const fixable = open.filter(isLedgerFault).length;
  const claimed = held.filter(({ reason }) => reason === "claim");
  const retired = held.length - claimed.length;
  const verdict = [
    open.length === 0 ? `Nothing is wrong${findings.length > 0 ? " any more" : ""}.` : `Problems: ${open.length}.`,
    fixable > 0 && `--apply puts ${fixable} right.`,
    open.length > fixable && `Editing the namespaces is left to you for ${open.length - fixable}.`,
  ];
  return [
    ...findings.map(({ kind, message, fixed }) => `${kind}${fixed ? " (fixed)" : ""}: ${message}`),
    ...claimed.map(({ message }) => `held: ${message}`),
    ...(retired > 0 ? [`held: blocks of deleted namespaces: ${retired}. --free-retired frees them.`] : []),
    `Namespaces with a block: ${namespaces}. Free blocks: ${capacity.free} of ${capacity.total} in ${allocator.uidRange}.`,
    verdict.filter(Boolean).join(" "),
  ].join("\n");
}
