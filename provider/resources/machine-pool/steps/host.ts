// Getting a host ready for kubeadm.
import { addressesOf } from "../addresses";
import { isMaster } from "../hosts";
import type { PoolOperation } from "../operation";
import type { JoiningHost } from "../kubeadm";
import type { InspectedHost } from "../preflight";
import type { JoinRecord } from "../preflight/facts";
import { kubeletFlags, settingsOf } from "../software";
import { CLAIM, CONFIGURE, userScript } from "./scripts";

/** A script as Windows saves it would fail at its first line. */
const unixText = (text: string): string => text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");

/** systemd's EnvironmentFile format. */
function environmentFile(env: Record<string, string> = {}): string {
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

export async function runSetup(
  { args }: PoolOperation,
  { remote }: InspectedHost,
  name: "preJoin" | "postJoin",
): Promise<void> {
  const text = args.setup?.[name];
  if (text) await remote.change(userScript(name), { text: unixText(text) });
}

/** Sets up the kernel, the environment and containerd, and returns the kubelet's flags. */
export async function configure(
  { args, context }: PoolOperation,
  { remote, host, address }: InspectedHost,
  occasion: { joining: boolean },
): Promise<Record<string, string>> {
  const patches = Object.entries(args.kubeadm?.patches ?? {});
  const log = await remote.change(CONFIGURE, {
    ...occasion,
    pause_image: args.install?.pauseImage,
    ipv6: addressesOf(host).some((address) => address.includes(":")),
    env: environmentFile(args.setup?.env),
    patches: patches.map(([name]) => name).join(" "),
    ...Object.fromEntries(patches.map(([, text], index) => [`patch_${index}`, unixText(text)])),
  });
  const flags = kubeletFlags(host, args.setup);
  if (!log.trimEnd().endsWith("cgroupfs")) return flags;
  context.log.warn(
    `${address}: its containerd configuration, which is kept, lacks "SystemdCgroup = true", so the kubelet uses cgroupfs too. Kubernetes advises systemd.`,
  );
  return { "cgroup-driver": "cgroupfs", ...flags };
}

/** All that comes before `kubeadm init` or `kubeadm join`. */
export async function prepareHost(operation: PoolOperation, inspected: InspectedHost): Promise<JoiningHost> {
  const { remote, facts, host, node } = inspected;
  await claimHost(operation, inspected);
  await operation.installer.install(remote, facts);
  let flags = await configure(operation, inspected, { joining: true });
  await operation.installer.loadImages(remote, facts);
  if (operation.args.setup?.preJoin) {
    await runSetup(operation, inspected, "preJoin");
    // The script may have given containerd another runtime.
    flags = await configure(operation, inspected, { joining: true });
  }
  return { host, node, flags };
}
