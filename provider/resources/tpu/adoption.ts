// Whether the node that was found may be used. All of it is pure.
import { isProjectNumber, nodeName, parseResourceName } from "../../clients/gcp/names";
import { ownerOf } from "../../clients/kubernetes/annotations";
import { formatPath } from "../../common/json";
import { countOf, listOf, quote } from "../../common/text";
import { type Diagnostic, error } from "../../framework/diagnostics";
import type { DeployRequest } from "../../framework/hooks";
import { describeOwner } from "../../framework/object/ownership";
import { namesOwner } from "../../framework/urn";
import { alternateIdOf, nodeIdOf, nodeIdPath, PROJECT_PATH } from "./desired-node";
import { describeMismatches, immutableValuesOf } from "./immutable-values";
import { CREATION_LABEL } from "./manifest";
import type { GoogleObservation } from "./observe";
import { describeNode, findCreationLabel, phaseOf } from "./observed-node";
import type { FoundNode } from "./ownership";
import type { DesiredNode, TpuTypes } from "./types";

type Request = DeployRequest<TpuTypes>;

/** Refuses an adoption that takes what is another's, or a node that is not the one asked for. */
export function checkNodeAdoption(request: Request, { found, desired }: GoogleObservation): Diagnostic[] {
  const problem = found?.foreign && (findOwnerProblem(request, found) ?? findMismatch(desired, found));
  return problem ? [error(nodeIdPath(request.args), problem)] : [];
}

/** A node that the state does not describe, such as a killed run's, must not be passed off as what is asked for now. */
export function* checkOwnNodeMatches({ prior }: Request, google: GoogleObservation): Iterable<Diagnostic> {
  const { found, desired, mayBeForcedReplacement } = google;
  if (!found || found.foreign || mayBeForcedReplacement || phaseOf(found) === "lost") return;
  const { project } = parseResourceName(found.name);
  if (prior?.mode === "direct" && project === desired.project) return;
  if (isProjectNumber(project) !== isProjectNumber(desired.project)) {
    yield error(
      PROJECT_PATH,
      `spec.projectRef comes to ${quote(desired.project)}, but Google does not show ${found.name} in that project. ` +
        "Restore the value, or move the TPU with `pulumi up --replace`.",
    );
    return;
  }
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
  if (!found.slices && (found.node?.multisliceNode || found.queued?.asksForSeveral)) {
    return `${never}: its queued resource holds other nodes too. Choose another name.`;
  }
  if (phaseOf(found) === "lost") return `${never}: ${describeNode(found)}. Delete it, and a new one is made.`;
  const difference = describeDifference(desired, found);
  return difference && `${never}: ${difference}. Adopt it with its own values, and change them afterwards.`;
}

/** How the node differs from the desired one in what cannot change, as a clause. */
function describeDifference(desired: DesiredNode, { name, node, queued, slices }: FoundNode): string | undefined {
  const { project, id } = parseResourceName(name);
  if (project !== desired.project || (id !== desired.id && id !== alternateIdOf(desired.id)))
    return `it is not ${nodeName(desired)}`;
  const [has, wants] = [slices?.length ?? 1, desired.slices ?? 1];
  if (has !== wants) return `it has ${countOf(has, "slice")} and not ${wants}`;
  const settings = node ?? queued?.settings;
  if (!settings) return undefined;
  const wanted = immutableValuesOf(desired.settings, desired.api, project);
  return listOf(describeMismatches(wanted, immutableValuesOf(settings, node?.api ?? "v2", project))) || undefined;
}
