// What runs on a host. Each script can be run again after it was cut short at any line.
import { REMOVE_REPOSITORIES } from "../install/repositories";
import { PATCHES } from "../kubeadm";
import { BACKUPS, CRI_SOCKET, LOGS, STATE, type HostScript } from "../remote-host";
import { REMOVE_KEEPALIVED } from "../virtual-ip/scripts";
import { REVERT_FILES } from "./file-scripts";
import { RUN_KUBEADM, SHOW_JOURNALS } from "./journals";
import { UNIT_DROP_INS } from "./setup-scripts";

export const KUBELET_FLAGS = "/var/lib/kubelet/kubeadm-flags.env";

/** The file holds a token or a key, so it lives in memory, for root alone, and only while kubeadm runs. */
export const WITH_CONFIG = `
config=/run/compute-fleet.yaml
trap 'rm -f $config' EXIT
(umask 077; printf %s "$in_config" >$config)
unset in_config`;

const NOTE_JOINED = `printf %s "$in_joined" >${STATE}/joined; sync ${STATE}/joined`;

/** Our own etcd step has removed the member, and without admin.conf kubeadm does not wait for a cluster that may be gone. */
const WIPE = `${REMOVE_KEEPALIVED}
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
if [ -n "$in_keep" ]; then ${REMOVE_KEEPALIVED}; rm -rf ${BACKUPS} ${LOGS} ${STATE}/joined ${STATE}/claim; exit 0; fi
${WIPE}
if [ -e ${STATE}/env ]; then rm -f ${UNIT_DROP_INS}; systemctl daemon-reload; fi
${REMOVE_REPOSITORIES}
${REVERT_FILES}
rm -rf ${BACKUPS} ${LOGS} ${STATE}`,
};

/**
 * A backup's files wait here, out of the reach of a reset, as `TIME/always/PATH` or `TIME/missing/PATH`. The time is the
 * restore's, so what one that failed has left is never used.
 */
export const STAGED_FILES = `${STATE}/restored-files`;

export const PLACE_STAGED_FILES = `
staged=${STAGED_FILES}/\${in_at:-none}
[ ! -d "$staged" ] || find "$staged" -type f | while IFS= read -r file; do
  path=/\${file#"$staged"/*/}
  case $file in "$staged"/missing/*) [ ! -e "$path" ] || continue ;; esac
  install -D -C -b -m 600 "$file" "$path"
done`;

export const JOIN: HostScript = {
  name: "join",
  minutes: 10,
  script: `${WITH_CONFIG}${RUN_KUBEADM}${PLACE_STAGED_FILES}
run_kubeadm join --config $config
${NOTE_JOINED}
rm -rf ${STAGED_FILES}`,
};

/** Until `joined` is written, nobody has been given this cluster, so the next attempt may wipe it. */
export function initScript(before = "", after = ""): string {
  return `${WITH_CONFIG}${RUN_KUBEADM}
touch ${STATE}/founding; sync ${STATE}${before}
run_kubeadm init --config $config --skip-token-print${after}
${NOTE_JOINED}
rm -rf ${STATE}/founding ${STAGED_FILES}`;
}

export const INIT: HostScript = { name: "init", minutes: 20, script: initScript() };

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
const UNTIL_KUBELET_LISTENS = `tries=0
until grep -qs ':280A [0:]* 0A ' /proc/net/tcp /proc/net/tcp6; do
  tries=$((tries + 1))
  if [ $tries -gt 120 ]; then echo "The kubelet does not start."; show_journals; exit 1; fi
  sleep 0.5
done`;

export const AWAIT_KUBELET: HostScript = {
  name: "kubelet",
  minutes: 3,
  script: `${SHOW_JOURNALS}\n${UNTIL_KUBELET_LISTENS}`,
};

export const RESTART_KUBELET: HostScript = {
  name: "restart",
  minutes: 3,
  script: `${SHOW_JOURNALS}
if [ -n "$in_flags" ]; then printf %s "$in_flags" >${KUBELET_FLAGS}.new; mv ${KUBELET_FLAGS}.new ${KUBELET_FLAGS}; fi
systemctl daemon-reload
systemctl restart kubelet || true
${UNTIL_KUBELET_LISTENS}`,
};
