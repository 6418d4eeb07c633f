// Nodes and queued resources as the rest of the package sees them: in the shape of API v2, whichever API serves them.

export type TpuApiVersion = "v1" | "v2";

/** Google lists the accelerator types and the runtimes of each zone. */
export type CatalogName = "type" | "runtime";

export interface NetworkSettings {
  network?: string;
  subnetwork?: string;
  enableExternalIps?: boolean;
  canIpForward?: boolean;
  queueCount?: number;
}

/** What a node is made from. Absent, empty and false are the same. */
export interface NodeSettings {
  acceleratorType?: string;
  acceleratorConfig?: { type: string; topology: string };
  /** In v1, the TensorFlow version. */
  runtimeVersion?: string;
  description?: string;
  cidrBlock?: string;
  labels?: Record<string, string>;
  schedulingConfig?: { preemptible?: boolean; spot?: boolean; reserved?: boolean };
  useServiceNetworking?: boolean;
  networkConfig?: NetworkSettings;
  networkConfigs?: NetworkSettings[];
  serviceAccount?: { email?: string; scope?: string[] };
  dataDisks?: { sourceDisk: string; mode?: string }[];
  shieldedInstanceConfig?: { enableSecureBoot?: boolean };
  metadata?: Record<string, string>;
  tags?: string[];
}

/** Only a /29 can be asked for. A v2 node that has asked for none shows a wider range, which others share. */
export const isOwnCidrBlock = (cidrBlock: string | undefined): boolean => cidrBlock?.endsWith("/29") === true;

export interface Timestamp {
  seconds?: string;
  nanos?: number;
}

export interface CloudNode extends NodeSettings {
  name: string;
  /** The API that made it. */
  api: TpuApiVersion;
  state: string;
  createTime?: Timestamp;
  health?: string;
  healthDescription?: string;
  networkEndpoints?: { ipAddress?: string; port?: number; accessConfig?: { externalIp?: string } }[];
  symptoms?: { createTime?: Timestamp; symptomType?: string; details?: string; workerId?: string }[];
  queuedResource?: string;
  multisliceNode?: boolean;
}

/** A queued resource. */
export interface QueuedResource {
  name: string;
  state: string;
  createTime?: Timestamp;
  /** Why it is FAILED. */
  error?: { code?: number; message?: string };
  /** The node that it asks for, and its labels. */
  settings?: NodeSettings;
  labels?: Record<string, string>;
  asksForSeveral: boolean;
  /** The size of its Multislice group, if the nodes are named after it: its id, then `-0`, `-1` and so on. */
  slices?: number;
}

export interface ProjectListing {
  nodes: CloudNode[];
  requests: QueuedResource[];
  /** The zones that Google could not list. */
  unreachable: string[];
}

export interface QueueingOptions {
  /** Asks for a Multislice group of so many nodes. */
  slices?: number;
  spot?: boolean;
  reservationName?: string;
  validUntil?: Date;
  validForMs?: number;
}

/** A node as v1 carries it, where that differs from v2. */
export interface V1Fields {
  tensorflowVersion?: string;
  network?: string;
  serviceAccount?: string;
}

export function toV1Node({ runtimeVersion, networkConfig, ...shared }: NodeSettings): object {
  return { ...shared, tensorflowVersion: runtimeVersion, network: networkConfig?.network };
}

export function fromV1Node({ tensorflowVersion, network, serviceAccount, ...shared }: V1Fields): NodeSettings {
  return {
    ...shared,
    runtimeVersion: tensorflowVersion,
    networkConfig: { network },
    serviceAccount: { email: serviceAccount },
  };
}
