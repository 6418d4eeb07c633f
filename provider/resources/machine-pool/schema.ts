import { z } from "zod";
import type { Taint } from "../../clients/kubernetes/nodes/node";
import type { Kind } from "../../clients/kubernetes/objects";
import type { Restore } from "../../clients/kubernetes/restore";
import { commonFields, metadataField } from "../../framework/schema/arguments";
import type { CrdSource } from "../../framework/schema/crd";
import { field } from "../../framework/schema/fields";
import { options } from "./options";
import { type Host, spec, type Status, statusSchema } from "./spec";

export const MACHINE_POOL: Kind = {
  apiVersion: "infrastructure.cluster.x-k8s.io/v1beta1",
  kind: "UserProvisionedMachinePool",
  plural: "userprovisionedmachinepools",
  namespaced: true,
};

export const schema = z.strictObject({
  metadata: metadataField(MACHINE_POOL),
  spec: field(spec, "The hosts and what they run."),
  ...options,
  ...commonFields,
});

export type PoolArgs = z.output<typeof schema>;

/** What a host runs. To change any of it, the host is drained. */
export interface HostSoftware {
  version: string;
  cri: string;
  /** A digest of the kubelet's flags and the environment. */
  settings: string;
  /** The names of the flags from `setup.kubeletArgs`, so that one that is dropped can be removed. */
  flags?: string[];
}

/** How to reach a host over SSH. */
export interface SshRoute {
  /** The address or DNS name to connect to. */
  dial: string;
  port: number;
  credential: string;
  hostKey?: string;
}

/** A host that the pool has begun to work on, with all that it takes to remove it once the spec no longer names it. */
export interface PoolMember extends SshRoute {
  node: string;
  machineId: string;
  /** What it runs. Absent until it has joined. */
  software?: HostSoftware;
  /** The kubelet flags of the program that a refresh found edited on the host. */
  editedFlags?: string[];
  /** When the first of a master's certificates expires. Absent until they have been read. */
  certificateExpiry?: string;
  /** The same for the paths of `setup.files`. The CR has no room for them. */
  editedFiles?: string[];
  /** The pool that it is coming from, until it has this one's label and claim. `taints` stand in for an unread Node's. */
  from?: { pool: string; taints?: Host["taints"] };
  /** Its Node has been drained for `maintenance`. */
  inMaintenance?: boolean;
  /** A rollout has stopped on it. Its Node says so too, but would forget it in a restore. */
  stopped?: { isCordoned: boolean };
  /** Its kubelet's `--node-ip`, from when it was found at a new address until the kubelet has that. */
  formerNodeIp?: string;
}

/** Which hosts belong to the pool. It is kept on the CR as well as in the state, since a killed run saves no state. */
export interface PoolMembership {
  /** What the pool writes on each host that it takes: its URN and its stack's id when it took the first. */
  claim: string;
  /** By address. */
  hosts: Record<string, PoolMember>;
  /** The hosts that another pool is to take. Each is still this pool's for as long as its Node has the pool's label. */
  leaving?: Record<string, PoolMember>;
  /** The claims that the hosts which come from other pools may still have. */
  formerClaims?: string[];
  bastionKeys?: Record<string, string>;
  /** When the kubeconfig of the cluster that the pool created expires, for those who cannot read the state. */
  certificateExpiry?: string;
  /**
   * The cluster that the hosts join, the Secret with its kubeconfig unless it holds the CR, the pins of its CAs, and the
   * last of its restores that the Nodes have caught up with.
   */
  cluster?: { id: string; server: string; secret?: string; authorities?: string[]; restore?: Restore };
}

/** What the keepalived of one master was given. */
export interface KeepalivedSettings {
  /** The virtual IP, and its interface if the program names one. */
  address: string;
  device?: string;
  /** The master's own address, and those of all masters. */
  source: string;
  peers: string[];
  /** The host may well run something else. */
  stale?: boolean;
}

/** An object of `controlPlane.manifests`. */
export interface ManifestRef {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string;
  /** A refresh has found it edited. */
  edited?: boolean;
}

export interface PoolTypes {
  args: PoolArgs;
  status: Status;
  privateState: {
    /** The state's copy of the membership. */
    ledger: PoolMembership;
    /** By address, the cordons and taints of others that were last seen on the Nodes. The membership has no room for them. */
    foreignTaints: Record<string, Taint[]>;
    /** The CR is in the cluster that the pool created. */
    selfHosted: boolean;
    /** Set once it is certain that its own cluster holds no Secret with the kubeconfig, as release 0.1 wrote one. */
    secretWithdrawn: boolean;
    /** Set once the pool has created its cluster. */
    kubeconfigExpiry: string;
    /** The last restore of that cluster. Unlike the membership's, it is never that of a killed run. */
    restore: Restore;
    /** By the master's address. */
    keepalived: Readonly<Record<string, KeepalivedSettings | undefined>>;
    /** The state's copy of the list of the objects that were applied. */
    manifests: ManifestRef[];
  };
}

export const crd: CrdSource = {
  kind: MACHINE_POOL,
  description: "Hosts that are reached over SSH and joined to a cluster with kubeadm.",
  shortNames: ["upmachinepool"],
  fields: { spec, status: statusSchema },
  columns: [
    { name: "Role", type: "string", jsonPath: ".spec.role" },
    { name: "Version", type: "string", jsonPath: ".spec.version" },
    { name: "Phase", type: "string", jsonPath: ".status.phase" },
    { name: "Nodes", type: "string", jsonPath: '.status.conditions[?(@.type=="NodesHealthy")].reason' },
    { name: "Machines", type: "string", jsonPath: ".status.machines", priority: 1 },
  ],
};
