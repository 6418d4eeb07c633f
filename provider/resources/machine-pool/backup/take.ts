// Takes a backup off a master. It needs only SSH, and writes nothing on the host.
import { PassThrough } from "node:stream";
import { parse } from "yaml";
import { timestamp } from "../../../clients/kubernetes/conditions";
import { HostKeyChanged } from "../../../clients/ssh/dial";
import { FleetError, messageOf } from "../../../common/errors";
import type { PoolReadContext } from "../context";
import { isLocalEtcdHealthy, STREAM_SNAPSHOT } from "../control-plane/etcd";
import { isLeftAlone, isMaster } from "../hosts";
import { readMembership } from "../membership";
import { type PoolOperation, withPoolOperation } from "../operation";
import { joinedAnotherCluster } from "../preflight/checks";
import { readCaCertHashes } from "../preflight/facts";
import { indent, type RemoteHost } from "../remote-host";
import { type Backup, type BackupHeader, FORMAT, KEYS, MAX_FILE_BYTES, writeArchive } from "./archive";
import { findOutputFile, replaceArchive } from "./output-file";
import { decodeSnapshot } from "./snapshot-stream";
import { COMPONENTS, describeStaticPods, listNamedFiles, type StaticPod, type StaticPods } from "./static-pods";

type Operation = PoolOperation<PoolReadContext>;

export interface TakenBackup extends Backup {
  /** The master that it came from. */
  address: string;
  snapshotBytes: number;
}

const READ_FILE = `
[ -f "$in_path" ] || exit 0
[ "$(wc -c <"$in_path")" -le ${MAX_FILE_BYTES} ] || { echo "$in_path is larger than the ${MAX_FILE_BYTES} bytes that a backup takes of one file." >&2; exit 1; }
base64 <"$in_path"`;
const READ_ENDPOINT = "sed -n 's|.*server: https://||p' /etc/kubernetes/admin.conf";

export async function takeBackup(context: PoolReadContext, output: string): Promise<TakenBackup> {
  const { args, mode } = context.request;
  const membership = readMembership(context.request);
  if (!isMaster(args)) throw new FleetError("It is a pool of workers. Name a pool of masters.");
  if (mode !== "direct") throw new FleetError("An operator runs its hosts, so use that operator's backup.");
  if (!membership.cluster) throw new FleetError('It has no cluster yet. Run "pulumi up" first.');
  const file = await findOutputFile(output);

  let taken: TakenBackup | undefined;
  await withPoolOperation(context, membership, async (operation) => {
    const remote = await chooseMaster(operation, { needsQuorum: file.exists });
    const backup = await readFiles(operation, remote);
    await replaceArchive(file.path, async (archive) => {
      const text = new PassThrough();
      const receive = async (): Promise<void> => {
        const snapshot = await decodeSnapshot(text);
        await writeArchive(backup, snapshot, archive);
        taken = { ...backup, address: remote.address, snapshotBytes: snapshot.size };
      };
      await Promise.all([remote.stream(STREAM_SNAPSHOT, {}, { output: text }), receive()]);
    });
  });
  return taken as TakenBackup;
}

/** A member without a quorum may be far behind, so its data is worth saving but replaces no other backup. */
async function chooseMaster(operation: Operation, { needsQuorum }: { needsQuorum: boolean }): Promise<RemoteHost> {
  const { args, membership, ssh, context } = operation;
  const failures: string[] = [];
  let isolated: RemoteHost | undefined;
  for (const [address, member] of Object.entries(membership.hosts)) {
    if (isLeftAlone(args, address)) continue;
    try {
      const remote = await ssh.open(address, member);
      if (joinedAnotherCluster(await readCaCertHashes(remote), membership))
        throw new FleetError("It has joined another cluster.");
      if (await isLocalEtcdHealthy(remote)) return remote;
      isolated ??= remote;
      failures.push(`${address}: its etcd has no quorum. To save its data all the same, name a new file.`);
    } catch (error) {
      if (error instanceof HostKeyChanged) throw error;
      failures.push(`${address}: ${messageOf(error)}`);
    }
  }
  if (!isolated || needsQuorum)
    throw new FleetError(["No master has a working etcd, so nothing was written.", ...failures.map(indent)].join("\n"));
  context.log.warn(`etcd is not healthy on ${isolated.address}, so the backup may lack the latest changes.`);
  return isolated;
}

async function readFiles({ args, membership }: Operation, remote: RemoteHost): Promise<Backup> {
  const readFile = async (path: string): Promise<Buffer> =>
    Buffer.from(await remote.read(READ_FILE, { path }), "base64");
  const pods = {} as StaticPods;
  for (const name of COMPONENTS)
    pods[name] = parse(await remote.read('cat "/etc/kubernetes/manifests/$in_name.yaml"', { name })) as StaticPod;
  const header: BackupHeader = {
    format: FORMAT,
    takenAt: timestamp(),
    clusterId: membership.cluster?.id ?? "",
    clusterName: args.spec.clusterName ?? "",
    endpoint: (await remote.read(READ_ENDPOINT)).trim(),
    restores: membership.cluster?.restore?.count ?? 0,
    ...describeStaticPods(pods),
  };

  const files = new Map<string, Buffer>();
  for (const path of new Set([...KEYS, ...listNamedFiles(pods)])) {
    const content = await readFile(path);
    if (content.length > 0) files.set(path, content);
    else if (KEYS.includes(path) || path === header.encryptionFile)
      throw new FleetError(`${remote.address} lacks ${path}, without which no backup can be restored. Put it back.`);
  }
  return { header, files };
}
