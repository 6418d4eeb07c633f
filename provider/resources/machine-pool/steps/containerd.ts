// Writing containerd's configuration, and fitting the kubelet to the one that is in effect.
import { FleetError } from "../../../common/errors";
import { listOf } from "../../../common/text";
import { isAtLeast, matchesVersion, plainVersion } from "../../../clients/kubernetes/nodes/versions";
import {
  CNI_FOLDER,
  type CriSettings,
  isReplaceable,
  listConfigVersions,
  mergeDropIns,
  parseEffectiveConfig,
  renderConfig,
} from "../containerd";
import type { PoolOperation } from "../operation";
import type { InspectedHost } from "../preflight";
import { readSoftware, type SoftwareFacts } from "../preflight/facts";
import { findConfigFault } from "../preflight/setup";
import type { RemoteHost } from "../remote-host";
import type { PoolArgs } from "../schema";
import { wantedContainerd } from "../software";
import { WRITE_CONTAINERD_CONFIG } from "./setup-scripts";

/** Given a version, kubeadm asks no server. */
const PAUSE_IMAGE = `
kubeadm config images list --kubernetes-version "$in_version" \${in_repository:+--image-repository "$in_repository"} | grep /pause:`;

async function write(remote: RemoteHost, software: SoftwareFacts, text: string | undefined): Promise<SoftwareFacts> {
  if (text === undefined || text === software.containerd.file) return software;
  await remote.change(WRITE_CONTAINERD_CONFIG, { text, packaged: software.containerd.isPackaged });
  return readSoftware(remote);
}

/** What a joining host gets, or `undefined` if it has a configuration of its own. */
export async function chooseJoinSettings(
  { spec, install }: PoolArgs,
  { remote, settings }: InspectedHost,
  { containerd }: SoftwareFacts,
): Promise<CriSettings | undefined> {
  if (!isReplaceable(containerd, install?.pauseImage)) return undefined;
  const inputs = { version: plainVersion(spec.version), repository: settings.imageRepository };
  const pauseImage = install?.pauseImage ?? (await remote.read(PAUSE_IMAGE, inputs)).trim();
  return { pauseImage, cniFolders: [CNI_FOLDER], systemdCgroup: true };
}

/**
 * A Node keeps the settings that it runs with, which another containerd's defaults would change. `undefined` if the
 * file is to stay as it is.
 */
export function chooseUpgradeSettings(
  args: PoolArgs,
  { containerd, versions }: SoftwareFacts,
): CriSettings | undefined {
  const isOurs = containerd.file !== "" && !containerd.isPackaged;
  const stays = matchesVersion(versions.containerd, wantedContainerd(args));
  if (!isReplaceable(containerd, args.install?.pauseImage) || (stays && !isOurs)) return undefined;
  return parseEffectiveConfig(containerd.dump);
}

/** Writes `settings` for the pool's containerd, unless the file has been edited. Returns what the host then has. */
export function writeConfig(
  args: PoolArgs,
  remote: RemoteHost,
  software: SoftwareFacts,
  settings: CriSettings | undefined,
): Promise<SoftwareFacts> {
  const { containerd } = software;
  const mayWrite = settings && isReplaceable(containerd, args.install?.pauseImage);
  return write(
    remote,
    software,
    mayWrite ? renderConfig(wantedContainerd(args), containerd.dropInVersions, settings) : undefined,
  );
}

/** Puts back the `settings` that were written and that a drop-in has cost. Returns what the host then has. */
export function restoreSettings(
  args: PoolArgs,
  remote: RemoteHost,
  software: SoftwareFacts,
  settings: CriSettings | undefined,
): Promise<SoftwareFacts> {
  return write(remote, software, settings && mergeDropIns(wantedContainerd(args), software.containerd.dump, settings));
}

/** Fails or warns where pods would not start, and returns the flags with which the kubelet agrees with containerd. */
export async function fitKubelet(
  { args, context }: PoolOperation,
  { address, remote }: InspectedHost,
  software: SoftwareFacts,
): Promise<Record<string, string>> {
  const fault = findConfigFault(software);
  const effective = parseEffectiveConfig(software.containerd.dump);
  if (fault ?? !effective) throw new FleetError(fault ?? "containerd prints no configuration.");
  const { cniFolders, pauseImage, systemdCgroup } = effective;
  const warn = (text: string): void =>
    context.log.warn(`${address}: its containerd configuration, which is kept, ${text}`);

  if (!cniFolders.includes(CNI_FOLDER)) {
    warn(
      `looks for CNI plugins in ${listOf(cniFolders)}. Network plugins install to ${CNI_FOLDER}: set bin_dir to that, or no pod may start.`,
    );
  }
  const versions = [...new Set(listConfigVersions(software.containerd))].map(String);
  if (versions.length > 1 && isAtLeast(wantedContainerd(args), "2.0.0")) {
    warn(
      `has files of the versions ${listOf(versions)}, and containerd may ignore the older. Give config.toml and its drop-ins one version.`,
    );
  }
  if (args.install?.folder && !(await remote.read("ctr -n k8s.io images ls -q")).includes(pauseImage)) {
    context.log.warn(
      `${address} lacks the pause image ${pauseImage}. Unless it can pull that, no pod starts: add it to install.folder.`,
    );
  }
  if (systemdCgroup) return {};
  warn('lacks "SystemdCgroup = true", so the kubelet uses cgroupfs too. Kubernetes advises systemd.');
  const kubeletAsks = isAtLeast(args.spec.version, "1.34.0") && isAtLeast(wantedContainerd(args), "2.0.0");
  return kubeletAsks ? {} : { "cgroup-driver": "cgroupfs" };
}
