// Running `setup.files`, `setup.configure` and `setup.verify` on one host, whether or not it has joined.
import { posix } from "node:path";
import { FleetError } from "../../../common/errors";
import { parseObject, sameJson, toJson } from "../../../common/json";
import { CONFIG_FILE, type CriSettings, DROP_INS, parseEffectiveConfig } from "../containerd";
import { type HostConfiguration, unixText, wantedConfiguration } from "../host-configuration";
import type { PoolOperation } from "../operation";
import type { InspectedHost } from "../preflight";
import { PROGRESS, readSoftware } from "../preflight/facts";
import { findConfigFault } from "../preflight/setup";
import { CRI_SOCKET, type HostScript, type Inputs, type RemoteHost, STATE } from "../remote-host";
import { restoreSettings, writeConfig } from "./containerd";
import { removeDroppedFiles, writeFiles } from "./files";
import { BOOT_ID } from "./reboot";
import { RELOAD_CONTAINERD, userScript } from "./setup-scripts";

/** The host's own word on what it has run, which no kill and no restored backup puts out of date. */
interface Progress {
  /** Absent from the first file until the script has succeeded. */
  configuration?: HostConfiguration;
  /** The boot in which the script succeeded. While it lasts, the host has not had its reboot. */
  bootId?: string;
}

const NOTE_PROGRESS = `
note() { (umask 077; printf %s "$1" >${PROGRESS}.new); sync ${PROGRESS}.new; mv ${PROGRESS}.new ${PROGRESS}; sync ${STATE}; }`;

const BEGIN: HostScript = { name: "files", minutes: 2, script: `${NOTE_PROGRESS}\nnote {}` };

/** One step, so that a script which outlives a killed deployment is not run again. */
const SCRIPT = userScript("configure.script");
const RUN_SCRIPT: HostScript = {
  ...SCRIPT,
  script: `${SCRIPT.script}${NOTE_PROGRESS}
note "{\\"configuration\\":$in_configuration,\\"bootId\\":\\"$(cat ${BOOT_ID})\\"}"`,
};

/** `undefined` on a host that was never given a file or a script. */
export async function readProgress(remote: RemoteHost): Promise<Progress | undefined> {
  return parseObject(await remote.read(`cat ${PROGRESS} 2>/dev/null || true`));
}

function inputsOf({ args }: PoolOperation, { address, node }: InspectedHost, text: string): Inputs {
  return { text: unixText(text), address, node, role: args.spec.role };
}

export async function runSetup(
  operation: PoolOperation,
  inspected: InspectedHost,
  name: "preInstall" | "preJoin" | "postJoin" | "verify",
): Promise<void> {
  const text = operation.args.setup?.[name];
  if (text) await inspected.remote.change(userScript(name), inputsOf(operation, inspected, text));
}

/** The folder itself is new once a file has left it. */
const LIST_NEW_DROP_INS = `find ${posix.dirname(DROP_INS)} -cnewer ${CONFIG_FILE} 2>/dev/null || true`;

const LIST_UNREAD_DROP_INS = `find ${posix.dirname(DROP_INS)} -cnewer ${CRI_SOCKET.replace("unix://", "")} 2>/dev/null || true`;

interface ContainerdUse {
  settings: CriSettings | undefined;
  /** A restart of containerd can restart the containers of a host that was not drained. */
  hasPods?: boolean;
}

/** A file or the script may have added a drop-in, as NVIDIA's tools do. `settings` are those that must survive it. */
async function reloadContainerd(
  { args, context }: PoolOperation,
  remote: RemoteHost,
  { settings, hasPods }: ContainerdUse,
): Promise<void> {
  let software = await readSoftware(remote);
  const hasNewDropIns = (await remote.read(LIST_NEW_DROP_INS)) !== "";
  if (hasNewDropIns) software = await writeConfig(args, remote, software, settings);
  software = await restoreSettings(args, remote, software, settings);
  const fault = findConfigFault(software);
  if (fault) throw new FleetError(fault);
  const imports = parseEffectiveConfig(software.containerd.dump)?.imports.join(" ");
  if (!hasPods) await remote.change(RELOAD_CONTAINERD, { imports });
  else if (await remote.read(LIST_UNREAD_DROP_INS)) {
    context.log.warn(
      `${remote.address}: containerd has new drop-ins, and is not restarted on a host that was not drained. To apply them, remove setup.configure.drain and change its revision.`,
    );
  }
}

/** Writes the files, and runs the script unless it has succeeded with these files before. */
export async function applyConfiguration(
  operation: PoolOperation,
  inspected: InspectedHost,
  containerd: ContainerdUse,
): Promise<void> {
  const { remote } = inspected;
  const { setup } = operation.args;
  const wanted = toJson(wantedConfiguration(setup));
  const hasRun = sameJson((await readProgress(remote))?.configuration, wanted);
  if (!hasRun) await remote.change(BEGIN);
  await writeFiles(operation, remote);
  await removeDroppedFiles(operation, remote);
  const inputs = inputsOf(operation, inspected, setup?.configure?.script ?? "");
  if (!hasRun) await remote.change(RUN_SCRIPT, { ...inputs, configuration: JSON.stringify(wanted) });
  await reloadContainerd(operation, remote, containerd);
}

/** The id of the present boot, unless the host has rebooted since its script. */
export async function findBootToEnd(remote: RemoteHost): Promise<string | undefined> {
  const bootId = (await remote.read(`cat ${BOOT_ID}`)).trim();
  return (await readProgress(remote))?.bootId === bootId ? bootId : undefined;
}
