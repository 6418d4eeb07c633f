// What `compute-fleet review --json` prints, and what is drawn otherwise. The sections are in order, worst first.
import type { Effect, Verb } from "../../provider/framework/effects";

/** The resource that an entry is about. */
export interface Subject {
  urn: string;
  /** `Queue "vision"` */
  resource: string;
  /** Set where the plan has several. */
  cluster?: string;
}

/** One about the plan as a whole has only its message. */
export interface Finding extends Partial<Subject> {
  message: string;
}

export interface Loss extends Subject {
  verb: Verb;
  /** A Kubernetes kind, or `host`, `TPU`, `cluster` or `etcd member`. */
  kind: string;
  name: string;
  /** Set for what a deleted namespace holds. */
  namespace?: string;
  detail?: string;
  /** Only the deployment can tell. */
  possible?: boolean;
  /** How to keep it, where the delete looks like one half of a rename. */
  advice?: string;
}

interface StoppedPod {
  name: string;
  /** The resource whose change stops it. */
  urn: string;
  /** Absent where the cluster could not be asked, as `gpus` is. */
  node?: string;
  gpus?: number;
  possible?: boolean;
}

export interface BlockingBudget {
  name: string;
  disruptionsAllowed: number;
  /** The evicted pods that it selects. */
  pods: string[];
}

export interface Evictions {
  cluster?: string;
  namespace: string;
  pods: StoppedPod[];
  gpus?: number;
  budgets: BlockingBudget[];
}

/** `null` where the queue does not exist. */
export interface Move {
  before: number | null;
  after: number | null;
}

/** One queue, in GPUs. -1 is unlimited. */
export interface Share {
  cluster?: string;
  nodePool?: string;
  queue: string;
  guarantee: Move;
  /** Its fair share when every queue is busy. Absent where the cluster's GPUs are not known, as `allocated` is. */
  share?: Move;
  allocated?: number;
  /** By how much `allocated` exceeds the new share, if it does. */
  above?: number;
}

export interface Overcommit {
  cluster?: string;
  nodePool?: string;
  /** What the queues are guaranteed together, after the change. */
  guaranteed: number;
  gpus: { before: number; after: number };
  message: string;
}

/** Hosts and TPU chips are the stack's. GPUs are those that a whole cluster's schedulers can hand out. */
export interface Capacity {
  of: "hosts" | "gpus" | "tpuChips";
  cluster?: string;
  before: number;
  after: number;
}

export interface Change extends Subject {
  op: "create" | "update" | "replace" | "delete";
  summary: string;
  /** All of them, also those that other sections show. A change that is refused has none. */
  effects: Effect[];
  warnings: string[];
}

export interface Review {
  /** The preview itself failed, so its plan is incomplete. */
  failed: boolean;
  refusals: Finding[];
  losses: Loss[];
  evictions: Evictions[];
  shares: Share[];
  overcommit: Overcommit[];
  capacity: Capacity[];
  /** Each resource of this package that changes. */
  changes: Change[];
  /** How many resources of other providers each operation touches. */
  otherChanges: Partial<Record<Change["op"], number>>;
  notChecked: Finding[];
}
