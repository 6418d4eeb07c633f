import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { Argv } from "../processes";
import { isExecutable } from "../tools/install";

/** Root's usual `PATH`, on the machine and in a host. `sudo` and CI runners often leave parts of it out. */
export const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

const NEEDED = { unshare: "util-linux", nsenter: "util-linux", ip: "iproute2", tar: "tar" };

export function systemProgram(name: string): string | undefined {
  return SYSTEM_PATH.split(":")
    .map((folder) => join(folder, name))
    .find(isExecutable);
}

/** A shell script that stops at the first failure. Values reach it as arguments, never as part of its text. */
export function script(text: string, ...args: string[]): Argv {
  return ["/bin/sh", "-euc", `export PATH=${SYSTEM_PATH}; umask 022\n${text}`, "sandbox", ...args];
}

/** Runs a command whose mounts and processes vanish with it. */
export function contained(argv: Argv, ...namespaces: string[]): Argv {
  return [systemProgram("unshare") ?? "unshare", "--mount", "--pid", ...namespaces, "--fork", "--kill-child", ...argv];
}

/** Why this machine cannot run sandbox hosts, as a clause, or `undefined` if it can. */
export function whyNoHosts(): string | undefined {
  if (process.platform !== "linux") return "they need Linux";
  if (process.geteuid?.() !== 0) return "they need root";
  for (const [program, source] of Object.entries(NEEDED)) {
    if (!systemProgram(program)) return `they need the program ${program}, from the package ${source}`;
  }
  if (!systemProgram("mmdebstrap") && !systemProgram("apt-get")) return "they need mmdebstrap, or apt-get to fetch it";
  const [command, ...args] = contained(["/bin/true"], "--net", "--cgroup");
  const { status, stderr } = spawnSync(command, args, { encoding: "utf8", timeout: 30_000 });
  return status === 0 ? undefined : `they need new namespaces, which this machine refuses (${stderr?.trim()})`;
}
