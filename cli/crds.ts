import type { Command } from "commander";
import { listOf, quote } from "../provider/common/text";
import { withExamples } from "./options";

export function define(command: Command): void {
  withExamples(
    command,
    "compute-fleet crds | kubectl apply --server-side -f -",
    "compute-fleet crds Queue TPUNode > crds.yaml",
  )
    .description("Print this package's CRDs as YAML. Apply only those of kinds that have no operator in the cluster.")
    .argument("[kind...]", "the kinds to print (default: all)")
    .action((kinds: string[]) => printCrds(command, kinds));
}

async function printCrds(command: Command, kinds: string[]): Promise<void> {
  const { resourceTypes } = await import("../provider/resources");
  const { generateCrd } = await import("../provider/framework/schema/crd");
  const { toYaml } = await import("../provider/common/yaml");

  const chosen = kinds.map((kind) => {
    const names = ({ className, crd }: (typeof resourceTypes)[number]): string[] => [
      className,
      crd.kind.kind,
      crd.kind.plural,
    ];
    const found = resourceTypes.find((type) => names(type).some((name) => name.toLowerCase() === kind.toLowerCase()));
    const valid = resourceTypes.map(({ crd }) => crd.kind.kind);
    return found ?? command.error(`error: ${quote(kind)} is not one of the kinds. Use ${listOf(valid, "or")}.`);
  });
  const documents = (chosen.length > 0 ? chosen : resourceTypes).map(({ crd }) => toYaml(generateCrd(crd)));
  process.stdout.write(documents.join("---\n"));
}
