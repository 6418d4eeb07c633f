// containerd's configuration: the one that is in effect, and the file that a pool writes.
import { createHash } from "node:crypto";
import { isAtLeast } from "../../clients/kubernetes/nodes/versions";

export const CONFIG_FILE = "/etc/containerd/config.toml";
export const DROP_INS = "/etc/containerd/conf.d/*.toml";
/** Where `kubernetes-cni` and every network plugin's DaemonSet put their programs. Debian's containerd looks elsewhere. */
export const CNI_FOLDER = "/opt/cni/bin";

/** What a Node needs of containerd. */
export interface CriSettings {
  pauseImage: string;
  cniFolders: string[];
  /** Of the default runtime. */
  systemdCgroup: boolean;
}

export interface EffectiveConfig extends CriSettings {
  criDisabled: boolean;
  /** Files, or patterns for them. */
  imports: string[];
}

export interface ContainerdFacts {
  /** The text of the main file. Empty if there is none. */
  file: string;
  /** The file is its package's default, unedited. */
  isPackaged: boolean;
  dropInVersions: number[];
  /** What `containerd config dump` prints, or its error. Empty without containerd. */
  dump: string;
}

const CRI = "plugins.io.containerd.grpc.v1.cri";
const IMAGES = "plugins.io.containerd.cri.v1.images";
const RUNTIME = "plugins.io.containerd.cri.v1.runtime";

/** Values by their dotted path. A dump has one table or one key on each line, and each list on one line. */
function readDump(dump: string): Map<string, string[]> {
  const values = new Map<string, string[]>();
  let table = "";
  for (const line of dump.split("\n").map((line) => line.trim().replace(/["']/g, ""))) {
    const [, key, value = ""] = /^(\w+) = \[?(.*?)\]?$/.exec(line) ?? [];
    if (key) values.set(table + key, value.split(", ").filter(Boolean));
    else if (line.startsWith("[")) table = `${line.slice(1, -1)}.`;
  }
  return values;
}

/** `undefined` if containerd is missing, or cannot load its files. */
export function parseEffectiveConfig(dump: string): EffectiveConfig | undefined {
  const values = readDump(dump);
  if (!values.has("version")) return undefined;
  const all = (...paths: string[]): string[] => paths.flatMap((path) => values.get(path) ?? []);
  const runtime = values.has(`${RUNTIME}.containerd.default_runtime_name`) ? RUNTIME : CRI;
  const [name] = all(`${runtime}.containerd.default_runtime_name`);
  return {
    criDisabled: all("disabled_plugins").some((plugin) => /(^|\.)cri($|\.)/.test(plugin)),
    imports: all("imports"),
    pauseImage: all(`${IMAGES}.pinned_images.sandbox`, `${CRI}.sandbox_image`)[0] ?? "",
    cniFolders: all(`${runtime}.cni.bin_dir`, `${runtime}.cni.bin_dirs`),
    systemdCgroup: all(`${runtime}.containerd.runtimes.${name}.options.SystemdCgroup`).includes("true"),
  };
}

/** The newest version of the file's format that a containerd reads. */
export function newestConfigVersion(containerd: string): number {
  if (isAtLeast(containerd, "2.3.0")) return 4;
  return isAtLeast(containerd, "2.0.0") ? 3 : 2;
}

/** Those of the main file, and of the drop-ins if it imports them. */
export function listConfigVersions({ file, dropInVersions }: ContainerdFacts): number[] {
  const version = Number(/^\s*version\s*=\s*(\d+)/m.exec(file)?.[1] ?? 1);
  return [version, ...(/^[^#\n]*conf\.d\//m.test(file) ? dropInVersions : [])];
}

const tableOf = (plugin: string): string => plugin.replace(/\.(.*)/, '."$1"');

function runcTables(plugin: string, systemdCgroup: boolean): string[] {
  const runc = `${tableOf(plugin)}.containerd.runtimes.runc`;
  return [
    `[${runc}]`,
    '  runtime_type = "io.containerd.runc.v2"',
    `[${runc}.options]`,
    `  SystemdCgroup = ${systemdCgroup}`,
  ];
}

function headerFor(body: string): string {
  const checksum = createHash("sha256").update(body).digest("hex").slice(0, 12);
  return `# Written by pulumi-compute-fleet, which keeps this file as it is once it has been edited. ${checksum}`;
}

/**
 * The file has the version of its drop-ins, since containerd loses settings or does not start where the two differ.
 * With none it has the newest, which is what NVIDIA's tools give theirs.
 */
export function renderConfig(containerd: string, dropInVersions: number[], settings: CriSettings): string {
  const newest = newestConfigVersion(containerd);
  const version = dropInVersions.length > 0 ? Math.min(newest, Math.max(2, ...dropInVersions)) : newest;
  const plugin = version > 2 ? RUNTIME : CRI;
  const runtime = tableOf(plugin);
  const [pauseImage, cniFolder] = [JSON.stringify(settings.pauseImage), JSON.stringify(settings.cniFolders[0])];
  const body = [
    `version = ${version}`,
    `imports = ["${DROP_INS}"]`,
    ...(version > 2
      ? [`[${tableOf(IMAGES)}.pinned_images]`, `  sandbox = ${pauseImage}`]
      : [`[${runtime}]`, `  sandbox_image = ${pauseImage}`]),
    `[${runtime}.cni]`,
    version > 2 && isAtLeast(containerd, "2.1.0")
      ? `  bin_dirs = ${JSON.stringify(settings.cniFolders)}`
      : `  bin_dir = ${cniFolder}`,
    ...runcTables(plugin, settings.systemdCgroup),
  ].join("\n");
  return `${headerFor(body)}\n${body}`;
}

/** The file that release 0.1 wrote, which has no header. */
function firstReleaseConfig(pauseImage: string | undefined): string {
  const pause = pauseImage ? [`  sandbox_image = "${pauseImage}"`] : [];
  return ["version = 2", `[${tableOf(CRI)}]`, ...pause, ...runcTables(CRI, true)].join("\n");
}

/** Whether the file holds nobody's work: it is missing, a package's default, or ours, and has not been edited. */
export function isReplaceable({ file, isPackaged }: ContainerdFacts, pauseImage: string | undefined): boolean {
  const [header, ...body] = file.split("\n");
  return file === "" || isPackaged || header === headerFor(body.join("\n")) || file === firstReleaseConfig(pauseImage);
}

/**
 * In containerd 1.x a drop-in takes the place of the whole CRI section, and what it does not set is at its default.
 * Where that has cost the `written` pause image and CNI folder, this returns one file with all that is in effect, those
 * two, and no imports. It counts as ours, so it is made anew when the drop-ins change.
 */
export function mergeDropIns(containerd: string, dump: string, written: CriSettings): string | undefined {
  const effective = parseEffectiveConfig(dump);
  if (!effective || isAtLeast(containerd, "2.0.0") || effective.imports.length < 2) return undefined;
  if (effective.pauseImage === written.pauseImage || !effective.pauseImage.startsWith("registry.k8s.io/"))
    return undefined;
  const runc = dump.includes(".runtimes.runc]") ? [] : runcTables(CRI, written.systemdCgroup);
  const body = [dump, ...runc]
    .join("\n")
    .replace(/^time=.*\n/gm, "")
    .replace(/^imports = .*/m, `# This file includes what ${DROP_INS} held.\nimports = []`)
    .replace(/^( *sandbox_image = ).*/m, `$1${JSON.stringify(written.pauseImage)}`)
    .replace(/^( *bin_dir = ).*/m, `$1${JSON.stringify(written.cniFolders[0])}`)
    .trim();
  return `${headerFor(body)}\n${body}`;
}
