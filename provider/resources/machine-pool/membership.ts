// Reading and saving the record of which hosts belong to a pool.
import { z } from "zod";
import { KEY_PREFIX } from "../../clients/kubernetes/annotations";
import { retryOnConflict } from "../../clients/kubernetes/conflicts";
import { hasStatus } from "../../clients/kubernetes/errors";
import { jsonAnnotation } from "../../clients/kubernetes/json-annotation";
import { isCordonedByUs } from "../../clients/kubernetes/nodes/node";
import type { LiveObject } from "../../clients/kubernetes/objects";
import { FleetError } from "../../common/errors";
import { ifKnown } from "../../framework/unknown";
import { addressOf } from "./addresses";
import { configurationOn } from "./configuration-record";
import type { PoolApplyContext, PoolRequest } from "./context";
import { hostsOf, routeTo } from "./hosts";
import { nodeOf, type Nodes, runningOn } from "./members";
import { maintenanceOf } from "./node-metadata";
import { MACHINE_POOL, type PoolArgs, type PoolMembership } from "./schema";

const essentials = z.object({ claim: z.string(), hosts: z.record(z.string(), z.object({ node: z.string() })) });

const annotation = jsonAnnotation(
  `${KEY_PREFIX}hosts`,
  z.custom<PoolMembership>((value) => essentials.safeParse(value).success),
  () => "Restore it, or remove it to go by the copy in the pool's state.",
);

export function membershipOn(object: LiveObject | undefined): PoolMembership | undefined {
  return annotation.read(object);
}

/** The members, and those that may still be, since another pool has yet to take them. */
export function withLeavingHosts(membership: PoolMembership): PoolMembership {
  return { ...membership, hosts: { ...membership.leaving, ...membership.hosts } };
}

/** What a pool writes on its hosts. A URN alone would not tell it from a pool of the same name in another backend. */
function formatClaim(urn: string, stackId: string | undefined): string {
  return stackId ? `${urn} (stack ${stackId})` : urn;
}

/** The URN in a host's claim. */
export function claimantOf(claim: string): string {
  return claim.replace(/ \(stack [\w-]+\)$/, "");
}

/** Prefers the CR's copy: that is written before any host is touched, so only a backup's is behind the state's. */
export function readMembership(request: PoolRequest): PoolMembership {
  const { object, privateState, urn, stackId, args, prior, isRestored } = request;
  const stored = (isRestored ? privateState.ledger : undefined) ??
    membershipOn(object) ??
    privateState.ledger ?? { claim: formatClaim(urn, stackId), hosts: {} };
  const routes = new Map(ifKnown(() => hostsOf(args).map((host) => [addressOf(host), routeTo(host)] as const)));
  const hosts = Object.entries(stored.hosts)
    // A host that left the spec in controller mode was the operator's to remove.
    .filter(([address]) => prior?.mode !== "controller" || routes.has(address))
    .map(([address, member]) => {
      // A refresh writes to the state alone.
      const {
        editedFlags,
        editedFiles,
        certificateExpiry = member.certificateExpiry,
      } = privateState.ledger?.hosts[address] ?? {};
      return [address, { ...member, ...routes.get(address), editedFlags, editedFiles, certificateExpiry }] as const;
    });
  return { ...stored, hosts: Object.fromEntries(hosts) };
}

/** As the annotation has it. */
export function formatMembership(membership: PoolMembership): string {
  return JSON.stringify(membership, (key, value: unknown) => (key === "editedFiles" ? undefined : value));
}

/** A write whose reply was lost is sent again, so each names its `resourceVersion`, and a late copy changes nothing. */
export async function saveMembership(context: PoolApplyContext, membership: PoolMembership): Promise<void> {
  context.privateState.ledger = membership;
  const uid = context.object.current?.metadata.uid;
  const text = formatMembership(membership);
  await retryOnConflict(async () => {
    const { current } = context.object;
    if (!current || current.metadata.annotations?.[annotation.key] === text) return;
    if (current.metadata.uid !== uid) throw new FleetError("Someone has replaced the pool's object. Run it again.");
    const metadata = {
      uid,
      resourceVersion: current.metadata.resourceVersion,
      annotations: { [annotation.key]: text },
    };
    await context.kube.patch(MACHINE_POOL, current.metadata, { metadata }).catch(async (error: unknown) => {
      if (hasStatus(error, 409)) await context.object.read();
      throw error;
    });
    await context.object.read();
  });
}

/** Copies what the Nodes run into the membership, for a preview that cannot reach them. */
export function recordRunningSoftware(args: PoolArgs, membership: PoolMembership, nodes: Nodes): void {
  for (const member of Object.values(membership.hosts)) {
    const node = nodeOf(args, member, nodes);
    const running = runningOn(node);
    member.inMaintenance = maintenanceOf(node) === undefined ? undefined : true;
    member.stopped = node && configurationOn(node)?.unfinished ? { isCordoned: isCordonedByUs(node) } : undefined;
    member.software = running && { version: running.version, cri: running.cri, settings: running.settings };
  }
}
