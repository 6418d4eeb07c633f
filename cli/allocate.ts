import type { Command } from "commander";
import { setTimeout as sleep } from "node:timers/promises";
import { FleetError } from "../provider/common/errors";
import { connect } from "../provider/clients/kubernetes/connect";
import { printable } from "../provider/common/text";
import { allocateBlocks, type Outcome } from "../provider/resources/namespace-security/cli";
import { type AllocatorOptions, createStopSignal, withAllocatorOptions } from "./allocator-options";
import { withExamples } from "./options";

interface Options extends AllocatorOptions {
  selector?: string;
  watch?: boolean;
  dryRun?: boolean;
}

/** A watch rests for ten times as long as a pass took, within these bounds, which keeps its load on a large cluster low. */
const REST_MS = { shortest: 1000, longest: 15_000 };

export function define(command: Command): void {
  command
    .description("Give a UID block and an MCS label to every namespace that has no block, except kube-*.")
    .option("-l, --selector <labels>", "only namespaces that match this label selector")
    .option("--watch", "keep doing so for new namespaces, until stopped")
    .option("--dry-run", "show what they would get, and write nothing")
    .action(run);
  withExamples(
    withAllocatorOptions(command),
    "compute-fleet allocate --dry-run",
    "compute-fleet allocate --selector tenant --watch",
  );
}

async function run(options: Options): Promise<void> {
  const kube = await connect(options);
  const runPass = (): Promise<Outcome[]> => allocateBlocks(kube, { ...options, allocator: options });
  const signal = options.watch ? createStopSignal() : undefined;

  // The first pass is allowed to fail the command, so that a wrong flag or cluster does not go unnoticed.
  let outcomes = await runPass();
  let shown = printNewLines(outcomes, new Set(), options);
  if (!signal) {
    if (outcomes.length === 0) console.log("No namespace lacks a block.");
    process.exitCode = outcomes.some((outcome) => "error" in outcome) ? 1 : 0;
    return;
  }
  for (let tookMs = 0; ;) {
    const restMs = Math.min(Math.max(10 * tookMs, REST_MS.shortest), REST_MS.longest);
    await sleep(restMs, undefined, { signal }).catch(() => undefined);
    if (signal.aborted) return;
    const started = performance.now();
    outcomes = await runPass().catch((error: unknown) => {
      if (error instanceof FleetError) return [{ name: "", error }];
      throw error;
    });
    shown = printNewLines(outcomes, shown, options);
    tookMs = outcomes.length > 0 ? 0 : performance.now() - started;
  }
}

/** Prints the lines that the last pass did not, and returns all of this one's. */
function printNewLines(outcomes: Outcome[], shown: Set<string>, { dryRun }: Options): Set<string> {
  const lines = new Set<string>();
  for (const outcome of outcomes) {
    const line = printable(formatOutcome(outcome, dryRun));
    if (!shown.has(line)) console["error" in outcome ? "error" : "log"](line);
    lines.add(line);
  }
  return lines;
}

function formatOutcome(outcome: Outcome, dryRun?: boolean): string {
  if ("error" in outcome) return `error: ${outcome.name && `namespace ${outcome.name}: `}${outcome.error.message}`;
  const { name, allocation, replacedGroups } = outcome;
  const replaced = replacedGroups === undefined ? "" : `, in place of its supplemental groups ${replacedGroups}`;
  return `${name} ${dryRun ? "would get" : "got"} ${allocation.uidRange} and ${allocation.mcs}${replaced}`;
}
