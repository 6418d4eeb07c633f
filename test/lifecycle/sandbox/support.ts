import { execFileSync, spawn, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import type { Sandbox } from "pulumi-compute-fleet/sandbox";
import { Deadline, notYet, waitFor } from "../../../provider/common/wait";
import { cacheDirectory } from "../../../sandbox/environment";
import { ROOT } from "../../support/stack";

const NOBODY = 65534;

const folders: string[] = [];
afterAll(() => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })));

/** A folder with these files, all executable, which is removed after the test file. */
export function folderWith(files: Record<string, string> = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "sandbox-test-")));
  folders.push(folder);
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text, { mode: 0o755 });
  }
  return folder;
}

/** The output of a command that has to succeed. */
export async function output(running: ReturnType<Sandbox["run"]>) {
  const result = await running;
  if (result.code !== 0) throw new Error(`Exit code ${result.code}:\n${result.stdout}${result.stderr}`);
  return result.stdout.trim();
}

export const until = (goal: string, holds: () => boolean | Promise<boolean>) =>
  waitFor(goal, async () => (await holds()) || notYet("not yet"), { deadline: new Deadline(300_000), maxPauseMs: 300 });

/** Starts `compute-fleet sandbox`, in a process group of its own as a shell would. */
export function startCli(
  args: string[],
  { env = {}, input = "", root = ROOT, uid = undefined as number | undefined, node = process.execPath } = {},
) {
  const child = spawn(node, [join(root, "dist/cli/main.js"), "sandbox", ...args], {
    cwd: root,
    env: { ...process.env, NODE_OPTIONS: undefined, ...env },
    detached: true,
    uid,
    gid: uid,
  });
  child.stdin.end(input);
  const seen = { stdout: "", stderr: "" };
  child.stdout.on("data", (text) => (seen.stdout += text));
  child.stderr.on("data", (text) => (seen.stderr += text));
  const ended = new Promise<typeof seen & { code: number | null }>((resolve) =>
    child.on("close", (code) => resolve({ ...seen, code })),
  );
  return { pid: child.pid!, seen, ended };
}

/** What a user who is not root can read: the package, Node and the programs that are cached already. */
export function asOrdinaryUser() {
  if (process.getuid!() !== 0) return {};
  const root = folderWith();
  const copy = `
    mkdir cache node_modules
    for each in "$1"/etcd-* "$1"/kubernetes-* "$1"/pulumi-core-* "$1"/kai-*; do
      [ ! -d "$each" ] || cp -al "$each" cache/ || cp -a "$each" cache/
    done
    for each in "$2/dist" "$2/package.json" "$2/node_modules" "$3"; do cp -al "$each" . || cp -a "$each" .; done
    chmod 777 . cache`;
  execFileSync("sh", ["-c", copy, "sh", cacheDirectory(), ROOT, process.execPath], { cwd: root, stdio: "ignore" });
  // A Node that has libraries beside it runs only where it is.
  const isReadable = spawnSync(process.execPath, ["--version"], { uid: NOBODY, gid: NOBODY, cwd: root }).status === 0;
  return {
    root,
    uid: NOBODY,
    node: isReadable ? process.execPath : join(root, "node"),
    env: { HOME: root, COMPUTE_FLEET_CACHE: join(root, "cache") },
  };
}

function processTable() {
  const lines = execFileSync("ps", ["-A", "-o", "pid=,ppid=,stat=,comm="], { encoding: "utf8" }).trim().split("\n");
  return lines.map((line) => line.trim().split(/\s+/)).filter(([, , state]) => !state.startsWith("Z"));
}

/** The living descendants of a process, as `PID NAME`. */
export function descendantsOf(pid: number | string, table = processTable()): string[] {
  return table
    .filter(([, parent]) => parent === String(pid))
    .flatMap(([child, , , name]) => [`${child} ${basename(name)}`, ...descendantsOf(child, table)]);
}

export function stillRunning(processes: string[]) {
  const living = new Set(processTable().map(([pid]) => pid));
  return processes.filter((each) => living.has(each.split(" ")[0]));
}

/** The cgroups and the machine's mounts that are named after a sandbox's folder. */
export function kernelObjectsOf(directory: string) {
  const name = basename(directory);
  const search = `find /sys/fs/cgroup -type d -name 'compute-fleet-*' -prune -print 2>/dev/null || true`;
  const cgroups = execFileSync("sh", ["-c", search], { encoding: "utf8" });
  return (cgroups + readFileSync("/proc/mounts", "utf8")).split("\n").filter((line) => line.includes(name));
}
