// Whether the node that was found may be used, and what that would do to it. All of it is pure.
import { valueAt } from "../../common/json";
import { listOf, quote } from "../../common/text";
import type { CloudNode } from "../../clients/gcp/nodes";
import { ownerOf } from "../../clients/kubernetes/annotations";
import { type Finding, note, refusal } from "../../framework/definition";
import { describeOwner } from "../../framework/object/ownership";
import { describeHolding, findCreationLabel, phaseOf } from "./holding";
import { editFor } from "./in-place";
import { CREATION_LABEL } from "./manifest";
import { type Discovery, type Inquiry, unlike } from "./ownership";

/** What an update resets when the program leaves it out, by its path in the API's field mask. */
const RESETS: Record<string, { field: string; read: (node: CloudNode) => unknown }> = {
  description: { field: "spec.description", read: (node) => node.description },
  tags: { field: "spec.tags", read: (node) => node.tags },
  "network_config.enable_external_ips": {
    field: "spec.networkConfig.enableExternalIPs",
    read: (node) => node.networkConfig?.enableExternalIps,
  },
};

/** Who stands between the resource and a foreign node, with the way out. */
function findOwnerProblem(inquiry: Inquiry, found: Discovery): string | undefined {
  const { args, order, owner, formerId } = inquiry;
  const field = args.spec.resourceID ? "spec.resourceID" : "metadata.name";
  const exists = `${field} is ${quote(order.id)}, but ${found.node?.name ?? found.request?.name} already exists`;
  const object = found.holder?.object;
  const holder = object && ownerOf(object);
  if (holder && args.adopt !== holder) {
    return `${exists} and belongs to ${describeOwner({ urn: inquiry.owner }, object)}. Choose another name, or set adopt: ${JSON.stringify(holder)} to take it from that owner.`;
  }
  const label = findCreationLabel(found);
  if (!object && label && label !== formerId && typeof args.adopt !== "string") {
    return (
      `${exists}, and its label ${CREATION_LABEL}=${label} is that of another resource, perhaps in a stack with ` +
      "this one's name. Choose another name. If no stack has the node any longer, take it by setting adopt to its " +
      `last owner's URN, such as ${JSON.stringify(owner)}.`
    );
  }
  if (args.adopt) return undefined;
  return `${exists} and this resource did not make it. Set adopt: true to take it over, or choose another name.`;
}

function findMismatch({ order }: Inquiry, found: Discovery): string | undefined {
  const never = `adopt is set, but adoption never replaces a node, and ${found.name} is not the one asked for`;
  if (found.node?.multisliceNode || found.request?.asksForSeveral) {
    return `${never}: its queued resource holds other nodes too. Choose another name.`;
  }
  if (phaseOf(found) === "lost") return `${never}: ${describeHolding(found)}. Delete it, and a new one is made.`;
  const difference = unlike(order, found);
  return difference && `${never}: ${difference}. Adopt it with its own values, and change them afterwards.`;
}

/** Refuses an adoption that takes what is another's, or that loses anything. Of any other it tells what it does. */
export function checkAdoption(inquiry: Inquiry, found: Discovery): Finding[] {
  const { args, order, adopting } = inquiry;
  if (!found.foreign && !adopting) return [];
  const problem = found.foreign && (findOwnerProblem(inquiry, found) ?? findMismatch(inquiry, found));
  if (problem) return [refusal(problem)];

  const { name, node } = found;
  if (phaseOf(found) === "lost") return [];
  const paths = node ? editFor(order.api, order.settings, node).paths : [];
  if (!node || paths.length === 0) return [note(`${name} exists, and is adopted as it is.`)];
  if (order.api === "v1") return [refuseAdoptingReimage(order.settings.runtimeVersion, node.runtimeVersion)];
  const dropped = Object.entries(RESETS)
    .filter(([path, { field }]) => paths.includes(path) && valueAt(args, field.split(".")) === undefined)
    .map(([, { field, read }]) => `${field} is ${quote(read(node))}`);
  if (dropped.length === 0) return [note(`${name} exists. It is adopted, and its ${listOf(paths)} updated.`)];
  return [
    refusal(
      `Adopting ${name} would drop values that the program does not name: ${listOf(dropped)}. Declare them, adopt ` +
        "it as it is, and edit it afterwards.",
    ),
  ];
}

export function refuseAdoptingReimage(wanted: string | undefined, actual: string | undefined): Finding {
  return refusal(
    `spec.tensorflowVersion is ${quote(wanted)}, but the node runs ${quote(actual)}, and adoption never reimages. ` +
      "Adopt it with its own version, and change that afterwards.",
  );
}
