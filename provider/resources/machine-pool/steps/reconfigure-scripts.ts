// Replaces a host's manifests, certificate or kubelet configuration. The host itself puts the old ones back if the
// new ones do not work, so that depends on neither Pulumi nor an API server.
import { CLIENT_CERTIFICATE, PKI, STATIC_PODS } from "../control-plane/paths";
import { PATCHES } from "../kubeadm";
import type { HostScript } from "../remote-host";
import { SHOW_JOURNALS } from "./journals";
import { WITH_CONFIG } from "./scripts";

/** A reset removes it, with kubeadm's own backups. */
const FOLDER = "/etc/kubernetes/tmp/compute-fleet";
export const NEW_FILES = `${FOLDER}/new`;
export const WORK = `${FOLDER}/work`;
const OLD_FILES = `${FOLDER}/old`;
/** Lists the files that are in place and have yet to prove themselves. */
const UNPROVEN = `${FOLDER}/unproven`;

export const HAS_PATCHES = "The host has patches for kubeadm.";

const WAIT_SECONDS = 240;
/** One failure proves nothing, since a start may lose a race for a port or a cgroup. */
const STARTS = 3;

/** The kubelet's verdict on a pod counts, since that is what would keep restarting it. */
const WAITS = `${SHOW_JOURNALS}
ask() { curl -gfsk -m 5 --noproxy '*' ${CLIENT_CERTIFICATE} "$@"; }
list_containers() {
  ctr -n k8s.io containers ls -q "labels.\\"io.kubernetes.pod.name\\"==\\"$1-$in_node\\",labels.\\"io.kubernetes.container.name\\"==$1"
}
except() { grep -vxF "$1" || true; }
is_ready() {
  for id in $(list_containers "$1" | except "$2"); do
    if ask "https://$in_host:10250/pods" | grep -q "\\"ready\\":true,[^{}]*\\"containerd://$id\\""; then return 0; fi
  done
  return 1
}
# Takes the pod, the containers that do not count, and for how many seconds on end it has to be ready.
await_pod() {
  earlier=$(list_containers "$1") started= since= end=$(($(date +%s) + ${WAIT_SECONDS}))
  while sleep 1; now=$(date +%s); [ "$now" -lt $end ]; do
    started=$({ echo "$started"; list_containers "$1"; } | except "$earlier" | sort -u)
    if is_ready "$1" "$2"; then
      [ $((now - \${since:=$now})) -lt "$3" ] || return 0
    else
      since=
      [ "$(echo $started | wc -w)" -lt ${STARTS} ] || return 1
    fi
  done
  return 1
}
show_pod() {
  if [ -z "$started" ]; then echo "$1 was not started."; show_journals; return; fi
  echo "$1 does not become ready. Its log says:"
  lines=$(for id in $started; do cat /var/log/containers/*-"$id".log 2>/dev/null || true; done | cut -d ' ' -f 4-)
  { printf '%s\\n' "$lines" | grep -E '^([EF][0-9]{4} |Error|panic)' || printf '%s\\n' "$lines"; } |
    sed -E 's/^[EFIW][0-9]{4} [^]]*\\] //' | tac | awk 'NF && !seen[$0]++' | head -n 5 | tac | cut -c 1-500
}
restart_kubelet() {
  systemctl stop kubelet || true
  # The kubelet refuses to start with the assignments of another policy. A drain has left none that matter.
  [ -z "$in_drained" ] || rm -f /var/lib/kubelet/cpu_manager_state /var/lib/kubelet/memory_manager_state
  systemctl reset-failed kubelet || true
  systemctl start kubelet || true
}
await_kubelet() {
  streak=0 tries=0
  while [ $streak -lt 5 ]; do
    sleep 1; tries=$((tries + 1))
    if grep -qs ':280A [0:]* 0A ' /proc/net/tcp /proc/net/tcp6; then streak=$((streak + 1)); else streak=0; fi
    if [ $tries -gt ${WAIT_SECONDS} ] || systemctl -q is-failed kubelet; then return 1; fi
    [ "$(systemctl show -p NRestarts --value kubelet)" -lt ${STARTS} ] || return 1
  done
}
await_certificate() {
  for try in $(seq 90); do
    if ask -o /dev/null --pinnedpubkey "sha256//$in_pin" "https://$in_host:$in_port/version"; then return 0; fi
    sleep 1
  done
  return 1
}`;

/** The kubelet ignores a manifest whose name starts with a dot. A file that was changed since is not put back. */
const ROLL_BACK = `${WAITS}
put() { cp -p "$1" "\${2%/*}/.compute-fleet"; sync "\${2%/*}/.compute-fleet"; mv "\${2%/*}/.compute-fleet" "$2"; }
roll_back() {
  [ -e ${UNPROVEN} ] || return 0
  restored=
  for file in $(cat ${UNPROVEN}); do
    name=\${file##*/}
    cmp -s ${NEW_FILES}/$name $file || continue
    case $file in ${STATIC_PODS}/*) list_containers \${name%.yaml} | except "$(cat ${FOLDER}/$name.containers)" >${FOLDER}/$name.failed;; esac
    put ${OLD_FILES}/$name $file
    [ $name != config.yaml ] || restart_kubelet
    restored="$restored $name"
  done
  rm ${UNPROVEN}
  echo "The host has its old files again:$restored."
  for name in $restored; do
    case $name in
      kube-*) await_pod \${name%.yaml} "$(cat ${FOLDER}/$name.failed)" 0;;
      config.yaml) await_kubelet;;
    esac || echo "With the old $name it has not come back either."
  done
}`;

/** Undoes a replacement that a loss of power cut short. */
export const PREPARE: HostScript = {
  name: "prepare-configuration",
  minutes: 25,
  script: `${ROLL_BACK}
roll_back
rm -rf ${NEW_FILES}
mkdir -p -m 700 ${FOLDER} ${NEW_FILES} ${OLD_FILES}
[ ! -d ${PATCHES} ] || echo "${HAS_PATCHES}"`,
};

/** Has kubeadm write a phase's files aside. A dry run prints them, with what secrets they hold, so its output is dropped. */
export const RENDER: HostScript = {
  name: "render-configuration",
  minutes: 3,
  script: `${WITH_CONFIG}
printf '%s\\n' "$in_needed" | while IFS= read -r path; do
  [ -z "$path" ] || [ -e "$path" ] || { echo "extraVolumes names $path, which this host lacks. Add it to setup.files."; exit 1; }
done
rm -rf ${WORK}; mkdir -m 700 ${WORK}
case $in_phase in certs*) ln -s ${PKI}/ca.crt ${PKI}/ca.key ${WORK};; *) set -- --dry-run;; esac
KUBEADM_INIT_DRYRUN_DIR=${WORK} kubeadm init phase $in_phase --config $config "$@" >/dev/null 2>${WORK}/errors ||
  { cat ${WORK}/errors; exit 1; }
# kubeadm only warns of a field that it does not know, and leaves it out.
if [ -n "$in_strict" ] && grep -o 'unknown field .*' ${WORK}/errors; then exit 1; fi
for file in $in_files; do mv "$(find ${WORK} -name "\${file##*/}")" ${NEW_FILES}; done
rm -rf ${WORK}`,
};

/**
 * The API server takes up a new certificate as it runs. A controller manager starts its controllers only once it has
 * the lease, so it is watched for longer.
 */
export const REPLACE: HostScript = {
  name: "reconfigure",
  minutes: 45,
  script: `${ROLL_BACK}
for file in $in_files; do
  name=\${file##*/}
  cp -p $file ${OLD_FILES}/$name
  case $file in ${STATIC_PODS}/*) list_containers \${name%.yaml} >${FOLDER}/$name.containers;; esac
done
echo $in_files >${UNPROVEN}
sync ${UNPROVEN} ${OLD_FILES}/* ${NEW_FILES}/*
trap roll_back EXIT
trap 'exit 143' TERM
for file in $in_files; do
  name=\${file##*/}
  put ${NEW_FILES}/$name $file
  case $name in
    apiserver.crt) await_certificate || { echo "The API server does not take up the new certificate."; exit 1; };;
    kube-*)
      pod=\${name%.yaml}
      if [ $pod = kube-controller-manager ]; then seconds=20; else seconds=2; fi
      await_pod $pod "$(cat ${FOLDER}/$name.containers)" $seconds || { show_pod $pod; exit 1; };;
    config.yaml)
      restart_kubelet
      await_kubelet || { echo "The kubelet does not start."; show_journals; exit 1; }
      [ ! -e ${STATIC_PODS}/kube-apiserver.yaml ] || await_pod kube-apiserver "" 2 ||
        { echo "The kubelet does not report kube-apiserver as ready."; show_journals; exit 1; };;
  esac
done
rm ${UNPROVEN}
# These lose their leases while the API server is away, and start again.
case $in_files in *kube-apiserver*) for pod in kube-controller-manager kube-scheduler; do await_pod $pod "" 0 || true; done;; esac`,
};
