// Whether the node that was found may be used. All of it is pure.
import { nodeName, parseResourceName } from "../../clients/gcp/names";
import type { CloudNode } from "../../clients/gcp/nodes";
import { ownerOf } from "../../clients/kubernetes/annotations";
import { formatPath, type Path, valueAt } from "../../common/json";
import { listOf, quote } from "../../common/text";
import { type Diagnostic, error } from "../../framework/diagnostics";
import type { DeployRequest } from "../../framework/hooks";
import { describeOwner } from "../../framework/object/ownership";
import { namesOwner } from "../../framework/urn";
import { nodeIdOf, nodeIdPath } from "./desired-node";
import { describeMismatches, immutableValuesOf } from "./immutable-values";
import { computeEdit } from "./in-place";
import { CREATION_LABEL } from "./manifest";
import type { GoogleObservation } from "./observe";
import { describeNode, findCreationLabel, phaseOf } from "./observed-node";
import type { FoundNode } from "./ownership";
import type { DesiredNode, TpuTypes } from "./types";

type Request = DeployRequest<TpuTypes>;

/** What an update resets when the program leaves it out. `mask` is its name in the API's field mask. */
const RESETS: { mask: string; path: Path; read: (node: CloudNode) => unknown }[] = [
  { mask: "description", path: ["spec", "description"], read: (node) => node.description },
  { mask: "tags", path: ["spec", "tags"], read: (node) => node.tags },
  {
    mask: "network_config.enable_external_ips",
    path: ["spec", "networkConfig", "enableExternalIPs"],
    read: (node) => node.networkConfig?.enableExternalIps,
  },
];

/** Refuses an adoption that takes what is another's, or that drops a value. */
export function checkNodeAdoption(request: Request, { found, desired }: GoogleObservation): Diagnostic[] {
  if (!found || (!found.foreign && !request.adopting)) return [];
  const problem = found.foreign && (findOwnerProblem(request, found) ?? findMismatch(desired, found));
  if (problem) return [error(nodeIdPath(request.args), problem)];

  const { name, node } = found;
  if (!node || phaseOf(found) === "lost") return [];
  const { paths } = computeEdit(desired.api, desired.settings, node);
  const dropped = RESETS.filter(({ mask, path }) => paths.includes(mask) && valueAt(request.args, path) === undefined);
  if (!dropped[0]) return [];
  const values = dropped.map(({ path, read }) => `${formatPath(path)} is ${quote(read(node))}`);
  return [
    error(
      dropped[0].path,
      `Adopting ${name} would drop values that the program does not name: ${listOf(values)}. Declare them, adopt ` +
        "it as it is, and edit it afterwards.",
    ),
  ];
}

/** A node that the state does not describe, such as a killed run's, must not be passed off as what is asked for now. */
export function* checkOwnNodeMatches({ prior }: Request, google: GoogleObservation): Iterable<Diagnostic> {
  const { found, desired, mayBeForcedReplacement } = google;
  if (!found || found.foreign || mayBeForcedReplacement || phaseOf(found) === "lost") return;
  if (prior?.mode === "direct" && parseResourceName(found.name).project === desired.project) return;
  const difference = describeDifference(desired, found);
  if (!difference) return;
  yield error(
    ["spec"],
    `This resource already has the node ${found.name}, but ${difference}. ` +
      "Deploy with the node's own values first, and change them afterwards to replace it.",
  );
}

/** Why `adopt` does not suffice to take a foreign node, with the way out. */
function findOwnerProblem({ args, urn, replaces }: Request, found: FoundNode): string | undefined {
  const existing = found.node?.name ?? found.queued?.name;
  const exists = `${formatPath(nodeIdPath(args))} is ${quote(nodeIdOf(args))}, but ${existing} already exists`;
  const object = found.claimedBy?.object;
  const owner = object && ownerOf(object);
  if (owner && !namesOwner(args.adopt, owner)) {
    return `${exists} and belongs to ${describeOwner({ urn }, object)}. Choose another name, or set adopt: ${JSON.stringify(owner)} to take it from that owner.`;
  }
  const label = findCreationLabel(found);
  if (!object && label && label !== replaces?.privateState.creationId && typeof args.adopt !== "string") {
    return (
      `${exists}, and its label ${CREATION_LABEL}=${label} is that of another resource, perhaps in a stack with ` +
      "this one's name. Choose another name. If no stack has the node any longer, take it by setting adopt to its " +
      `last owner's URN, such as ${JSON.stringify(urn)}.`
    );
  }
  if (args.adopt) return undefined;
  return `${exists} and this resource did not make it. Set adopt: true to take it over, or choose another name.`;
}

function findMismatch(desired: DesiredNode, found: FoundNode): string | undefined {
  const never = `adopt is set, but adoption never replaces a node, and ${found.name} is not the one asked for`;
  if (found.node?.multisliceNode || found.queued?.asksForSeveral) {
    return `${never}: its queued resource holds other nodes too. Choose another name.`;
  }
  if (phaseOf(found) === "lost") return `${never}: ${describeNode(found)}. Delete it, and a new one is made.`;
  const difference = describeDifference(desired, found);
  return difference && `${never}: ${difference}. Adopt it with its own values, and change them afterwards.`;
}

/** How the node differs from the desired one in what cannot change, as a clause. */
function describeDifference(desired: DesiredNode, { name, node, queued }: FoundNode): string | undefined {
  const { project, id } = parseResourceName(name);
  if (project !== desired.project || id !== desired.id) return `it is not ${nodeName(desired)}`;
  const settings = node ?? queued?.settings;
  if (!settings) return undefined;
  const wanted = immutableValuesOf(desired.settings, desired.api, project);
  return listOf(describeMismatches(wanted, immutableValuesOf(settings, node?.api ?? "v2", project))) || undefined;
}
