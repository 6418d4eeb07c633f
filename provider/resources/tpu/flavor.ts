// What TPUNode and TPUVirtualMachine have in common, and what each tells the code that they share.
import type { Access } from "../../clients/gcp/access";
import type { Place } from "../../clients/gcp/names";
import type { Api, CloudNode, NodeSettings } from "../../clients/gcp/nodes";
import type { Condition } from "../../clients/kubernetes/conditions";
import type { Kind } from "../../clients/kubernetes/objects";
import type { CommonArgs } from "../../framework/schema/arguments";
import type { Traits } from "./traits";

export interface Reference {
  external?: string;
  name?: string;
  namespace?: string;
}

export type ReferenceKind = "Project" | "ComputeNetwork" | "ComputeSubnetwork" | "IAMServiceAccount";

/** Turns the reference in a field into the name that Google knows. */
export type Resolve = (kind: ReferenceKind, field: string, reference: Reference | undefined) => string | undefined;

/** What the arguments ask of Google. */
export interface Order {
  api: Api;
  project: string;
  zone: string;
  fallbackZones: string[];
  id: string;
  /** Without labels. A field that is absent here and can change in place is left to others. */
  settings: NodeSettings;
  queued?: { spot?: boolean; reservationName?: string; validUntil?: string };
}

export interface Endpoint {
  ipAddress: string;
  port: number;
  externalIp?: string;
}

export interface Memory {
  /** Tells our node from any other of its name. See `creationIdOf`. */
  creationId: string;
  /** The node's full name, recorded before it is asked for. */
  node: string;
  /** The queued resource's full name. */
  request: string;
  /** Still tells our node when someone has removed its label. */
  createdAt: string;
  /** The node lacks our label: it was adopted through v1, which cannot add one, or it has been released. */
  unlabeled: boolean;
  /** Config Connector may see the object too. */
  shared: boolean;
  emulated: boolean;
  /** The secret parts of the node's name. Present, if only empty, once the object leaves the spec's secrets out. */
  secretParts: (keyof Place)[];
  /** The keys that we have set on the node. The others are someone else's. */
  ownKeys: { labels: string[]; metadata: string[] };
  /** The values that the service filled in. */
  traits: Traits;
  endpoints: Endpoint[];
}

export interface TpuArgs extends CommonArgs {
  spec: {
    projectRef?: Reference;
    zone?: string;
    location?: string;
    resourceID?: string;
    cidrBlock?: string;
    acceleratorType?: string;
  };
  gcp?: Access;
  allowWipe?: boolean;
  allowUnlisted?: boolean;
}

export interface TpuStatus {
  conditions?: Condition[];
  observedGeneration?: number;
  networkEndpoints?: object[];
  observedState?: { networkEndpoints?: object[] };
}

export interface TpuShape<Args extends TpuArgs = TpuArgs> {
  args: Args;
  status: TpuStatus;
  memory: Memory;
}

export interface Flavor<Args extends TpuArgs = TpuArgs> {
  kind: Kind;
  /** Config Connector reconciles this kind. */
  hasController: boolean;
  /** The field that names the runtime. */
  runtimeField: string;
  apiOf(args: Args): Api;
  orderOf(args: Args, resolve: Resolve): Order;
  /** The part of the status that describes the node. */
  describe(node: CloudNode): object;
}

export const nodeIdOf = ({ spec, metadata }: TpuArgs): string => spec.resourceID ?? metadata.name;

/** For rules and diffs, which cannot ask the cluster: an object stands for itself. */
export function resolveOffline({ metadata }: TpuArgs): Resolve {
  return (kind, _, reference) =>
    reference?.name ? `${kind} ${reference.namespace ?? metadata.namespace}:${reference.name}` : reference?.external;
}
