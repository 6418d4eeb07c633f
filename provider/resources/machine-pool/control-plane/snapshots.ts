// etcd snapshots hold every Secret of the cluster, so they are kept on its masters and nowhere else.
import { FleetError } from "../../../common/errors";
import { listOf } from "../../../common/text";
import type { ClusterOperation } from "../operation";
import { BACKUPS, type RemoteHost, STATE } from "../remote-host";
import { NoRunningMaster, onRunningMaster } from "./masters";

/** A host that another pool has claimed since is not reset, and its snapshots are not ours. */
const LIST = `
[ "$(cat ${STATE}/claim 2>/dev/null)" = "$in_claim" ] && cd ${BACKUPS} 2>/dev/null || exit 0
for file in *; do
  case $file in *partial) ;; *) [ ! -f "$file" ] || printf '%s\\n' "$file" ;; esac
done`;

const SUM = `sha256sum <"${BACKUPS}/$in_name"`;
const SEND = `base64 <"${BACKUPS}/$in_name"`;
const RECEIVE = `
install -d -m 700 ${BACKUPS}
part="${BACKUPS}/$in_name.partial"
trap 'rm -f "$part"' EXIT
(umask 077; base64 -d >"$part")
[ "$(sha256sum <"$part")" = "$in_sum" ] || { echo "The copy is incomplete." >&2; exit 1; }
sync "$part"
mv "$part" "${BACKUPS}/$in_name"`;

/** Copies the snapshots of a master that is about to be reset to one that is not among those `leaving`. */
export async function copySnapshotsAway(
  operation: ClusterOperation,
  host: RemoteHost,
  leaving: string[],
): Promise<void> {
  const names = (await host.read(LIST, { claim: operation.membership.claim })).split("\n").filter(Boolean);
  if (names.length === 0) return;
  const copyTo = async (receiver: RemoteHost): Promise<void> => {
    for (const name of names) {
      const sum = (await host.read(SUM, { name })).trim();
      await host.pipe(SEND, receiver, RECEIVE, { name, sum });
      operation.context.log.info(
        `Copied the etcd snapshot ${BACKUPS}/${name} from ${host.address} to ${receiver.address}.`,
      );
    }
  };
  try {
    await onRunningMaster(operation, copyTo, ...leaving);
  } catch (error) {
    if (!(error instanceof NoRunningMaster)) throw error;
    throw new FleetError(
      `A reset of ${host.address} would delete the etcd snapshots in ${BACKUPS} (${listOf(names)}), and no master that stays took a copy. ` +
        `${error.message} Move them to a safe place, and run this again.`,
    );
  }
}
