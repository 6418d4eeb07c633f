import { copyFile, mkdir, readdir } from "node:fs/promises";
import { join } from "node:path";
import { FleetError } from "../../provider/common/errors";
import { must } from "../processes";
import { cached } from "../tools/cache";
import { THIS_PLATFORM } from "../tools/catalog";
import { onPath } from "../tools/install";
import { Workspace } from "../workspace";

export const KAI_VERSION = "v0.16.9";
export const KAI_PROGRAMS = ["queuecontroller", "podgrouper", "podgroupcontroller", "scheduler", "binder"] as const;
export type KaiProgram = (typeof KAI_PROGRAMS)[number];

const MODULE = "github.com/kai-scheduler/KAI-scheduler";
const OLDEST_GO = "1.26.3";
const LONGEST_COMPILE_MS = 60 * 60_000;
/** No optimizer and no debugging information, since the compile takes far longer than any run. */
const CHEAP_BUILD = ["-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w"];

/** The cache's folder that holds KAI's programs, and their CRDs in `crds/`. Only filling it needs Go. */
export function installKai(workspace: Workspace): Promise<string> {
  const { os, arch } = THIS_PLATFORM;
  return cached(workspace, `kai-${KAI_VERSION}-${os}-${arch}`, async (folder) => {
    const [go] = onPath("go");
    if (!go) {
      throw new FleetError(
        `KAI ${KAI_VERSION} has to be compiled once, and there is no go on PATH. ` +
          `Install Go ${OLDEST_GO} or later from https://go.dev/dl, or start the sandbox without KAI.`,
      );
    }
    const env = { GOBIN: folder, CGO_ENABLED: "0", GOWORK: "off", GOOS: os, GOARCH: arch };
    const runGo = (goal: string, ...args: string[]): Promise<string> =>
      must(goal, workspace.runOutside([go, ...args], { cwd: folder, env, timeoutMs: LONGEST_COMPILE_MS }));

    workspace.progress(`Compiling KAI ${KAI_VERSION}, once. It takes five to ten minutes of processor time`);
    const packages = KAI_PROGRAMS.map((program) => `${MODULE}/cmd/${program}@${KAI_VERSION}`);
    await runGo(`compile KAI, which needs Go ${OLDEST_GO} or later`, "install", ...CHEAP_BUILD, ...packages);
    const module = await runGo("find KAI's module", "list", "-m", "-f", "{{.Dir}}", `${MODULE}@${KAI_VERSION}`);
    const crds = join(module.trim(), "deployments", "kai-scheduler", "crds");
    await mkdir(join(folder, "crds"));
    for (const file of await readdir(crds)) {
      if (file.endsWith(".yaml")) await copyFile(join(crds, file), join(folder, "crds", file));
    }
  });
}
