// Creating a cluster from a backup: `kubeadm init` finds the cluster's keys and etcd's data in place, and keeps them.
import { Readable } from "node:stream";
import { timestamp } from "../../../clients/kubernetes/conditions";
import { pathOf } from "../../../clients/kubernetes/objects";
import { FleetError, messageOf } from "../../../common/errors";
import { valueAt } from "../../../common/json";
import { quote } from "../../../common/text";
import { addressOf, isListed, urlHostOf } from "../addresses";
import { hostsOf } from "../hosts";
import { clusterConfigurationOf, renderInitFile } from "../kubeadm";
import { HOSTS_AT_ONCE, onEachHost, type PoolOperation } from "../operation";
import type { InspectedHost } from "../preflight";
import { gatherFacts } from "../preflight/facts";
import type { RemoteHost } from "../remote-host";
import { MACHINE_POOL } from "../schema";
import { joinRecordOf, prepareHost } from "../steps/host";
import { resetHosts } from "../steps/remove";
import { type Backup, KEYS, readArchive, UnusableArchive } from "./archive";
import { archivePathOf, readBackup } from "./observe";
import { RECEIVE_SNAPSHOT, RESTORE, STAGE_FILE } from "./scripts";

/** Beyond any revision that a watcher has seen, so that each lists again. An earlier restore has added as much. */
const REVISIONS_PER_RESTORE = 1_000_000_000;

/** After a restore no master has joined. Those that spec.pool no longer has leave before it. */
export async function dropFormerMasters(operation: PoolOperation): Promise<void> {
  const { args, membership, ssh } = operation;
  const declared = hostsOf(args).map(addressOf);
  const former = Object.entries(membership.hosts).filter(([address]) => !declared.includes(address));
  const reachable = former.flatMap(([address, member]) =>
    isListed(args.forgetHosts, address) ? [] : { address, member },
  );
  await onEachHost(
    "make sure that the cluster is gone from",
    reachable,
    { atOnce: HOSTS_AT_ONCE },
    async ({ address, member }) => {
      const remote = await ssh.open(address, member).catch((error: unknown) => {
        throw new FleetError(`${messageOf(error)} If it is gone for good, add it to forgetHosts.`);
      });
      const { hasEtcdData, claim } = await gatherFacts(remote);
      if (hasEtcdData && claim === membership.claim)
        throw new FleetError(
          'It holds etcd data, and a restore overwrites none. If that can go, run "kubeadm reset" there.',
        );
    },
  );
  await resetHosts(
    operation,
    reachable.map(({ address }) => address),
  );
  for (const [address] of former) delete membership.hosts[address];
  for (const member of Object.values(membership.hosts))
    Object.assign(member, { software: undefined, certificateExpiry: undefined });
}

/** `others` are the masters that join afterwards. */
export async function restoreCluster(
  operation: PoolOperation,
  inspected: InspectedHost,
  { others, selfHosted }: { others: InspectedHost[]; selfHosted: boolean },
): Promise<void> {
  const { args, context, membership } = operation;
  const { remote, address, node } = inspected;
  const backup = await readBackup(context);
  const joining = await prepareHost(operation, inspected);
  const at = timestamp();
  await stageFiles(operation, remote, { ...backup, at }, [...backup.files.keys()]);
  // A joining master gets the keys from kubeadm, and no other file.
  const beyondKeys = [...backup.files.keys()].filter((path) => !KEYS.includes(path));
  for (const other of others) await stageFiles(operation, other.remote, { ...backup, at }, beyondKeys);
  await sendSnapshot(operation, remote, backup);

  const dataDir = valueAt(clusterConfigurationOf(args), ["etcd", "local", "dataDir"]);
  const data = typeof dataDir === "string" ? dataDir : "/var/lib/etcd";
  const ignorePreflightErrors = [...(joining.ignorePreflightErrors ?? []), `DirAvailable-${data.replaceAll("/", "-")}`];
  const count = Math.max(backup.header.restores, membership.cluster?.restore?.count ?? 0) + 1;
  await remote.change(RESTORE, {
    config: renderInitFile(args, { ...joining, ignorePreflightErrors }),
    joined: JSON.stringify({ ...joinRecordOf(operation, inspected), restoredAt: at }),
    data,
    node,
    peer: `https://${urlHostOf(address)}:2380`,
    at,
    count: String(count),
    bump: String((count - backup.header.restores) * REVISIONS_PER_RESTORE),
    pool: selfHosted && pathOf(MACHINE_POOL, args.metadata),
  });
}

/** The snapshot is of no use without its keys. Any other file, and one that the program declares, is the program's. */
async function stageFiles(
  { args }: PoolOperation,
  remote: RemoteHost,
  backup: Backup & { at: string },
  paths: string[],
): Promise<void> {
  const declared = (args.setup?.files ?? []).map(({ path }) => path);
  for (const path of paths.filter((path) => KEYS.includes(path) || !declared.includes(path))) {
    const folder = KEYS.includes(path) || path === backup.header.encryptionFile ? "always" : "missing";
    const input = Readable.from([Buffer.from(backup.files.get(path) ?? []).toString("base64")]);
    await remote.stream(STAGE_FILE, { path: `${backup.at}/${folder}${path}` }, { input });
  }
}

async function sendSnapshot({ context }: PoolOperation, remote: RemoteHost, verified: Backup): Promise<void> {
  const path = archivePathOf(context);
  const { header } = await readArchive(path, (input) => remote.stream(RECEIVE_SNAPSHOT, {}, { input })).catch(
    (error: unknown) => {
      throw error instanceof UnusableArchive ? new FleetError(`${quote(path)} ${error.message}.`) : error;
    },
  );
  if (header.takenAt !== verified.header.takenAt)
    throw new FleetError(`${quote(path)} was replaced meanwhile. Run this again.`);
}
