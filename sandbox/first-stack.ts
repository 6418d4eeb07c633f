import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, extname, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { parseDocument } from "yaml";
import { must } from "./processes";
import { Workspace } from "./workspace";

const STACK = "sandbox";
const PROJECT_FILES = ["Pulumi.json", "Pulumi.yaml", "Pulumi.yml"];
const NEED_NO_STACK = /^($|(stack init|new|login|logout|version|help)\b)/;

/** The folder that a command would look for its project in, if it is Pulumi and relies on a selected stack. */
export function folderNeedingStack([program = "", ...args]: readonly string[], cwd: string): string | undefined {
  if (basename(program) !== "pulumi") return undefined;
  const options = {
    cwd: { type: "string", short: "C" },
    stack: { type: "string", short: "s" },
    help: { type: "boolean", short: "h" },
    color: { type: "string" },
    verbose: { type: "string", short: "v" },
  } as const;
  const { values, positionals } = parseArgs({ args, options, strict: false });
  if (values.stack || values.help || NEED_NO_STACK.test(positionals.join(" "))) return undefined;
  return typeof values.cwd === "string" ? resolve(cwd, values.cwd.replace(/^=/, "")) : cwd;
}

function projectFileFor(folder: string): string | undefined {
  const file = PROJECT_FILES.map((name) => join(folder, name)).find((path) => existsSync(path));
  return file ?? (dirname(folder) === folder ? undefined : projectFileFor(dirname(folder)));
}

/** Creates and selects a stack for the project at or above `folder`, if there is one. */
export async function createFirstStack(workspace: Workspace, folder: string): Promise<void> {
  const project = projectFileFor(folder);
  if (!project) return;
  const configured = parseDocument(readFileSync(project, "utf8")).get("stackConfigDir");
  const settingsFolder = join(dirname(project), typeof configured === "string" ? configured : "");
  const settings = join(settingsFolder, `Pulumi.${STACK}${extname(project)}`);
  if (!existsSync(settings)) workspace.tellJanitor({ path: settings });
  workspace.progress(`Creating the stack "${STACK}" for ${project}`);
  await must(
    `create the stack "${STACK}"`,
    workspace.run(["pulumi", "stack", "init", STACK], { cwd: dirname(project) }),
  );
}
