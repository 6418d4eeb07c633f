import { FleetError } from "../../provider/common/errors";
import { must } from "../processes";
import { Workspace } from "../workspace";
import { THIS_PLATFORM } from "./catalog";
import { onPath } from "./install";

/** Programs in the `cmd` folder of a Go module. */
export interface GoTool {
  name: string;
  module: string;
  version: string;
  programs: readonly string[];
  oldestGo: string;
}

const LONGEST_COMPILE_MS = 60 * 60_000;
/** No optimizer and no debugging information, since the compile takes far longer than any run. */
const CHEAP_BUILD = ["-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w"];

/** Compiles a tool's programs into `folder`, and returns the folder in which Go keeps the module. */
export async function compile(workspace: Workspace, tool: GoTool, folder: string): Promise<string> {
  const { name, module, version, programs, oldestGo } = tool;
  const [go] = onPath("go");
  if (!go) {
    throw new FleetError(
      `${name} ${version} has to be compiled once, and there is no go on PATH. ` +
        `Install Go ${oldestGo} or later from https://go.dev/dl, or start the sandbox without ${name} ${version}.`,
    );
  }
  const env = { GOBIN: folder, CGO_ENABLED: "0", GOWORK: "off", GOOS: THIS_PLATFORM.os, GOARCH: THIS_PLATFORM.arch };
  const runGo = (goal: string, ...args: string[]): Promise<string> =>
    must(goal, workspace.runOutside([go, ...args], { cwd: folder, env, timeoutMs: LONGEST_COMPILE_MS }));

  workspace.progress(`Compiling ${name} ${version}, once. It takes up to ten minutes of processor time`);
  const packages = programs.map((program) => `${module}/cmd/${program}@${version}`);
  await runGo(`compile ${name}, which needs Go ${oldestGo} or later`, "install", ...CHEAP_BUILD, ...packages);
  return (await runGo(`find ${name}'s module`, "list", "-m", "-f", "{{.Dir}}", `${module}@${version}`)).trim();
}
