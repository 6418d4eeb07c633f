// What runs on a host. Each script can be run again after it was cut short at any line.
import { PATCHES } from "../kubeadm";
import { BACKUPS, CRI_SOCKET, LOGS, STATE, type HostScript } from "../remote-host";

export const KUBELET_FLAGS = "/var/lib/kubelet/kubeadm-flags.env";
const DROP_INS = ["containerd", "kubelet"]
  .map((unit) => `/etc/systemd/system/${unit}.service.d/50-compute-fleet.conf`)
  .join(" ");

/** The file holds a token or a key, so it lives in memory, for root alone, and only while kubeadm runs. */
const WITH_CONFIG = `
config=/run/compute-fleet.yaml
trap 'rm -f $config' EXIT
(umask 077; printf %s "$in_config" >$config)
unset in_config`;

const NOTE_JOINED = `printf %s "$in_joined" >${STATE}/joined; sync ${STATE}/joined`;

/** Our own etcd step has removed the member, and without admin.conf kubeadm does not wait for a cluster that may be gone. */
const WIPE = `
etcd_data=$(sed -n 's/.*--data-dir=//p' /etc/kubernetes/manifests/etcd.yaml 2>/dev/null || true)
[ -z "$in_master" ] || etcd_data=\${etcd_data:-/var/lib/etcd}
rm -f ${STATE}/joined /etc/kubernetes/admin.conf
if command -v kubeadm >/dev/null; then
  kubeadm reset --force --cri-socket ${CRI_SOCKET} --skip-phases remove-etcd-member
else
  systemctl stop kubelet || true
  rm -rf /etc/kubernetes/manifests/* /etc/kubernetes/pki /etc/kubernetes/*.conf /var/lib/kubelet/pki
fi
[ -z "$etcd_data" ] || rm -rf "$etcd_data/member"
# kubeadm's own backups, of etcd's data among them.
rm -rf /etc/kubernetes/tmp
rm -f ${STATE}/founding`;

/** A compare-and-swap on the host itself, the one thing that pools of different clusters share. */
export const CLAIM: HostScript = {
  name: "claim",
  minutes: 5,
  script: `
install -d -m 711 ${STATE}
claim=$(cat ${STATE}/claim 2>/dev/null || true)
if [ "$claim" != "$in_seen" ] && [ "$claim" != "$in_claim" ]; then echo "Since the preflight, it was claimed by $claim."; exit 1; fi
if [ -n "$in_wipe" ]; then ${WIPE}
  # A host that joins the same pool again keeps its snapshots and logs.
  if [ "$claim" != "$in_claim" ]; then rm -rf ${BACKUPS}; find ${LOGS} -type f ! -name claim.log -delete; fi
fi
if [ -n "$in_joined" ]; then ${NOTE_JOINED}; fi
printf %s "$in_claim" >${STATE}/claim
sync ${STATE}/claim`,
};

export const RELEASE: HostScript = {
  name: "reset",
  minutes: 5,
  script: `
[ "$(cat ${STATE}/claim 2>/dev/null)" = "$in_claim" ] || { echo "Not claimed by this pool."; exit 0; }
if [ -n "$in_keep" ]; then rm -rf ${BACKUPS} ${LOGS} ${STATE}/joined ${STATE}/claim; exit 0; fi
${WIPE}
if [ -e ${STATE}/env ]; then rm -f ${DROP_INS}; systemctl daemon-reload; fi
rm -rf ${BACKUPS} ${LOGS} ${STATE}`,
};

/** A package's untouched default is no one's configuration: Docker's turns CRI off, and Debian's hides the CNI plugins. */
const DEFAULT_RUNTIME = `
toml=/etc/containerd/config.toml
if [ -s $toml ] && [ -n "$in_joining" ] && dpkg-query -W -f '\${Conffiles}\\n' containerd containerd.io 2>/dev/null | grep -qF "$toml $(md5sum <$toml | cut -c 1-32)"; then
  mv $toml $toml.packaged
fi
if [ ! -s $toml ] && [ -n "$in_joining" ]; then
  mkdir -p /etc/containerd
  {
    echo 'version = 2'
    echo '[plugins."io.containerd.grpc.v1.cri"]'
    [ -z "$in_pause_image" ] || printf '  sandbox_image = "%s"\\n' "$in_pause_image"
    echo '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]'
    echo '  runtime_type = "io.containerd.runc.v2"'
    echo '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]'
    echo '  SystemdCgroup = true'
  } >$toml
fi`;

/**
 * Docker may share containerd, so it restarts only if its program or its settings have changed since it started, which
 * is when it made its socket.
 */
const START_RUNTIME = `
socket=${CRI_SOCKET.replace("unix://", "")}
imports=$(containerd config dump 2>/dev/null | sed -n 's/^imports = //p' | tr -d "][,\\"'")
changed=$(find -L "$(command -v containerd)" /etc/containerd $imports /etc/systemd/system/containerd.service* ${STATE}/env \\
  -cnewer $socket 2>/dev/null || true)
if [ -n "$changed" ]; then systemctl restart containerd; else systemctl start containerd; fi`;

/** Its last line is the runtime's cgroup driver. */
export const CONFIGURE: HostScript = {
  name: "configure",
  minutes: 5,
  script: `${DEFAULT_RUNTIME}
mkdir -p /etc/modules-load.d /etc/sysctl.d
printf 'overlay\\nbr_netfilter\\n' >/etc/modules-load.d/compute-fleet.conf
[ -e /proc/sys/net/bridge ] || modprobe -a overlay br_netfilter || true
{
  echo 'net.ipv4.ip_forward = 1'
  echo 'net.bridge.bridge-nf-call-iptables = 1'
  [ -z "$in_ipv6" ] || printf '%s = 1\\n' net.ipv6.conf.all.forwarding net.ipv6.conf.default.forwarding net.bridge.bridge-nf-call-ip6tables
} >/etc/sysctl.d/90-compute-fleet.conf
sysctl -q -e -p /etc/sysctl.d/90-compute-fleet.conf

if [ "$(cat ${STATE}/env 2>/dev/null)" != "$in_env" ]; then
  for file in ${DROP_INS}; do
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
${START_RUNTIME}
systemd='^[^#]*SystemdCgroup *= *true'
if grep -qs "$systemd" $toml || containerd config dump | grep -q "$systemd"; then echo systemd; else echo cgroupfs; fi`,
};

/** The one place where a user's text is run. Without a `#!` line, `sh -e` runs it. */
export const userScript = (name: string): HostScript => ({
  name,
  minutes: 30,
  usesProxy: true,
  script: `
file=${STATE}/script
trap 'rm -f $file' EXIT
(umask 077; printf '%s\\n' "$in_text" >$file; chmod 700 $file)
case $in_text in '#!'*) shell= ;; *) shell='sh -e' ;; esac
unset in_text
$shell $file`,
});

export const JOIN: HostScript = {
  name: "join",
  minutes: 10,
  script: `${WITH_CONFIG}\nkubeadm join --config $config\n${NOTE_JOINED}`,
};

/** Until `joined` is written, nobody has been given this cluster, so the next attempt may wipe it. */
export const INIT: HostScript = {
  name: "init",
  minutes: 20,
  script: `${WITH_CONFIG}
touch ${STATE}/founding; sync ${STATE}
kubeadm init --config $config --skip-token-print
${NOTE_JOINED}
rm ${STATE}/founding`,
};

export const UPLOAD_CERTIFICATES: HostScript = {
  name: "upload-certs",
  minutes: 3,
  script: `${WITH_CONFIG}\nkubeadm init phase upload-certs --upload-certs --skip-certificate-key-print --config $config`,
};

/** Prints the static pods that have a proxy among their variables, on a host that was ever given `setup.env`. */
export const PODS_WITH_PROXY = `[ ! -e ${STATE}/env ] || grep -lsi 'name: .*_proxy$' /etc/kubernetes/manifests/kube-* || true`;

export const UPGRADE: HostScript = {
  name: "upgrade",
  minutes: 20,
  script: `${WITH_CONFIG}
if [ -s $config ]; then set -- --config $config; elif [ -d ${PATCHES} ]; then set -- --patches ${PATCHES}; fi
if [ -n "$in_apply" ]; then kubeadm upgrade apply "$in_apply" --yes "$@"; else kubeadm upgrade node "$@"; fi`,
};

/** A Node stays Ready for a while after its kubelet has died, so the kubelet is asked itself: 280A is port 10250. */
export const RESTART_KUBELET: HostScript = {
  name: "restart",
  minutes: 3,
  script: `
if [ -n "$in_flags" ]; then printf %s "$in_flags" >${KUBELET_FLAGS}.new; mv ${KUBELET_FLAGS}.new ${KUBELET_FLAGS}; fi
systemctl daemon-reload
systemctl restart kubelet || true
tries=0
until grep -qs ':280A [0:]* 0A ' /proc/net/tcp /proc/net/tcp6; do
  tries=$((tries + 1))
  if [ $tries -gt 120 ]; then journalctl -u kubelet -n 10 -o cat --no-pager; echo "The kubelet does not start."; exit 1; fi
  sleep 0.5
done`,
};
