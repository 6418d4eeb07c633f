import { accessSync, constants, realpathSync, statSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { delimiter, isAbsolute, join } from "node:path";
import { FleetError, messageOf } from "../../provider/common/errors";
import { allOf, must } from "../processes";
import { Workspace } from "../workspace";
import { cached, linkOrCopy } from "./cache";
import { THIS_PLATFORM, Tool, versionIn } from "./catalog";
import { download } from "./download";

const CONDA_CLIENTS = ["micromamba", "mamba", "conda"];
const VERSION_CHECK_MS = 30_000;

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Every copy of a program on the user's `PATH`, in order. */
export function onPath(program: string): string[] {
  const folders = (process.env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  return folders.map((folder) => join(folder, program)).filter(isExecutable);
}

/** The paths of a tool's programs: from `PATH` if all of them are fit there, and otherwise from the cache. */
export async function locate<P extends string>(workspace: Workspace, tool: Tool<P>): Promise<Record<P, string>> {
  const found: Partial<Record<P, string>> = {};
  for (const program of tool.programs) {
    found[program] = await fitCopy(workspace, tool, program);
    if (!found[program]) return install(workspace, tool);
  }
  return found as Record<P, string>;
}

async function fitCopy(workspace: Workspace, tool: Tool, program: string): Promise<string | undefined> {
  for (const path of onPath(program)) {
    // Google Cloud's kubectl is a dispatcher, which asks a server for its version before it runs any command.
    if (/google-cloud-(sdk|cli)/.test(realpathSync(path))) continue;
    const answer = await workspace
      .run([path, ...tool.versionArgs(program)], { timeoutMs: VERSION_CHECK_MS })
      .catch(() => undefined);
    const version = answer?.code === 0 && !answer.stdout.includes("dispatcher") && versionIn(answer.stdout);
    if (version && tool.accepts(version)) return path;
  }
  return undefined;
}

/** The paths of a tool's pinned programs in the cache. */
export async function install<P extends string>(workspace: Workspace, tool: Tool<P>): Promise<Record<P, string>> {
  const { os, arch } = THIS_PLATFORM;
  const folder = await cached(workspace, `${tool.name}-${tool.version}-${os}-${arch}`, async (bin) => {
    const [client] = CONDA_CLIENTS.flatMap(onPath);
    const sources = [
      ...(client ? [() => fromConda(workspace, client, tool, bin)] : []),
      () => fromMakers(workspace, tool, bin),
    ];
    const failures: string[] = [];
    for (const source of sources) {
      try {
        return await source();
      } catch (error) {
        workspace.signal.throwIfAborted();
        failures.push(messageOf(error));
      }
    }
    const hint = `Put ${tool.programs.join(", ")} on PATH${client ? "" : ", or install micromamba"}.`;
    throw new FleetError([`Could not install ${tool.name} ${tool.version}. ${hint}`, ...failures].join("\n"));
  });
  return Object.fromEntries(tool.programs.map((program) => [program, join(folder, program)])) as Record<P, string>;
}

/** Conda clients share a package cache that they do not guard well, so they take turns. */
let condaTurn: Promise<unknown> = Promise.resolve();

async function fromConda(workspace: Workspace, client: string, tool: Tool, bin: string): Promise<void> {
  const prefix = join(bin, "conda");
  const create = (): Promise<string> => {
    workspace.progress(`Installing ${tool.name} ${tool.version} from conda-forge`);
    const options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"];
    const env = { CONDA_REGISTER_ENVS: "false", MAMBA_REGISTER_ENVS: "false" };
    const spec = `${tool.partOf ?? tool.name}==${tool.version}`;
    const creating = workspace.runOutside([client, "create", ...options, "--prefix", prefix, spec], { env });
    return must(`get ${spec} with ${client}`, creating);
  };
  try {
    await (condaTurn = condaTurn.then(create, create));
    await allOf(tool.programs.map((program) => linkOrCopy(join(prefix, "bin", program), join(bin, program))));
  } finally {
    await rm(prefix, { recursive: true, force: true });
  }
}

async function fromMakers(workspace: Workspace, tool: Tool, bin: string): Promise<void> {
  // A failed conda install may have left links into its own cache, which must not be written through.
  await rm(bin, { recursive: true });
  await mkdir(bin);
  await allOf(tool.releases(THIS_PLATFORM).map((release) => download(workspace, release, bin)));
  const missing = tool.programs.filter((program) => !isExecutable(join(bin, program)));
  if (missing.length > 0) throw new FleetError(`The release holds no ${missing.join(", ")}.`);
}
