// What a restore runs on the first master, around `kubeadm init`.
import { MASTER_ROLE } from "../../../clients/kubernetes/nodes/node";
import { RESTORE_COUNT_ANNOTATION, RESTORED_AT_ANNOTATION } from "../../../clients/kubernetes/restore";
import { READ_API_PORT } from "../control-plane/paths";
import { type HostScript, STATE } from "../remote-host";
import { initScript, PLACE_STAGED_FILES, STAGED_FILES } from "../steps/scripts";

const WORK = `${STATE}/restore`;

export const STAGE_FILE: HostScript = {
  name: "restore-file",
  minutes: 2,
  script: `
install -d -m 711 ${STATE}
umask 077
mkdir -p "$(dirname "${STAGED_FILES}/$in_path")"
base64 -d >"${STAGED_FILES}/$in_path"`,
};

export const RECEIVE_SNAPSHOT: HostScript = {
  name: "restore-upload",
  minutes: 60,
  script: `rm -rf ${WORK}\ninstall -d -m 700 ${WORK}\ncat >${WORK}/snapshot.db`,
};

/** Hosts have etcdutl only in etcd's image, which kubeadm's preflight pulls. It checks the snapshot's digest. */
const RESTORE_ETCD = `
marker=
trap '[ -z "$marker" ] || kill $marker 2>/dev/null || true; rm -rf $config ${WORK}' EXIT
[ ! -e "$in_data/member" ] || { echo "$in_data holds etcd data. Move it away."; exit 1; }
kubeadm init phase preflight --config $config
name=$(kubeadm config images list --config $config 2>/dev/null | grep '/etcd:')
image=$(ctr -n k8s.io images ls -q | grep -xF -e "$name" -e "docker.io/$name" | head -n 1)
install -d -m 700 "$in_data"
rm -rf "$in_data/restoring"
ctr -n k8s.io run --rm --mount type=bind,src=${WORK},dst=/backup,options=rbind:ro --mount "type=bind,src=$in_data,dst=/data,options=rbind:rw" \\
  "\${image:-$name}" "compute-fleet-restore-$(date +%s)" etcdutl snapshot restore /backup/snapshot.db --data-dir /data/restoring \\
  --name "$in_node" --initial-cluster "$in_node=$in_peer" --initial-advertise-peer-urls "$in_peer" \\
  --initial-cluster-token "$in_at" --bump-revision "$in_bump" --mark-compacted
rm ${WORK}/snapshot.db
mv "$in_data/restoring/member" "$in_data/member"
rmdir "$in_data/restoring"`;

/** Whoever reads the cluster before it has the mark takes the backup for the present, so that is its first write. */
const START_MARKING = `
api() {
  method=$1 path=$2; shift 2
  for part in certificate key; do
    cat /etc/kubernetes/*admin.conf | sed -n "s/.*client-$part-data: //p" | tail -n 1 | base64 -d
  done >${WORK}/client.pem
  ${READ_API_PORT}
  curl -sk -m 30 -o /dev/null -w '%{http_code}' --noproxy '*' --cert ${WORK}/client.pem -X "$method" "$@" "https://localhost:$port$path"
}
mark() {
  patch='{"metadata":{"annotations":{"${RESTORED_AT_ANNOTATION}":"'$in_at'","${RESTORE_COUNT_ANNOTATION}":"'$in_count'"}}}'
  until [ "$(api PATCH /api/v1/namespaces/kube-system -H 'Content-Type: application/merge-patch+json' -d "$patch" 2>/dev/null)" = 200 ]; do sleep 0.2; done
  touch ${WORK}/marked
}
mark &
marker=$!`;

/** Every master starts afresh, so the backup's records of them go. The kubelet registers again when it starts. */
const DROP_MASTERS = `
timeout 120 sh -c 'until [ -e ${WORK}/marked ]; do sleep 0.2; done' ||
  { echo "The API server refuses to annotate the namespace kube-system. Check its admission webhooks."; exit 1; }
marker=
remove() {
  status=$(api DELETE "$1")
  case $status in 200 | 404) ;; *) echo "The API server answers $status to a delete of $1."; exit 1 ;; esac
}
[ -z "$in_pool" ] || remove "$in_pool"
remove '/api/v1/nodes?labelSelector=${MASTER_ROLE}'
systemctl restart kubelet
kubeadm init phase upload-config kubelet --config $config
kubeadm init phase mark-control-plane --config $config`;

export const RESTORE: HostScript = {
  name: "restore",
  minutes: 40,
  script: initScript(RESTORE_ETCD + PLACE_STAGED_FILES + START_MARKING, DROP_MASTERS),
};
