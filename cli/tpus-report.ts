import { chooseSignIn } from "../provider/clients/gcp/access";
import { connectTpuApi } from "../provider/clients/gcp/connect";
import { connect } from "../provider/clients/kubernetes/connect";
import type { Connection } from "../provider/clients/kubernetes/connection";
import { FleetError } from "../provider/common/errors";
import { Deadline } from "../provider/common/wait";
import { type ClusterTpus, judgeProject, TPU_KINDS, type TpuObject, type TpuRow } from "../provider/resources/tpu/cli";

const TIMEOUT_MS = 5 * 60_000;

/** What `compute-fleet tpus --json` prints. */
export interface TpuReport {
  project: string;
  tpus: TpuRow[];
  /** The zones that Google could not list. */
  unreachable: string[];
  /** Why no owner is known. */
  notChecked: string[];
}

async function readCluster(connection: Connection): Promise<ClusterTpus> {
  const kube = await connect(connection);
  const lists = TPU_KINDS.map(async (kind) =>
    (await kube.list<TpuObject["object"]>(kind)).map((object) => ({ kind: kind.kind, object })),
  );
  const [clusterId, ...objects] = await Promise.all([kube.clusterId(), ...lists]);
  return { clusterId, objects: objects.flat() };
}

/** Writes nothing. Without a `connection` it asks no cluster. */
export async function readTpuReport(project: string, connection?: Connection, now?: number): Promise<TpuReport> {
  const notChecked: string[] = [];
  const tryReadCluster = async (): Promise<ClusterTpus | undefined> => {
    try {
      return connection && (await readCluster(connection));
    } catch (error) {
      if (!(error instanceof FleetError)) throw error;
      return void notChecked.push(error.message);
    }
  };

  // An object is written before its node and deleted after it, so one of the two reads has the owner of each node.
  const before = await tryReadCluster();
  const api = await connectTpuApi("v2", chooseSignIn({}, { project }, process.env), new Deadline(TIMEOUT_MS));
  const listing = await api.listProject(project);
  const after = before && (await tryReadCluster());
  const cluster = before && after && { ...after, objects: [...after.objects, ...before.objects] };
  const tpus = judgeProject(project, listing, cluster, now ?? Date.now());
  return { project, tpus, unreachable: listing.unreachable, notChecked };
}
