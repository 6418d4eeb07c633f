// Writes what is derived from the schemas: the SDK's types and the docs' field tables. `--check` only compares.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { format, resolveConfig } from "prettier";
import { commonFields } from "../provider/framework/schema/arguments";
import { resourceTypes } from "../provider/resources";
import { printFieldTable, ownFields } from "./field-table";
import { printClusterTypes, printResourceTypes } from "./sdk-types";

function fileName(className: string): string {
  return className.replace(/([a-z])([A-Z])|([A-Z])([A-Z][a-z])/g, "$1$3-$2$4").toLowerCase();
}

function printPage(title: string, introduction: string, table: string): string {
  return ["<!-- Written by `npm run generate`, from the schemas. -->", `# ${title}`, introduction, table].join("\n\n");
}

function* generateFiles(): Iterable<[path: string, text: string]> {
  yield ["sdk/types/cluster.ts", printClusterTypes()];
  const explanation = "[Arguments](../arguments.md) says how they work.";
  yield ["docs/reference/common.md", printPage("Fields of every class", explanation, printFieldTable(commonFields))];
  for (const type of resourceTypes) {
    const name = fileName(type.className);
    const table = printFieldTable(ownFields(type.schema));
    yield [`sdk/types/${name}.ts`, printResourceTypes(type)];
    yield [
      `docs/reference/${name}.md`,
      printPage(`Fields of ${type.className}`, "It also takes [the common ones](common.md).", table),
    ];
  }
}

async function main(): Promise<void> {
  for (const [path, text] of generateFiles()) {
    const formatted = await format(text, { ...(await resolveConfig(path)), filepath: path });
    if (existsSync(path) && readFileSync(path, "utf8") === formatted) continue;
    if (process.argv.includes("--check")) {
      console.error(`${path} is out of date. Run: npm run generate`);
      process.exitCode = 1;
    } else {
      writeFileSync(path, formatted);
      console.log(`wrote ${path}`);
    }
  }
}

void main();
