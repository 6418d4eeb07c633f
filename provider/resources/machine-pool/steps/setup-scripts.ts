// What sets a host up for kubeadm. Each script can be run again after it was cut short at any line.
import { CONFIG_FILE } from "../containerd";
import { PATCHES } from "../kubeadm";
import { CRI_SOCKET, STATE, type HostScript } from "../remote-host";
import { SHOW_JOURNALS } from "./journals";

export const UNIT_DROP_INS = ["containerd", "kubelet"]
  .map((unit) => `/etc/systemd/system/${unit}.service.d/50-compute-fleet.conf`)
  .join(" ");

/** On a first boot it may still be setting the mirrors, or installing. */
export const AWAIT_CLOUD_INIT =
  "! command -v cloud-init >/dev/null || timeout 300 cloud-init status --wait >/dev/null 2>&1 || true";

/** Masking the target also covers swap that fstab does not list, such as zram. */
export const DISABLE_SWAP: HostScript = {
  name: "swap",
  minutes: 20,
  script: `
[ ! -e /etc/fstab ] || sed -Ei --follow-symlinks 's/^\\s*[^#[:space:]]\\S*\\s+\\S+\\s+swap(\\s|$)/# &/' /etc/fstab
systemctl mask swap.target
swapoff -a`,
};

export const RELAX_SELINUX: HostScript = {
  name: "selinux",
  minutes: 2,
  script: `
[ ! -e /etc/selinux/config ] || sed -i --follow-symlinks 's/^SELINUX=.*[Ee]nforcing.*/SELINUX=permissive/' /etc/selinux/config
[ "$(getenforce 2>/dev/null)" != Enforcing ] || setenforce 0`,
};

export const WRITE_CONTAINERD_CONFIG: HostScript = {
  name: "containerd",
  minutes: 2,
  script: `
mkdir -p /etc/containerd
[ -z "$in_packaged" ] || cp -p ${CONFIG_FILE} ${CONFIG_FILE}.packaged
rm -f ${CONFIG_FILE}.new
[ ! -e ${CONFIG_FILE} ] || cp -p ${CONFIG_FILE} ${CONFIG_FILE}.new
printf '%s\\n' "$in_text" >${CONFIG_FILE}.new
sync ${CONFIG_FILE}.new
mv ${CONFIG_FILE}.new ${CONFIG_FILE}`,
};

/**
 * Docker may share containerd, so it restarts only if its program or its settings have changed since it started, which
 * is when it made its socket. Some of Docker's units require containerd's, and a plain restart would pass on to them
 * and end their containers.
 */
const START_CONTAINERD = `
changed=$(find -L "$(command -v containerd)" /etc/containerd $in_imports /etc/systemd/system/containerd.service* ${STATE}/env \\
  -cnewer ${CRI_SOCKET.replace("unix://", "")} 2>/dev/null || true)
if [ -n "$changed" ]; then verb=restart; else verb=start; fi
mode=replace
if [ -n "$changed" ] && systemctl -q is-active containerd; then mode=ignore-requirements; fi
systemctl $verb --job-mode=$mode containerd || { show_containerd_journal; exit 1; }`;

export const RELOAD_CONTAINERD: HostScript = {
  name: "containerd",
  minutes: 5,
  script: SHOW_JOURNALS + START_CONTAINERD,
};

/** The last line of `CONFIGURE` on a kernel that cannot filter a bridge's traffic. */
export const NO_BRIDGE_FILTER = "The module br_netfilter is missing.";

/** Of two files that set one value, the later name wins at boot, and `/etc/sysctl.conf` counts as `99-sysctl.conf`. */
const SYSCTL_FILE = "/etc/sysctl.d/zz-compute-fleet.conf";

export const CONFIGURE: HostScript = {
  name: "configure",
  minutes: 5,
  script: `${SHOW_JOURNALS}
mkdir -p /etc/modules-load.d /etc/sysctl.d
printf 'overlay\\nbr_netfilter\\n' >/etc/modules-load.d/compute-fleet.conf
[ -e /proc/sys/net/bridge ] || modprobe -a overlay br_netfilter || true
{
  echo 'net.ipv4.ip_forward = 1'
  echo 'net.bridge.bridge-nf-call-iptables = 1'
  [ -z "$in_ipv6" ] || printf '%s = 1\\n' net.ipv6.conf.all.forwarding net.ipv6.conf.default.forwarding net.bridge.bridge-nf-call-ip6tables
} >${SYSCTL_FILE}
rm -f /etc/sysctl.d/90-compute-fleet.conf
sysctl -q -e -p ${SYSCTL_FILE}

if [ "$(cat ${STATE}/env 2>/dev/null)" != "$in_env" ]; then
  for file in ${UNIT_DROP_INS}; do
    mkdir -p "\${file%/*}"
    printf '[Service]\\nEnvironmentFile=-${STATE}/env\\n' >"$file"
  done
  systemctl daemon-reload
  (umask 077; printf '%s\\n' "$in_env" >${STATE}/env)
fi

rm -rf ${PATCHES}
index=0
for name in $in_patches; do
  mkdir -p -m 700 ${PATCHES}
  printenv "in_patch_$index" >"${PATCHES}/$name"
  index=$((index + 1))
done

for unit in containerd kubelet; do systemctl -q is-enabled $unit || systemctl enable $unit; done
${START_CONTAINERD}
[ -e /proc/sys/net/bridge ] || echo "${NO_BRIDGE_FILTER}"`,
};

/** The one place where a user's text is run. Without a `#!` line, `sh -e` runs it. Nobody is there to answer apt. */
export const userScript = (name: string): HostScript => ({
  name,
  minutes: 30,
  usesProxy: true,
  script: `${AWAIT_CLOUD_INIT}
export COMPUTE_FLEET_ADDRESS="$in_address" COMPUTE_FLEET_NODE_NAME="$in_node" COMPUTE_FLEET_ROLE="$in_role"
export DEBIAN_FRONTEND="\${DEBIAN_FRONTEND:-noninteractive}" NEEDRESTART_SUSPEND=1
file=${STATE}/script
trap 'rm -f $file' EXIT
(umask 077; printf '%s\\n' "$in_text" >$file; chmod 700 $file)
case $in_text in '#!'*) shell= ;; *) shell='sh -e' ;; esac
unset in_text
$shell $file`,
});
