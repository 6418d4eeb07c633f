// Getting a host ready for kubeadm.
import { addressesOf, isMaster } from "../hosts";
import type { HostJob } from "../job";
import type { Registrant } from "../kubeadm";
import type { Visit } from "../preflight";
import type { Joined } from "../preflight/facts";
import { kubeletFlags, settingsOf } from "../software";
import { CLAIM, CONFIGURE, userScript } from "./scripts";

/** A script as Windows saves it would fail at its first line. */
const unixText = (text: string): string => text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");

/** systemd's EnvironmentFile format. */
export function environmentFile(env: Record<string, string> = {}): string {
  const lines = Object.entries(env).map(([name, value]) => `${name}="${value.replace(/["\\$`]/g, "\\$&")}"`);
  return lines.sort().join("\n");
}

export function joinedNote({ args }: HostJob, { host, standing }: Visit): Joined {
  return standing === "adopt" ? { ...settingsOf(host, undefined), adopted: true } : settingsOf(host, args.setup);
}

export async function claim(job: HostJob, visit: Visit): Promise<void> {
  const { remote, facts, standing } = visit;
  await remote.change(CLAIM, {
    claim: job.ledger.claim,
    seen: facts.claim,
    wipe: standing === "reset",
    master: isMaster(job.args),
    joined: standing === "adopt" && JSON.stringify(joinedNote(job, visit)),
  });
}

export async function runSetup({ args }: HostJob, { remote }: Visit, name: "preJoin" | "postJoin"): Promise<void> {
  const text = args.setup?.[name];
  if (text) await remote.change(userScript(name), { text: unixText(text) });
}

/** Sets up the kernel, the environment and containerd, and returns the kubelet's flags. */
export async function configure(
  { args, context }: HostJob,
  { remote, host, address }: Visit,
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
export async function prepareHost(job: HostJob, visit: Visit): Promise<Registrant> {
  const { remote, facts, host, node } = visit;
  await claim(job, visit);
  await job.installer.install(remote, facts);
  let flags = await configure(job, visit, { joining: true });
  await job.installer.loadImages(remote, facts);
  if (job.args.setup?.preJoin) {
    await runSetup(job, visit, "preJoin");
    // The script may have given containerd another runtime.
    flags = await configure(job, visit, { joining: true });
  }
  return { host, node, flags };
}
