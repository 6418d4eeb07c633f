// All that can be known of a replacement's new machine while the old one is still whole.
import { FleetError } from "../../../../common/errors";
import { quote } from "../../../../common/text";
import { qualifiedName } from "../../../../clients/kubernetes/objects";
import { isReady } from "../../../../clients/kubernetes/nodes/node";
import { assertNamesThisCluster } from "../../cluster-name";
import { countOf, describeStandings, marksOf } from "../../inventory";
import { membersOf } from "../../pool/manifest";
import type { LivePool } from "../../pool/schema";
import { standingsOf, surveyHostsAndSecrets } from "../../survey";
import { claimedHostsOf, isRetired } from "../host";
import type { Job } from "../job";
import { findPool } from "./claim";
import { resolve } from "./resolve";

/** Whether the old machine's delete leaves its host free in this pool. */
async function freesOwnHost({ kube, args, context }: Job, pool: LivePool): Promise<boolean> {
  const old = context.replaces?.args.metadata;
  if (!old || old.namespace !== pool.metadata.namespace || args.onDelete === "release") return false;
  return (await claimedHostsOf(kube, old)).some(({ name, inventory, node }) => {
    const mayBeDead = args.forgetHost && !(node && isReady(node));
    return membersOf(pool).some((member) => member.name === name) && !isRetired(inventory) && !mayBeDead;
  });
}

/** Replacements of one deployment are all checked before any claims a host, so each counts those before it. */
async function assertFreeHost(job: Job, pool: LivePool): Promise<void> {
  if (await freesOwnHost(job, pool)) return;
  const { kube, context, machine } = job;
  const key = `replacements ${await kube.clusterId()} ${qualifiedName(job.pool)}`;
  const admitted = context.shared(key, () => new Set<string>());
  const survey = await surveyHostsAndSecrets(kube, machine.namespace);
  const hosts = membersOf(pool).flatMap(({ name }) => survey.inventories.get(name) ?? []);
  const served = new Set(hosts.map((host) => marksOf(host).machine));
  const ahead = [...admitted].filter((name) => !served.has(name)).length;
  const standings = standingsOf(job.pool.name, membersOf(pool), survey);
  if (countOf(standings, "available") <= ahead) {
    throw new FleetError(
      `spec.machineInventoryPoolRef.name is ${quote(job.pool.name)}, which has no free host for the replacement` +
        `${ahead > 0 ? ` after the ${ahead} ahead of it` : ""}. ${describeStandings(standings)} Add a host to the pool.`,
    );
  }
  admitted.add(machine.name);
}

export async function assertCreatable(job: Job): Promise<void> {
  const pool = await findPool(job);
  await assertNamesThisCluster(job.context, pool);
  await resolve(job);
  await assertFreeHost(job, pool);
}
