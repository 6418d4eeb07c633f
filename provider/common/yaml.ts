import { stringify } from "yaml";

/** YAML that every parser reads alike: Kubernetes' takes `yes`, `no` and `012` for other types unless they are quoted. */
export function toYaml(value: unknown): string {
  return stringify(value, { compat: "yaml-1.1", aliasDuplicateObjects: false, lineWidth: 0 });
}
