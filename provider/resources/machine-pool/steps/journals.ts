// kubeadm can only say that the kubelet is not running. The cause is in the journals.
import { FleetError, messageOf } from "../../../common/errors";
import { KUBELET_CONFIG_FILE } from "../control-plane/paths";
import { indent, type RemoteHost } from "../remote-host";

/**
 * Shell functions that print the last distinct errors of each. Until kubeadm has configured it, a kubelet fails all the
 * time, and until there is a network plugin both complain of that.
 */
export const SHOW_JOURNALS = `
show_errors() {
  unit=$1 pattern=$2; shift 2
  journalctl --sync 2>/dev/null || true
  journalctl -u "$unit" -b -n 500 -o cat --no-pager "$@" 2>/dev/null | grep -E "$pattern|Failed at step|^panic" |
    grep -Ev 'cni plugin not initialized|no network config found' |
    sed -E -e 's/^[EF][0-9]{4} [^]]*\\] //' -e 's/^time="[^"]*" //' | tac | awk '!seen[$0]++' | head -n 4 | tac |
    cut -c 1-500 | sed "s/^/$unit: /"
}
show_containerd_journal() { show_errors containerd 'level=(error|fatal)|failed to load plugin|^containerd: '; }
show_journals() {
  show_containerd_journal
  show_errors kubelet '^[EF][0-9]{4} |^Error' --since "@$(stat -c %Y ${KUBELET_CONFIG_FILE})"
}`;

/**
 * Defines `run_kubeadm`, which needs `$config`. kubeadm would wait four minutes for a kubelet that keeps failing. One
 * failure proves nothing, since a first start may lose a race for its cgroups.
 */
export const RUN_KUBEADM = `${SHOW_JOURNALS}
has_started_kubelet() { [ -n "$(find ${KUBELET_CONFIG_FILE} -newer $config 2>/dev/null)" ]; }
await_crash_loop() {
  least= failed=0
  while sleep 2; do
    has_started_kubelet || continue
    unit=$(systemctl show -p NRestarts -p ActiveState kubelet)
    restarts=\${unit#*NRestarts=}; restarts=\${restarts%%[!0-9]*}
    [ "\${least:-$restarts}" -lt "$restarts" ] || least=$restarts
    case $unit in *ActiveState=failed*) failed=$((failed + 1)) ;; *) failed=0 ;; esac
    if [ "$restarts" -ge $((least + 3)) ] || [ $failed -ge 5 ]; then return; fi
  done
}
run_kubeadm() {
  kubeadm "$@" &
  kubeadm=$!
  { await_crash_loop; echo "The kubelet fails each time that it starts."; kill $kubeadm; } &
  watcher=$!
  code=0
  wait $kubeadm 2>/dev/null || code=$?
  kill $watcher 2>/dev/null || true
  [ $code != 0 ] || return 0
  ! has_started_kubelet || show_journals
  exit 1
}`;

/** Adds the host's journals to the error of a wait for its Node. */
export async function withJournals(remote: RemoteHost, wait: Promise<void>): Promise<void> {
  try {
    await wait;
  } catch (error) {
    const journals = await remote.read(`${SHOW_JOURNALS}\nshow_journals`).catch(() => "");
    throw journals ? new FleetError(`${messageOf(error)}\n${indent(remote.redact(journals))}`) : error;
  }
}
