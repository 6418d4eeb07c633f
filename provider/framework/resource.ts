import type { JsonObject, Path } from "../common/json";
import type { Manifest, ObjectRef } from "../clients/kubernetes/objects";
import type { Mode } from "./schema/arguments";
import type { AnyDefinition, AnyShape, Deployed } from "./definition";

export type Args = AnyShape["args"];

/** A resource as the program declares it, once checked. */
export interface Resource {
  definition: AnyDefinition;
  /** Its URN. */
  owner: string;
  args: Args;
  /** `metadata.namespace` came from the kubeconfig, so another runner's kubeconfig must not move the object. */
  namespaceFromContext?: boolean;
  /** `metadata.name` is the default from before an alias, which must not rename the object. */
  nameFromAlias?: boolean;
  /** Where the program passed secrets, beyond the fields that always are. */
  secretPaths?: Path[];
  /** The arguments as written, before defaults. Only a check knows them, and they are not stored. */
  given?: JsonObject;
}

/** A value that a refresh found edited in the cluster. */
export interface Edit {
  at: Path;
  live?: unknown;
}

/** A resource as the state holds it. */
export interface Saved extends Resource, Deployed<AnyShape> {
  secrets: Record<string, string>;
  uid?: string;
  clusterId?: string;
  /** The object lives in the cluster that this resource founded. */
  ownCluster?: boolean;
  /** The CRD was this package's when the mode was decided. */
  ownCrd?: boolean;
  /** Others' writes to the status from before the mode was decided. */
  statusWriters?: string[];
  edits?: Edit[];
  /** Why a refresh left work for the next `up`. */
  drift?: string;
  /** The stored status or record repeats a secret in plain text, so it has to be stored again. */
  exposesSecret?: boolean;
}

export function refOf({ args }: Resource): ObjectRef {
  return { name: args.metadata.name, namespace: args.metadata.namespace };
}

export function directoryOf({ args }: Resource): string | undefined {
  return args.cluster?.renderYamlToDirectory;
}

/** The object that a resource emits, without our marks. */
export function manifestOf(
  { definition, args }: Resource,
  state: { mode: Mode; memory: AnyShape["memory"] },
): Manifest {
  return definition.manifest?.(args, state) ?? { metadata: args.metadata, spec: args.spec };
}
