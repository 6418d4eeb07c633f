// Taking over a host that is already installed, by adoption or from an operator.
import { listOf, quote } from "../../../common/text";
import { type Finding, refusal, warning } from "../../../framework/definition";
import { plainVersion } from "../../../clients/kubernetes/nodes/versions";
import { allocationOf } from "../inventory";
import { type ClaimedHost, lacksClaimRecord } from "./host";
import { findRecipeChanges } from "./recipe";
import type { Args } from "./schema";
import { servesElsewhere } from "./status";

const AS_IT_IS = "Take it over as it is, and edit it afterwards.";

/** A host's claim outlives an object that someone deleted, and may belong to any stack. */
export function* checkClaimWithoutObject(args: Args, host: ClaimedHost): Iterable<Finding> {
  const { pool } = allocationOf(host.inventory);
  const wanted = args.spec.machineInventoryPoolRef.name;
  if (!args.adopt) {
    yield refusal(
      `metadata.name is ${quote(args.metadata.name)}, but a machine of that name, whose object is gone, still holds ` +
        `the host ${quote(host.name)}. Run \`pulumi up --refresh\` in its stack, choose another name, or set adopt: true to take that host.`,
    );
  } else if (pool !== undefined && pool !== wanted) {
    yield refusal(
      `spec.machineInventoryPoolRef.name is ${quote(wanted)}, but its host ${quote(host.name)} is in the pool ${quote(pool)}. ${AS_IT_IS}`,
    );
  }
}

/** Adoption never wipes a host, whatever `allowWipe` says. */
export function* checkAdoption(args: Args, host: ClaimedHost): Iterable<Finding> {
  const { name, claim, node } = host;
  const changes = findRecipeChanges(args, claim.recipe);
  if (changes.length > 0) {
    yield refusal(`Adopting it would wipe the host ${quote(name)}, since ${listOf(changes)}. ${AS_IT_IS}`);
  } else if (!node && (claim.joined || lacksClaimRecord(host))) {
    yield refusal(
      `Adopting it would wipe the host ${quote(name)}, which has no Node in this cluster. Restart its kubelet, or ` +
        'adopt it with mode "controller" and hand it over afterwards.',
    );
  }
}

/** An operator keeps no record of what it installed, so the arguments must agree with what the Node tells. */
export function* checkHandover(args: Args, host: ClaimedHost): Iterable<Finding> {
  const { name, node } = host;
  if (!lacksClaimRecord(host)) return;
  if (!node) {
    yield args.allowWipe
      ? warning(`The operator's host ${quote(name)} has no Node in this cluster, so it is wiped and joins it.`)
      : refusal(servesElsewhere(name));
    return;
  }
  const running = node.status?.nodeInfo?.kubeletVersion;
  if (args.version === undefined || !running || plainVersion(running) === plainVersion(args.version)) return;
  yield refusal(`version is ${quote(args.version)}, but the host ${quote(name)} runs ${quote(running)}. ${AS_IT_IS}`);
}
