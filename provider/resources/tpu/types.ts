// The types that TPUNode and TPUVirtualMachine share, and what each kind tells the code that they share.
import type { GcpAccess } from "../../clients/gcp/access";
import type { NodeAddress } from "../../clients/gcp/names";
import type { CloudNode, NodeSettings, TpuApiVersion } from "../../clients/gcp/nodes";
import type { Condition } from "../../clients/kubernetes/conditions";
import type { Path } from "../../common/json";
import type { Diagnostic } from "../../framework/diagnostics";
import type { DeployRequest } from "../../framework/hooks";
import type { CommonArgs } from "../../framework/schema/arguments";
import type { CrdSource } from "../../framework/schema/crd";
import type { ImmutableValues } from "./immutable-values";

/** A Config Connector reference: Google's own name in `external`, or the name of an object that holds it. */
export interface Reference {
  external?: string;
  name?: string;
  namespace?: string;
}

export type ReferenceKind = "Project" | "ComputeNetwork" | "ComputeSubnetwork" | "IAMServiceAccount";

/** Turns the reference at `path` into the name that Google knows. */
export type ResolveReference = (
  kind: ReferenceKind,
  path: Path,
  reference: Reference | undefined,
) => string | undefined;

/** What the arguments ask of Google. */
export interface DesiredNode extends NodeAddress {
  api: TpuApiVersion;
  fallbackZones: string[];
  /** A field that is absent here and can change in place is left to others. `withLabels` adds the labels. */
  settings: NodeSettings;
  queued?: { spot?: boolean; reservationName?: string; validUntil?: string };
  /** The size of a Multislice group, whose queued resource has `id`. Absent for one node. */
  slices?: number;
  /** The id that the node has after every other `createFirst` replacement. */
  alternateId?: string;
}

export interface Endpoint {
  ipAddress: string;
  port: number;
  externalIp?: string;
  /** In a Multislice group, the number of the worker's slice. */
  slice?: number;
}

/** The keys that this resource has set on the node. The others are someone else's. */
export interface OwnKeys {
  labels: string[];
  metadata: string[];
  /** Digests of the disks' names and of the lines of `ssh-keys`, which may be secrets. Release 0.1 stored neither. */
  disks?: string[];
  sshKeys?: string[];
}

/** These keys are stored in users' states, so they never change. */
export interface TpuPrivateState {
  /** Tells this resource's node from any other of its name. See `creationIdOf`. */
  creationId?: string;
  /** The former owner's creation id, for as long as an adopted node or its queued resource is labelled with it. */
  adoptedId?: string;
  /** The node's full name, recorded before it is asked for. */
  node?: string;
  /** Until a create or a replacement has finished, when it times out. It tells a running one from a killed one. */
  createDeadline?: string;
  /** The queued resource's full name. */
  request?: string;
  /** Still identifies the node when someone has removed its label. */
  createdAt?: string;
  /** The node lacks the creation label: it was adopted through v1, which cannot add one, or it has been released. */
  unlabeled?: boolean;
  /** Config Connector may see the object too. */
  shared?: boolean;
  /** The node is in an emulator, and not in Google Cloud. */
  emulated?: boolean;
  /** The secret parts of the node's name. Present, if only empty, once the object leaves the spec's secrets out. */
  secretParts?: (keyof NodeAddress)[];
  ownKeys?: OwnKeys;
  /** The API that the node was asked for through. See `withDefaultApi`. */
  api?: TpuApiVersion;
  /** The operation of a create that was not waited for, until its node has been seen to exist. */
  operation?: string;
  /** The field masks of what an adopted node came with, for as long as the program does not name it. */
  kept?: string[];
  /** The immutable values that the service filled in. */
  traits?: ImmutableValues;
  endpoints?: Endpoint[];
  /** The size of a Multislice group. `node` is then the name that its nodes are numbered after. */
  slices?: number;
  /** The node that is to replace this one, recorded before it is asked for. */
  successor?: TpuPrivateState;
  /** An update has begun to replace the node and may not have ended, so the state's arguments may be another node's. */
  replacing?: boolean;
  /** Tells, while `replacing`, which arguments the node was made from. See `fingerprintOf`. */
  fingerprint?: string;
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
  api?: TpuApiVersion;
  queued?: DesiredNode["queued"];
  slices?: number;
  replacement?: "deleteFirst" | "createFirst";
  fallbackZones?: string[];
  gcp?: GcpAccess;
  allowWipe?: boolean;
  allowUnlisted?: boolean;
}

export interface TpuStatus {
  conditions?: Condition[];
  observedGeneration?: number;
  networkEndpoints?: object[];
  observedState?: { networkEndpoints?: object[] };
}

export interface TpuTypes<Args extends TpuArgs = TpuArgs> {
  args: Args;
  status: TpuStatus;
  privateState: TpuPrivateState;
}

/** A pure check of a create or an update that needs more than the arguments, such as the mode or the state. */
export type DeployCheck<Args extends TpuArgs = TpuArgs> = (
  request: DeployRequest<TpuTypes<Args>>,
  kind: TpuKind<Args>,
) => Iterable<Diagnostic>;

/** How TPUNode and TPUVirtualMachine differ. */
export interface TpuKind<Args extends TpuArgs = TpuArgs> {
  /** Its `hasOperator` says whether Config Connector reconciles the kind. */
  crd: CrdSource;
  /** The argument that names the runtime. */
  runtimePath: Path;
  deployChecks: DeployCheck<Args>[];
  /** The API where the arguments name none. See `withDefaultApi`. */
  defaultApi: TpuApiVersion;
  apiOf(args: Args): TpuApiVersion;
  toDesiredNode(args: Args, resolve: ResolveReference): DesiredNode;
  /** The part of the status that describes the node. */
  toStatus(node: CloudNode): object;
}
