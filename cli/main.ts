#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { FleetError } from "../provider/common/errors";

/** Each is a file here that exports `define`, and loads what is slow to load only when it runs. */
const COMMANDS = ["review", "sandbox", "queues", "allocate", "repair", "status", "backup", "tpus", "convert", "crds"];

const USAGE_ERROR = 2;

async function main(): Promise<void> {
  const program = new Command("compute-fleet")
    .description("Tools for clusters that are managed with pulumi-compute-fleet.")
    .enablePositionalOptions()
    .showHelpAfterError("Add --help for the options and examples.")
    .exitOverride();
  for (const name of COMMANDS) {
    const { define } = (await import(`./${name}`)) as { define: (command: Command) => void };
    define(program.command(name));
  }
  await program.parseAsync();
}

// A reader such as `head` may close the pipe early, which is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

main().catch((error: unknown) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : USAGE_ERROR;
    return;
  }
  console.error(error instanceof FleetError ? `error: ${error.message}` : error);
  process.exitCode = 1;
});
