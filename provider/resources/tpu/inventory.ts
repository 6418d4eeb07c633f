// What `compute-fleet tpus` says of a project's nodes and queued resources: whose each is. All of it is pure.
import { parseResourceName } from "../../clients/gcp/names";
import type { CloudNode, ProjectListing, QueuedResource } from "../../clients/gcp/nodes";
import { type LiveObject, qualifiedName } from "../../clients/kubernetes/objects";
import { stackOf } from "../../framework/commands/status";
import { acceleratorTypeOf, sizeOf } from "./accelerators";
import {
  CREATE_DEADLINE_ANNOTATION,
  CREATION_ANNOTATION,
  CREATION_LABEL,
  NODE_ANNOTATION,
  SUCCESSOR_CREATION_ANNOTATION,
} from "./manifest";
import { TPU_NODE } from "./node/schema";
import { clusterMarkOf, createdAt } from "./observed-node";
import type { TpuArgs } from "./types";
import { TPU_VIRTUAL_MACHINE } from "./virtual-machine/schema";

export const TPU_KINDS = [TPU_NODE, TPU_VIRTUAL_MACHINE];

/** For clocks that differ, and for the clean-up that follows a time-out. */
const GRACE_MS = 5 * 60_000;

export interface TpuObject {
  kind: string;
  object: LiveObject<TpuArgs["spec"] | undefined>;
}

/** The objects as they were after Google was asked, followed by those from before. */
export interface ClusterTpus {
  clusterId: string;
  objects: TpuObject[];
}

export interface TpuRow {
  kind: "node" | "request";
  name: string;
  zone: string;
  id: string;
  state: string;
  createTime?: string;
  acceleratorType?: string;
  chips?: number;
  /** `unfinished` and `no-object` are flagged. */
  finding: "owned" | "creating" | "unfinished" | "no-object" | "unknown";
  owner?: { kind: string; name: string; stack?: string };
  /** Of a create that is running or was killed: when it will count as unfinished. */
  creatingUntil?: string;
  /** Only of what is flagged. */
  deleteCommand?: string;
}

type Verdict = Pick<TpuRow, "finding" | "owner" | "creatingUntil">;
type Made = CloudNode | QueuedResource;

const UNKNOWN_OWNER: Verdict = { finding: "unknown" };
const isFlagged = ({ finding }: Verdict): boolean => finding === "unfinished" || finding === "no-object";

const annotationOf = ({ object }: TpuObject, key: string): string | undefined => object.metadata.annotations?.[key];

function ownedBy({ kind, object }: TpuObject): Verdict {
  return { finding: "owned", owner: { kind, name: qualifiedName(object.metadata), stack: stackOf(object) } };
}

/** The project is left out, since an object may know it by its number, through a reference or as a secret. */
function isNamedBy(made: Made, claimant: TpuObject): boolean {
  const { spec = {}, metadata } = claimant.object;
  const recorded = annotationOf(claimant, NODE_ANNOTATION);
  const named = recorded
    ? parseResourceName(recorded)
    : { zone: spec.zone ?? spec.location, id: spec.resourceID ?? metadata.name };
  const { zone, id } = parseResourceName(made.name);
  return named.zone === zone && named.id === id;
}

/** Only a deadline that has passed tells a killed create from one that is running. */
function judgeClaimed(claimant: TpuObject, creationId: string, now: number): Verdict {
  const owned = ownedBy(claimant);
  const beingMade =
    annotationOf(claimant, SUCCESSOR_CREATION_ANNOTATION) ?? annotationOf(claimant, CREATION_ANNOTATION);
  const end = Date.parse(annotationOf(claimant, CREATE_DEADLINE_ANNOTATION) ?? "") + GRACE_MS;
  if (creationId !== beingMade || Number.isNaN(end) || !owned.owner?.stack) return owned;
  if (now > end) return { ...owned, finding: "unfinished" };
  return { ...owned, finding: "creating", creatingUntil: new Date(end).toISOString() };
}

function judge(made: Made, project: string, { clusterId, objects }: ClusterTpus, now: number): Verdict {
  const label = made.labels?.[CREATION_LABEL];
  const creationId = label ?? createdAt(made);
  const claimant = objects.find((candidate) =>
    [CREATION_ANNOTATION, SUCCESSOR_CREATION_ANNOTATION].some((key) => annotationOf(candidate, key) === creationId),
  );
  if (claimant) return judgeClaimed(claimant, creationId, now);

  const namers = objects.filter((candidate) => isNamedBy(made, candidate));
  const inProject = ({ object }: TpuObject): boolean => object.spec?.projectRef?.external === project;
  // Config Connector's nodes have no label, and neither have released ones.
  const namer = label ? undefined : namers.find(inProject);
  if (namer) return ownedBy(namer);
  // API v1 cannot change a label, so there it outlives a release, and an adoption from another cluster.
  const isLabelCurrent = !("api" in made) || made.api === "v2";
  const isOrphan = label?.startsWith(clusterMarkOf(clusterId)) && isLabelCurrent && namers.length === 0;
  return isOrphan ? { finding: "no-object" } : UNKNOWN_OWNER;
}

const quoteForShell = (word: string): string =>
  /^[\w.:+%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** A queued resource's nodes go only with it. */
function deleteCommandOf(name: string, project: string): string {
  const { zone, id } = parseResourceName(name);
  const [group, ...flags] = name.includes("/queuedResources/") ? ["queued-resources", "--force"] : ["tpu-vm"];
  const words = ["gcloud", "compute", "tpus", group, "delete", id, "--project", project, "--zone", zone, ...flags];
  return words.map(quoteForShell).join(" ");
}

function toRow(made: Made, verdict: Verdict, command: string): TpuRow {
  const isNode = "api" in made;
  const hardware = (isNode ? made : made.settings) ?? {};
  const chips = sizeOf(hardware)?.chips;
  const { zone, id } = parseResourceName(made.name);
  const seconds = made.createTime?.seconds;
  return {
    ...{ kind: isNode ? "node" : "request", name: made.name, zone, id, state: made.state },
    createTime: seconds && new Date(Number(seconds) * 1000).toISOString(),
    acceleratorType: acceleratorTypeOf(hardware),
    chips: chips && chips * (isNode ? 1 : (made.slices ?? 1)),
    ...verdict,
    deleteCommand: isFlagged(verdict) ? command : undefined,
  };
}

/** Google may write a project's number in one name and its id in another. */
const withoutProject = (name: string): string => name.split("/").slice(2).join("/");

/** A row for each node and each queued resource. Without `cluster`, no owner is known. */
export function judgeProject(
  project: string,
  { nodes, requests, unreachable }: ProjectListing,
  cluster: ClusterTpus | undefined,
  now: number,
): TpuRow[] {
  // What one command deletes is judged together.
  const groups = new Map<string, { target: string; request?: QueuedResource; nodes: CloudNode[] }>();
  for (const request of requests)
    groups.set(withoutProject(request.name), { target: request.name, request, nodes: [] });
  for (const node of nodes) {
    const target = node.queuedResource || node.name;
    const group = groups.get(withoutProject(target)) ?? { target, nodes: [] };
    group.nodes.push(node);
    groups.set(withoutProject(target), group);
  }

  const rows = [...groups.values()].flatMap(({ target, request, nodes }) => {
    const members = request ? [request, ...nodes] : nodes;
    // A request's labels never change, so its nodes speak for it: they may have been released or adopted.
    const verdicts = (nodes.length > 0 ? nodes : members).map((made) =>
      cluster ? judge(made, project, cluster, now) : UNKNOWN_OWNER,
    );
    const verdict = verdicts.find((one) => !isFlagged(one)) ?? verdicts[0] ?? UNKNOWN_OWNER;
    const mayHideNodes =
      unreachable.includes(parseResourceName(target).zone) || (request?.state === "ACTIVE" && nodes.length === 0);
    const isLeaving = members.every(({ state }) => state === "DELETING");
    const cautious: Verdict = verdict.owner ? { ...verdict, finding: "owned" } : UNKNOWN_OWNER;
    const final = isFlagged(verdict) && (mayHideNodes || isLeaving) ? cautious : verdict;
    return members.map((made) => toRow(made, final, deleteCommandOf(target, project)));
  });
  return rows.sort((a, b) => `${a.zone} ${a.id} ${a.kind}`.localeCompare(`${b.zone} ${b.id} ${b.kind}`, "en"));
}
