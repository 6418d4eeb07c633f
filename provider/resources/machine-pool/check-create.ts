// The new half of a replacement is tried as far as it can be, while the old pool still runs.
import { FleetError } from "../../common/errors";
import { qualifiedName } from "../../clients/kubernetes/objects";
import { discover } from "../../clients/kubernetes/nodes/discovery";
import { controlPlaneVersion } from "./control-plane/configuration";
import { skew } from "./guards";
import { addressOf, founds, isMaster } from "./hosts";
import type { HostJob } from "./job";
import { serverVersion } from "./live-rules";
import { poolOf } from "./node-marks";
import { activeHosts, deployed } from "./plan";
import { preflight } from "./preflight";
import { listNodes, targetCluster } from "./target";

/** It finds the cluster, logs in to every host and runs the preflight, as if the old pool had given up its hosts. */
export async function checkCreate(job: HostJob): Promise<void> {
  const { args, context } = job;
  const { replaces } = context;
  const leaving = args.onDelete === "release" ? undefined : replaces;
  const former = leaving?.mode === "direct" ? leaving.memory.ledger : undefined;
  const ledger = { claim: former?.claim ?? job.ledger.claim, hosts: {} };
  // What an operator leaves on a host cannot be known.
  const join = activeHosts(args).filter(
    (host) => leaving?.mode !== "controller" || !(addressOf(host) in deployed(leaving)),
  );
  const work = { join, upgrade: [], remove: [] };
  if (founds(args)) return void (await preflight({ ...job, ledger }, work, { nodes: new Map() }));

  const kube = await targetCluster(context, job.ledger);
  if (activeHosts(args).length === 0) return;
  const discovery = await discover(kube);
  const problem = skew(args, await (isMaster(args) ? controlPlaneVersion(kube) : serverVersion(kube)), true);
  if (problem) throw new FleetError(problem);

  const pool = leaving && qualifiedName(leaving.args.metadata);
  const nodes = new Map([...(await listNodes(kube))].filter(([, node]) => !pool || poolOf(node) !== pool));
  const caCertHashes = [...discovery.caCertHashes, ...(former?.cluster?.authorities ?? [])];
  await preflight({ ...job, ledger }, work, { nodes, discovery: { ...discovery, caCertHashes } });
}
