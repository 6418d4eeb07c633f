// Reads `spec.members` and `spec.isolateNetwork` back from the objects that stand for them.
import { qualifiedName } from "../../../clients/kubernetes/objects";
import { type JsonObject, valueAt } from "../../../common/json";
import { quote } from "../../../common/text";
import {
  type ConversionContext,
  type Draft,
  indexByName,
  metadataText,
  type Report,
} from "../../../framework/commands/convert";
import { TENANT_LABEL } from "./label";
import { ISOLATION_NAME, listAt, MEMBERS_NAME, NETWORK_POLICY, readPeers, ROLE_BINDING } from "./objects";

export const ACCESS_KINDS = [ROLE_BINDING, NETWORK_POLICY];

const BINDINGS = indexByName(ROLE_BINDING.kind);
const POLICIES = indexByName(NETWORK_POLICY.kind);

/** Reports what the objects say, or would have said, and the arguments cannot. */
function checkAccessObjects(label: string, binding: unknown, policy: unknown, report: Report): void {
  const path = ["metadata", "labels", TENANT_LABEL];
  const describeMissing = (kind: string, name: string, lack: string): string =>
    `Its ${kind} ${quote(name)} was not read, so the program ${lack}. Give that object too, or write it in.`;
  if (label === "isolated" && !policy) {
    report("warning", path, describeMissing(NETWORK_POLICY.kind, ISOLATION_NAME, "has no allowFrom or allowCidrs"));
  }
  if (!binding && (label !== "isolated" || !policy)) {
    report("warning", path, describeMissing(ROLE_BINDING.kind, MEMBERS_NAME, "has no members"));
  }
  if (listAt(binding, ["subjects"]).some((one) => !["Group", "User"].includes(valueAt(one, ["kind"]) as string))) {
    const cause = `Its ${ROLE_BINDING.kind} ${quote(MEMBERS_NAME)} has subjects other than groups and users`;
    report("error", path, `${cause}, which spec.members would remove. Move them to a binding of their own.`);
  }
}

export function readAccess(draft: Draft, { summarize, report }: ConversionContext): JsonObject {
  const label = metadataText(draft, "labels", TENANT_LABEL);
  if (label === undefined) return {};
  const namespace = draft.args.metadata.name;
  const binding = summarize(BINDINGS).get(qualifiedName({ name: MEMBERS_NAME, namespace }));
  const policy = summarize(POLICIES).get(qualifiedName({ name: ISOLATION_NAME, namespace }));
  checkAccessObjects(label, binding, policy, report);
  const namesOf = (kind: string): unknown[] =>
    listAt(binding, ["subjects"]).flatMap((one) => (valueAt(one, ["kind"]) === kind ? [valueAt(one, ["name"])] : []));
  const peers = readPeers(policy);
  const hasPeers = peers.allowFrom.length + peers.allowCidrs.length > 0;
  return {
    members: binding && {
      groups: namesOf("Group"),
      users: namesOf("User"),
      role: valueAt(binding, ["roleRef", "name"]),
    },
    isolateNetwork: label === "isolated" ? !hasPeers || withoutEmptyLists(peers) : undefined,
  };
}

function withoutEmptyLists(lists: Record<string, string[]>): JsonObject {
  return Object.fromEntries(Object.entries(lists).filter(([, list]) => list.length > 0));
}
