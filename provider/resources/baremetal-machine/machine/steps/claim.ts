import pLimit from "p-limit";
import { quote } from "../../../../common/text";
import { qualifiedName } from "../../../../clients/kubernetes/objects";
import { assertNamesThisCluster } from "../../cluster-name";
import {
  describeStandings,
  holderOf,
  INVENTORY,
  type Inventory,
  marksOf,
  NO_OWNER,
  standingOf,
  withMarks,
} from "../../inventory";
import { membersOf } from "../../pool/manifest";
import { type LivePool, POOL } from "../../pool/schema";
import { listEverywhere, standingsOf, surveyHostsAndSecrets } from "../../survey";
import { type Claim, type Host, inspect, markHost, recordedClaim } from "../host";
import type { Job } from "../job";
import { Setback } from "../setback";

export async function findPool({ kube, pool: ref }: Job): Promise<LivePool> {
  const pool = await kube.get<LivePool>(POOL, ref);
  if (pool && !pool.metadata.deletionTimestamp) return pool;
  throw new Setback(
    "PoolMissing",
    `spec.machineInventoryPoolRef.name is ${quote(ref.name)}, but the namespace ${quote(ref.namespace)} has no such MachineInventoryPool. Create it, or correct the name.`,
  );
}

async function claimFirstFree({ kube, machine }: Job, pool: LivePool): Promise<Inventory> {
  const { name, namespace } = pool.metadata;
  const survey = await surveyHostsAndSecrets(kube, namespace);
  const standings = standingsOf(name, membersOf(pool), survey);

  for (const [index, member] of standings.entries()) {
    if (member.state !== "available") continue;
    const around = { ...survey, pool: name };
    const claim: Claim = { hostname: member.hostname ?? member.name };
    const marks = {
      pool: name,
      state: "Allocated",
      cluster: pool.spec?.clusterName,
      clusterApiMachine: machine.name,
      machine: machine.name,
      claim: JSON.stringify(claim),
      fault: undefined,
    };
    const inventory = await kube.update<Inventory>(INVENTORY, { name: member.name, namespace }, (current) =>
      standingOf(member, current, around).state === "available" ? withMarks(current, marks) : undefined,
    );
    if (inventory && marksOf(inventory).machine === machine.name) return inventory;
    standings[index] = standingOf(member, inventory, around);
  }
  throw new Setback(
    "PoolExhausted",
    `spec.machineInventoryPoolRef.name is ${quote(name)}, which has no free host. ${describeStandings(standings)} Add a host to the pool, put an unavailable one back, or remove a machine.`,
  );
}

/** Takes the first free host in the pool's order. The compare-and-swap decides; the queue only saves conflicts. */
export async function claimHost(job: Job): Promise<Host> {
  const { kube, context } = job;
  const pool = await findPool(job);
  await assertNamesThisCluster(context, pool);
  const inTurn = context.shared(`claims ${await kube.clusterId()} ${qualifiedName(job.pool)}`, () => pLimit(1));
  const host = await inspect(kube, await inTurn(claimFirstFree, job, pool));
  await job.report(host);
  return host;
}

/** Every machine claims and then looks, so of two whose hosts have one hostname, at least one sees the other and yields. */
export async function assertHostnameIsFree(job: Job, host: Host): Promise<void> {
  const { kube, machine } = job;
  const { hostname } = host.claim;
  const inventories = await listEverywhere<Inventory>(kube, INVENTORY, machine.namespace, { metadataOnly: true });
  const rival = inventories.find(
    (other) =>
      other.metadata.uid !== host.inventory.metadata.uid &&
      holderOf(other) &&
      recordedClaim(other)?.hostname === hostname,
  );
  if (!rival) return;
  await markHost(kube, machine, host, { ...NO_OWNER, state: "Available" });
  job.host = undefined;
  throw new Setback(
    "HostnameTaken",
    `The host ${quote(host.name)} has the hostname ${quote(hostname)}, as the claimed host ${qualifiedName(rival.metadata)} has, so both would be one Node. Give it another hostname in the pool ${quote(job.pool.name)}.`,
  );
}
