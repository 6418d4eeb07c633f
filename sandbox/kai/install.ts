import { copyFile, mkdir, readdir } from "node:fs/promises";
import { join } from "node:path";
import { cached } from "../tools/cache";
import { THIS_PLATFORM } from "../tools/catalog";
import { GoTool, compile } from "../tools/go";
import { Workspace } from "../workspace";

const KAI_VERSION = "v0.16.9";
export const KAI_PROGRAMS = ["queuecontroller", "podgrouper", "podgroupcontroller", "scheduler", "binder"] as const;
export type KaiProgram = (typeof KAI_PROGRAMS)[number];

const KAI: GoTool = {
  name: "KAI",
  module: "github.com/kai-scheduler/KAI-scheduler",
  version: KAI_VERSION,
  programs: KAI_PROGRAMS,
  oldestGo: "1.26.3",
};

/** The cache's folder that holds KAI's programs, and their CRDs in `crds/`. Only filling it needs Go. */
export function installKai(workspace: Workspace): Promise<string> {
  const { os, arch } = THIS_PLATFORM;
  return cached(workspace, `kai-${KAI_VERSION}-${os}-${arch}`, async (folder) => {
    const crds = join(await compile(workspace, KAI, folder), "deployments", "kai-scheduler", "crds");
    await mkdir(join(folder, "crds"));
    for (const file of await readdir(crds)) {
      if (file.endsWith(".yaml")) await copyFile(join(crds, file), join(folder, "crds", file));
    }
  });
}
