// The keys in an API server's EncryptionConfiguration.
import { parseDocument } from "yaml";
import { valueAt } from "../../../common/json";

export interface EncryptionKey {
  name: string;
  secret: string;
}

/** Those that objects are written with: the first key of each resource's first provider. KMS and `identity` have none. */
export function listWriteKeys(text: string): EncryptionKey[] {
  const resources = valueAt(parseDocument(text).toJS(), ["resources"]);
  return (Array.isArray(resources) ? resources : []).flatMap((resource) =>
    ["aescbc", "aesgcm", "secretbox"].flatMap(
      (type) => (valueAt(resource, ["providers", 0, type, "keys", 0]) as EncryptionKey | undefined) ?? [],
    ),
  );
}
