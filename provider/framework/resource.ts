// One resource, as the program declares it and as the state holds it.
import type { Manifest, ObjectRef } from "../clients/kubernetes/objects";
import type { Path } from "../common/json";
import type { AnyResourceType } from "./resource-type";
import type { AnyTypes, Prior } from "./types";

export type Args = AnyTypes["args"];

/** A resource as the program declares it, once checked. */
export interface Desired {
  type: AnyResourceType;
  urn: string;
  args: Args;
  /** `metadata.namespace` came from the kubeconfig, so another runner's kubeconfig must not move the object. */
  namespaceFromContext?: boolean;
  /** `metadata.name` is the default from before an alias, which must not rename the object. */
  nameFromAlias?: boolean;
  /** Where the program passed secrets, beyond the fields that always are. */
  secretPaths?: Path[];
}

/** A value that a refresh found edited in the cluster. */
export interface Edit {
  path: Path;
  live?: unknown;
}

export interface State extends Desired, Prior<AnyTypes> {
  secrets: Record<string, string>;
  uid?: string;
  clusterId?: string;
  /** The time of the cluster's last restore, as of the last write of the object. */
  restoredAt?: string;
  /** The object is in the cluster that this resource created. */
  selfHosted?: boolean;
  /** The CRD was this package's when the mode was decided. */
  ownCrd?: boolean;
  /** Others' writes to the status from before the mode was decided. */
  acceptedWrites?: string[];
  edits?: Edit[];
  /** Why a refresh left work for the next `up`. */
  drift?: string;
  /** The stored status or record repeats a secret in plain text, so it has to be stored again. */
  exposesSecret?: boolean;
}

export function refOf({ args }: Pick<Desired, "args">): ObjectRef {
  return { name: args.metadata.name, namespace: args.metadata.namespace };
}

export function directoryOf({ args }: Pick<Desired, "args">): string | undefined {
  return args.cluster?.renderYamlToDirectory;
}

/** The object that a resource emits, without the annotations that name its owner. */
export function manifestOf({ type, args }: Desired, state: Pick<State, "mode" | "privateState">): Manifest {
  return type.manifest?.(args, state) ?? { metadata: args.metadata, spec: args.spec };
}
