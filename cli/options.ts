import type { Command } from "commander";

/** Adds the options of a command that talks to a cluster. Their values are a `Connection`. */
export function withClusterOptions(command: Command): Command {
  return command
    .option("--kubeconfig <path>", "the kubeconfig file (default: KUBECONFIG, then ~/.kube/config)")
    .option("--context <name>", "the kubeconfig context (default: the current one)");
}

export function withExamples(command: Command, ...examples: string[]): Command {
  return command.addHelpText("after", `\nExamples:\n${examples.map((example) => `  ${example}`).join("\n")}`);
}
