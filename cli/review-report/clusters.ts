// Finds the cluster of each resource. A cluster is read only once it has proved to be the one in the state.
import type { Connection } from "../../provider/clients/kubernetes/connection";
import type { Kube } from "../../provider/clients/kubernetes/connect";
import { FleetError } from "../../provider/common/errors";
import { type Desired, directoryOf } from "../../provider/framework/resource";
import { Clusters } from "../../provider/framework/stores/clusters";
import { startsSelfHosted } from "../../provider/framework/stores/open";
import { titleOf } from "../../provider/framework/urn";
import { CachedKube } from "./cached-kube";
import { Timeline } from "./cluster-view";
import { type Cluster, readArgs, resourceOf, type Row } from "./rows";

const SECRET_CONNECTION =
  "Its kubeconfig is a secret, which the preview does not show. Point KUBECONFIG or --kubeconfig at it.";

/** `undefined` if it is secret or unknown. */
function connectionOf(resource: Desired): Connection | undefined {
  if (startsSelfHosted(resource)) return undefined;
  return readArgs(resource, ({ cluster }) => ({ kubeconfig: cluster?.kubeconfig, context: cluster?.context }));
}

const spell = (row: Row): string => {
  const { cluster } = resourceOf(row).args;
  return JSON.stringify([cluster?.kubeconfig, cluster?.context, startsSelfHosted(resourceOf(row))]);
};

/** A resource with no record of its cluster is in that of the others which spell their connection alike, if they agree. */
function groupByCluster(rows: readonly Row[]): { id?: string; rows: Row[] }[] {
  const idsBySpelling = new Map<string, Set<string>>();
  for (const row of rows) {
    const ids = idsBySpelling.get(spell(row)) ?? new Set();
    idsBySpelling.set(spell(row), row.prior?.clusterId ? ids.add(row.prior.clusterId) : ids);
  }
  const groups = new Map<string, { id?: string; rows: Row[] }>();
  for (const row of rows) {
    const ids = [...(idsBySpelling.get(spell(row)) ?? [])];
    const id = row.prior?.clusterId ?? (ids.length === 1 ? ids[0] : undefined);
    const group = groups.get(id ?? spell(row)) ?? { id, rows: [] };
    groups.set(id ?? spell(row), group);
    group.rows.push(row);
  }
  return [...groups.values()];
}

function findContext(rows: readonly Row[]): string | undefined {
  return rows.map((row) => readArgs(resourceOf(row), ({ cluster }) => cluster?.context)).find(Boolean);
}

async function reachRecorded(clusters: Clusters, id: string, rows: Row[], given: Connection): Promise<Kube> {
  const context = findContext(rows);
  if (given.context) return clusters.reach(given, id);
  if (given.kubeconfig) {
    // One file may hold all of the plan's clusters, or only this one, under another name.
    return clusters.reach({ ...given, context }, id).catch(() => clusters.reach(given, id));
  }
  const known = rows.map((row) => connectionOf(resourceOf(row))).find(Boolean);
  if (known) return clusters.reachRecorded(known, id);
  return clusters.reachRecorded({ context }, id).catch((error: unknown) => {
    throw error instanceof FleetError ? new FleetError(SECRET_CONNECTION) : error;
  });
}

/** Where the state has nothing yet, the cluster is the one that the program names, as it is for the deployment. */
function reachNew(clusters: Clusters, rows: Row[], given: Connection, lacksSames: boolean): Promise<Kube> {
  const connection = rows[0] && connectionOf(resourceOf(rows[0]));
  if (!connection)
    throw new FleetError("Its connection is secret or not known yet, and the state has no record of it.");
  if (lacksSames || rows.some(({ prior }) => prior)) {
    throw new FleetError("The plan does not show which cluster the state is in. Add --show-sames to the preview.");
  }
  const isAmbient = !connection.kubeconfig && !connection.context;
  return clusters.reach(isAmbient ? given : connection, undefined);
}

/** Sets each row's `cluster`. One with nothing to change is not contacted. */
export async function connectClusters(rows: Row[], given: Connection, lacksSames: boolean): Promise<Cluster[]> {
  const clusters = new Clusters();
  const isInCluster = ({ prior, desired }: Row): boolean => [prior, desired].some((side) => side && !directoryOf(side));
  const groups = groupByCluster(rows.filter(isInCluster));
  const contexts = groups.map((group) => findContext(group.rows));
  const changing = groups.filter((group) => group.rows.some(({ op }) => op !== "same"));
  const connecting = changing.map(async ({ id, rows }) => {
    const cluster: Cluster = { rows, timeline: new Timeline() };
    try {
      const kube = await (id ? reachRecorded(clusters, id, rows, given) : reachNew(clusters, rows, given, lacksSames));
      cluster.kube = new CachedKube(kube);
    } catch (error) {
      if (!(error instanceof FleetError)) throw error;
      cluster.obstacle = error.message;
    }
    if (groups.length > 1) {
      // kubeadm gives the context of every cluster the same name.
      const context = findContext(rows);
      const isDistinct = contexts.filter((other) => other === context).length === 1;
      const address = (isDistinct ? context : undefined) ?? cluster.kube?.target.server;
      cluster.name = address ?? `of ${titleOf(rows[0]?.urn ?? "")}`;
      for (const row of rows) row.clusterName = address;
    }
    for (const row of rows) row.cluster = cluster;
    return cluster;
  });
  return Promise.all(connecting);
}
