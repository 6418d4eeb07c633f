import { existsSync } from "node:fs";
import { FleetError } from "../../provider/common/errors";
import { notYet } from "../../provider/common/wait";
import { script, systemProgram } from "../hosts/requirements";
import { Workspace } from "../workspace";

const LOOPBACK = `
ip link set lo up
touch network-ready
exec sleep infinity
`;

function requireProgram(name: string, source: string): string {
  const path = systemProgram(name);
  if (path) return path;
  throw new FleetError(`KAI needs the program ${name}, from the package ${source}. Install it, or leave KAI out.`);
}

/**
 * Moves all later commands to a network that has only loopback. KAI's programs take fixed ports, some on every address.
 * Anyone but root needs a user namespace for that, and keeps their own id in it.
 */
export async function startLoopbackNetwork(workspace: Workspace): Promise<void> {
  if (process.platform !== "linux") throw new FleetError("KAI needs a network namespace, which only Linux has.");
  const [unshare, nsenter] = [requireProgram("unshare", "util-linux"), requireProgram("nsenter", "util-linux")];
  requireProgram("ip", "iproute2");
  const isRoot = process.geteuid?.() === 0;
  const namespaces = isRoot ? ["--net"] : ["--net", "--map-current-user", "--keep-caps"];
  const { pid } = workspace.startServer("network", [unshare, ...namespaces, ...script(LOOPBACK)]);
  await workspace
    .waitFor("KAI's network", () => existsSync(workspace.path("network-ready")) || notYet("loopback is down"))
    .catch((error: Error) => {
      const hint = isRoot ? "" : " Run as root, or allow user namespaces.";
      throw new FleetError(`KAI needs a network namespace, which this machine refuses.${hint} ${error.message}`);
    });
  const user = isRoot ? [] : ["--user", "--preserve-credentials"];
  workspace.entrance = [nsenter, `--target=${pid}`, "--net", ...user, "--"];
}
