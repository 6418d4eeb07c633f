// The API's messages as proto-loader decodes them: enums by name, `""` for an unset string, `null` for an unset message.

export type ApiVersion = "v1" | "v2";

export interface Seconds {
  seconds: string | number;
  nanos?: number;
}

export interface NetworkConfig {
  network: string;
  subnetwork: string;
  enableExternalIps: boolean;
  canIpForward: boolean;
  queueCount: number;
}

/** A node of either version. `apiVersion` says which of the fields it uses. */
export interface EmulatedNode {
  name: string;
  apiVersion: string;
  state: string;
  description: string;
  acceleratorType: string;
  cidrBlock: string;
  labels: Record<string, string>;
  schedulingConfig: { preemptible?: boolean; reserved?: boolean; spot?: boolean } | null;
  serviceAccount: string | { email: string; scope: string[] } | null;
  networkEndpoints: { ipAddress: string; port: number; accessConfig?: { externalIp: string } }[];
  createTime?: Seconds;
  health?: string;
  healthDescription?: string;
  symptoms?: { createTime?: Seconds; symptomType: string; details?: string; workerId?: string }[];

  tensorflowVersion?: string;
  network?: string;
  useServiceNetworking?: boolean;

  id?: string;
  runtimeVersion?: string;
  acceleratorConfig?: { type: string; topology: string } | null;
  networkConfig?: NetworkConfig | null;
  networkConfigs?: NetworkConfig[];
  metadata?: Record<string, string>;
  tags?: string[];
  dataDisks?: { sourceDisk: string; mode: string }[];
  shieldedInstanceConfig?: { enableSecureBoot: boolean } | null;
  queuedResource?: string;
}

export interface EmulatedQueuedResource {
  name: string;
  tpu?: {
    nodeSpec: {
      parent: string;
      nodeId?: string;
      multisliceParams?: { nodeCount: number; nodeIdPrefix: string };
      node: EmulatedNode | null;
    }[];
  };
  spot?: object;
  reservationName: string;
  queueingPolicy: { validUntilDuration?: Seconds; validUntilTime?: Seconds } | null;
  state: { state: string; stateInitiator?: string; failedData?: { error: Status } };
  createTime?: Seconds;
}

export interface Any {
  type_url: string;
  value: Uint8Array;
}

export interface Status {
  code: number;
  message: string;
}

export interface Operation {
  name: string;
  done: boolean;
  metadata: Any;
  response?: Any;
  error?: Status;
}

export interface PageRequest {
  parent: string;
  pageSize: number;
  pageToken: string;
}

export const secondsOf = (ms: number): Seconds => ({ seconds: Math.floor(ms / 1000), nanos: (ms % 1000) * 1e6 });
export const msOf = ({ seconds, nanos = 0 }: Seconds): number => Number(seconds) * 1000 + nanos / 1e6;
