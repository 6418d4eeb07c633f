// Reads `spec.members` and `spec.isolateNetwork` back from the objects that stand for them.
import { type JsonObject, valueAt } from "../../../common/json";
import { type ConversionContext, type Draft, metadataText } from "../../../framework/commands/convert";
import { TENANT_LABEL } from "./label";
import { ISOLATION_NAME, listAt, MEMBERS_NAME, NETWORK_POLICY, readPeers, ROLE_BINDING } from "./objects";

export const ACCESS_KINDS = [ROLE_BINDING, NETWORK_POLICY];

export function readAccess(draft: Draft, { objectsOf }: ConversionContext): JsonObject {
  const label = metadataText(draft, "labels", TENANT_LABEL);
  if (label === undefined) return {};
  const find = (kind: string, name: string): JsonObject | undefined =>
    objectsOf(kind).find(
      ({ metadata }) =>
        valueAt(metadata, ["name"]) === name && valueAt(metadata, ["namespace"]) === draft.args.metadata.name,
    );
  const binding = find(ROLE_BINDING.kind, MEMBERS_NAME);
  const namesOf = (kind: string): unknown[] =>
    listAt(binding, ["subjects"]).flatMap((one) => (valueAt(one, ["kind"]) === kind ? [valueAt(one, ["name"])] : []));
  const peers = readPeers(find(NETWORK_POLICY.kind, ISOLATION_NAME));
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
