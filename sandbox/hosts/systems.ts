/** Debian 12 and 13. */
export type DebianRelease = "bookworm" | "trixie";

/** The recipe for a root filesystem. */
export interface RootRecipe {
  /** What it is, in messages. */
  title: string;
  release: DebianRelease;
  packages: string[];
  /** Shell code that is run in the finished filesystem's folder. */
  finish?: string;
}

export interface ContainerdSource {
  release: DebianRelease;
  compiled?: string;
}

const SERVER = [
  ...["systemd", "systemd-sysv", "dbus", "openssh-server", "sudo", "iproute2", "iptables", "conntrack", "ethtool"],
  ...["procps", "busybox-static", "curl", "ca-certificates", "kmod"],
];

/** Debian's archive has no RHEL, so its dnf and rpm stand in, on a system that has lost apt and dpkg. */
const AS_ROCKY = `
rm -r usr/bin/apt* usr/bin/dpkg* usr/lib/apt etc/apt etc/debian_version
cat >usr/lib/os-release <<END
NAME="Rocky Linux"
PRETTY_NAME="Debian 12 with dnf, standing in for Rocky Linux 9"
ID="rocky"
ID_LIKE="rhel centos fedora"
VERSION_ID="9.5"
END
mkdir -p etc/dnf/vars etc/yum.repos.d etc/rpm
echo 9 >etc/dnf/vars/releasever
echo '%_dbpath /var/lib/rpm' >etc/rpm/macros`;

export const SYSTEMS = {
  "debian-12": { title: "Debian 12", release: "bookworm", packages: SERVER },
  "debian-13": { title: "Debian 13", release: "trixie", packages: [...SERVER, "ufw"] },
  dnf: {
    title: "dnf",
    release: "bookworm",
    packages: [...SERVER, "dnf", "rpm", "firewalld", "createrepo-c", "gpg", "gpg-agent"],
    finish: AS_ROCKY,
  },
} satisfies Record<string, RootRecipe>;

/** The release whose package each containerd is. No release has version 2, which is compiled and put in such a package. */
export const CONTAINERD = {
  "1.6": { release: "bookworm" },
  "1.7": { release: "trixie" },
  "2.2": { release: "trixie", compiled: "2.2.10" },
  "2.3": { release: "trixie", compiled: "2.3.7" },
} satisfies Record<string, ContainerdSource>;

export type System = keyof typeof SYSTEMS;
export type Containerd = keyof typeof CONTAINERD;

export const DEFAULT_SYSTEM: System = "debian-12";
export const DEFAULT_CONTAINERD: Containerd = "1.7";
