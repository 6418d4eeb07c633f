import { chmodSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { must } from "../processes";
import { cached, fingerprint } from "../tools/cache";
import { THIS_PLATFORM } from "../tools/catalog";
import { Workspace } from "../workspace";
import { contained, script } from "./requirements";

export interface RuntimePackages {
  containerd: string;
  runc: string;
  cni: string;
}

export interface Debian {
  /** A root filesystem with systemd, sshd and apt, but no container runtime. */
  bare: string;
  /** The same with `packages` installed. */
  prepared: string;
  packages: RuntimePackages;
}

const PACKAGES =
  "systemd,systemd-sysv,dbus,openssh-server,sudo,iproute2,iptables,conntrack,ethtool,procps,busybox-static,curl," +
  "ca-certificates,kmod";

const BUILD = `
cd "$1"
mirror=$2
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
mkdir tools packages

# What the machine lacks is unpacked here, not installed.
unpack() { (cd tools && apt-get download "$1" && dpkg-deb -x "$1"_*.deb .); }
command -v mmdebstrap || unpack mmdebstrap
[ -e $keyring ] || { unpack debian-archive-keyring; keyring=$PWD/tools$keyring; }

export PATH="$PATH:$PWD/tools/usr/bin" DOWNLOADS="$PWD/packages"
TMPDIR=$PWD/tools mmdebstrap --mode=root --variant=apt --keyring="$keyring" --include=${PACKAGES} \\
  --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' \\
  --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \\
  --customize-hook='cd "$DOWNLOADS" && APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get download containerd runc containernetworking-plugins' \\
  bookworm bare "$mirror"
rm -r tools bare/etc/ssh/ssh_host_*
# A host has no way out, so apt and the resolver should not try.
for file in apt/sources.list resolv.conf; do rm -f bare/etc/$file; touch bare/etc/$file; done

mkdir prepared
for entry in bare/*; do
  if [ $entry = bare/usr ]; then cp -al $entry prepared/; else cp -a $entry prepared/; fi
done
mount --bind packages prepared/mnt
chroot prepared sh -c 'dpkg --install /mnt/*.deb'
umount prepared/mnt
`;

const LONGEST_BUILD_MS = 45 * 60_000;

export async function debian(workspace: Workspace): Promise<Debian> {
  const folder = await cached(workspace, `debian-${THIS_PLATFORM.arch}-${fingerprint(BUILD)}`, async (folder) => {
    workspace.progress("Building the hosts' Debian 12 filesystem, which takes a minute or two and is then cached");
    const mirror = process.env.COMPUTE_FLEET_DEBIAN_MIRROR || "http://deb.debian.org/debian";
    const build = contained(["--mount-proc", ...script(BUILD, folder, mirror)]);
    await must("build the hosts' filesystem", workspace.runOutside(build, { timeoutMs: LONGEST_BUILD_MS }));
    // It holds setuid programs that never get updates, which other users have no business running.
    chmodSync(folder, 0o700);
  });
  const files = readdirSync(join(folder, "packages"));
  const deb = (name: string): string =>
    join(folder, "packages", files.find((file) => file.startsWith(`${name}_`)) ?? name);
  return {
    bare: join(folder, "bare"),
    prepared: join(folder, "prepared"),
    packages: { containerd: deb("containerd"), runc: deb("runc"), cni: deb("containernetworking-plugins") },
  };
}
