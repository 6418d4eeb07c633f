// Writes what is derived from the schemas: the SDK's types and the docs' field tables. `--check` only compares.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { format, resolveConfig } from "prettier";
import { commonFields } from "../provider/framework/schema/arguments";
import { resourceTypes } from "../provider/resources";
import { printFieldTable, ownFields } from "./field-table";
import { printClusterTypes, printResourceTypes } from "./sdk-types";

const TABLE = /(<!-- fields:(\w+) -->)[\s\S]*?(<!-- \/fields -->)/g;

function fileName(className: string): string {
  return className.replace(/([a-z])([A-Z])|([A-Z])([A-Z][a-z])/g, "$1$3-$2$4").toLowerCase();
}

function withTables(page: string): string {
  return page.replace(TABLE, (_, open: string, className: string, close: string) => {
    const type = resourceTypes.find((candidate) => candidate.className === className);
    if (!type && className !== "common")
      throw new Error(`The docs ask for the fields of ${className}, which does not exist.`);
    return [open, printFieldTable(type ? ownFields(type.schema) : commonFields), close].join("\n\n");
  });
}

function* generateFiles(): Iterable<[path: string, text: string]> {
  yield ["sdk/types/cluster.ts", printClusterTypes()];
  for (const type of resourceTypes) yield [`sdk/types/${fileName(type.className)}.ts`, printResourceTypes(type)];
  for (const path of readdirSync("docs").map((name) => `docs/${name}`)) {
    const page = readFileSync(path, "utf8");
    if (page.search(TABLE) >= 0) yield [path, withTables(page)];
  }
}

async function main(): Promise<void> {
  mkdirSync("sdk/types", { recursive: true });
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
