// Getting a host ready for kubeadm.
import { FleetError } from "../../../common/errors";
import { addressesOf } from "../addresses";
import { type CriSettings, parseEffectiveConfig } from "../containerd";
import { findConfigurationChange, unixText } from "../host-configuration";
import { isMaster } from "../hosts";
import type { PoolOperation } from "../operation";
import type { JoiningHost } from "../kubeadm";
import { findSetupProblems, type InspectedHost } from "../preflight";
import { hasOutdatedCgroups } from "../preflight/checks";
import { gatherFacts, type JoinRecord, readSoftware, type SoftwareFacts } from "../preflight/facts";
import { indent } from "../remote-host";
import { kubeletFlags, settingsOf } from "../software";
import { prepareVirtualIP } from "../virtual-ip/steps";
import { applyConfiguration, findBootToEnd, readProgress, runSetup } from "./configuration";
import { chooseJoinSettings, fitKubelet, restoreSettings, writeConfig } from "./containerd";
import { rebootHost } from "./reboot";
import { CLAIM } from "./scripts";
import { CONFIGURE, DISABLE_SWAP, NO_BRIDGE_FILTER, RELAX_SELINUX } from "./setup-scripts";

/** systemd's EnvironmentFile format. */
function environmentFile(env: Record<string, string>): string {
  const lines = Object.entries(env).map(([name, value]) => `${name}="${value.replace(/["\\$`]/g, "\\$&")}"`);
  return lines.sort().join("\n");
}

/** What is written on a host once it has joined. */
export function joinRecordOf({ args }: PoolOperation, { host, joinState }: InspectedHost): JoinRecord {
  return joinState === "adopt" ? { ...settingsOf(host, undefined), adopted: true } : settingsOf(host, args.setup);
}

export async function claimHost(operation: PoolOperation, inspected: InspectedHost): Promise<void> {
  const { remote, facts, joinState } = inspected;
  await remote.change(CLAIM, {
    claim: operation.membership.claim,
    seen: facts.claim,
    wipe: joinState === "reset",
    master: isMaster(operation.args),
    joined: joinState === "adopt" && JSON.stringify(joinRecordOf(operation, inspected)),
  });
}

/** Sets up the kernel and the environment, and starts containerd. Returns false if the kernel lacks br_netfilter. */
async function configureSystem(
  { args }: PoolOperation,
  inspected: InspectedHost,
  software: SoftwareFacts,
): Promise<boolean> {
  const patches = Object.entries(args.kubeadm?.patches ?? {});
  const log = await inspected.remote.change(CONFIGURE, {
    imports: parseEffectiveConfig(software.containerd.dump)?.imports.join(" "),
    ipv6: addressesOf(inspected.host).some((address) => address.includes(":")),
    env: environmentFile(inspected.env),
    patches: patches.map(([name]) => name).join(" "),
    ...Object.fromEntries(patches.map(([, text], index) => [`patch_${index}`, unixText(text)])),
  });
  return !log.includes(NO_BRIDGE_FILTER);
}

/** The last changes before kubeadm runs. `written` are the settings that containerd was given, if any. */
export async function finishSetup(
  operation: PoolOperation,
  inspected: InspectedHost,
  found: SoftwareFacts,
  written: CriSettings | undefined,
): Promise<JoiningHost> {
  const { args, context } = operation;
  const { address, remote, host, node, facts } = inspected;
  const software = await restoreSettings(args, remote, found, written);
  if (!(await configureSystem(operation, inspected, software))) {
    context.log.warn(
      `${address}: its kernel lacks the module br_netfilter. With a network plugin that uses a bridge, such as Flannel, pods there cannot reach Services.`,
    );
  }
  const flags = {
    ...(await fitKubelet(operation, inspected, software)),
    // Without it, a kubelet that restarts under another hostname loses its Node.
    "hostname-override": node,
    ...kubeletFlags(host, args.setup),
  };
  // The preflight has seen that the kubelet is told to accept cgroup v1. kubeadm has no narrower way to be told so.
  return {
    host,
    node,
    flags,
    ignorePreflightErrors: hasOutdatedCgroups(args, facts) ? ["SystemVerification"] : undefined,
  };
}

/** Runs `setup.preInstall`, and then the checks that have waited for it. Returns the host as it is then. */
async function runPreInstall(operation: PoolOperation, inspected: InspectedHost): Promise<InspectedHost> {
  if (!operation.args.setup?.preInstall) return inspected;
  await runSetup(operation, inspected, "preInstall");
  const changed = { ...inspected, facts: await gatherFacts(inspected.remote) };
  const problems = await findSetupProblems(operation, changed, inspected.joinState);
  if (problems.length === 0) return changed;
  const rows = problems.map(({ check, message }) => indent(`${check}: ${message}`));
  throw new FleetError(["It fails the preflight after setup.preInstall.", ...rows].join("\n"));
}

/** All that comes before `kubeadm init` or `kubeadm join`. */
export async function prepareHost(operation: PoolOperation, found: InspectedHost): Promise<JoiningHost> {
  const { args, installer } = operation;
  const { remote } = found;
  await claimHost(operation, found);
  const inspected = await runPreInstall(operation, found);
  if (args.setup?.disableSwap) await remote.change(DISABLE_SWAP);
  if (args.setup?.selinux === "permissive") await remote.change(RELAX_SELINUX);

  const installed = await installer.install(remote, inspected.facts);
  const settings = await chooseJoinSettings(args, inspected, installed);
  let software = await writeConfig(args, remote, installed, settings);
  await installer.loadImages(remote, inspected.facts);
  const configuration = findConfigurationChange(args.setup);
  // A host that joins again may have files that have left the program since.
  const isConfigured =
    configuration !== undefined || (inspected.facts.wasConfigured && (await readProgress(remote)) !== undefined);
  if (isConfigured || args.setup?.preJoin) {
    await configureSystem(operation, inspected, software);
    if (isConfigured) await applyConfiguration(operation, inspected, { settings });
    const bootId = configuration?.reboots ? await findBootToEnd(remote) : undefined;
    if (bootId) await rebootHost(operation, remote, bootId);
    await runSetup(operation, inspected, "preJoin");
    // The script may have added a drop-in, as NVIDIA's tools do.
    software = await writeConfig(args, remote, await readSoftware(remote), settings);
  }
  const joining = await finishSetup(operation, inspected, software, settings);
  await runSetup(operation, inspected, "verify");
  await prepareVirtualIP(operation, remote);
  return joining;
}
