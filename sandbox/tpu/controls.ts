import { type Cloud, find, type Offer, type ProjectCondition, type ZoneCondition } from "./cloud";
import type { EmulatedNode, EmulatedQueuedResource } from "./messages";
import { removeNode } from "./nodes";
import { inProject, type TpuCall, type TpuFault, type Traffic } from "./traffic";

/** A test's hand on the emulator. A `name` is a full one: `projects/P/locations/Z/nodes/N`. */
export interface TpuControls {
  /** The nodes that exist, of one project or of all. */
  nodes(project?: string): Promise<EmulatedNode[]>;
  queuedResources(project?: string): Promise<EmulatedQueuedResource[]>;
  /** Every call received, oldest first. */
  calls(project?: string): Promise<TpuCall[]>;

  /** Makes creates in a zone fail in one of the ways that they do, or ends that. */
  setZone(project: string, zone: string, condition: ZoneCondition): Promise<void>;
  /** Disables the API or withdraws permissions, or restores them. */
  setProject(project: string, condition: ProjectCondition): Promise<void>;
  /** Offers a project an accelerator type or a runtime without listing it, or withdraws one. */
  setOffer(project: string, id: string, offer: Offer): Promise<void>;

  /** Leaves a node PREEMPTED. One that was queued for goes, and leaves its request SUSPENDED. */
  preempt(name: string): Promise<void>;
  /** Overwrites fields as the service or another tool would, such as `{ state: "REPAIRING" }`. */
  editNode(name: string, fields: Partial<EmulatedNode>): Promise<void>;
  /** Deletes a node at once, behind its owner's back. */
  removeNode(name: string): Promise<void>;

  /** For this long, every change in the project is over the limit of requests per minute. */
  limitRate(project: string, ms: number): Promise<void>;
  /** From now on a create's operation stays unfinished, although its node becomes READY. */
  leaveCreatesOpen(project: string): Promise<void>;

  addFault(fault: TpuFault): Promise<void>;
  clearFaults(project?: string): Promise<void>;

  /** How long each operation, and each state of a queued resource, lasts. The default is 20 ms. */
  setOperationTime(project: string, ms: number): Promise<void>;
  /** No operation of the project ends until `releaseOperations`. */
  holdOperations(project: string): Promise<void>;
  releaseOperations(project: string): Promise<void>;
}

/** Makes an action behave as it does from another process: it returns a copy, and rejects instead of throwing. */
function remote<Args extends unknown[], Result>(action: (...args: Args) => Result): (...args: Args) => Promise<Result> {
  return (...args) => Promise.resolve().then(() => structuredClone(action(...structuredClone(args))));
}

export function controlsOf(cloud: Cloud, traffic: Traffic): TpuControls {
  // JSON turns an argument that was left out into `null`.
  const within = <T extends { name: string }>(items: Map<string, T>, project?: string): T[] =>
    [...items.values()].filter(({ name }) => inProject(name, project ?? undefined));

  return {
    nodes: remote((project) => within(cloud.nodes, project)),
    queuedResources: remote((project) => within(cloud.queuedResources, project)),
    calls: remote((project) => traffic.calls.filter(({ target }) => inProject(target, project ?? undefined))),

    setZone: remote((project, zone, condition) => void cloud.project(project).zones.set(zone, condition)),
    setProject: remote((project, condition) => void (cloud.project(project).condition = condition)),
    setOffer: remote((project, id, offer) => void cloud.project(project).offers.set(id, offer)),

    preempt: remote((name) => {
      const node = find(cloud.nodes, name);
      if (node.queuedResource) removeNode(cloud, name, "SERVICE");
      else node.state = "PREEMPTED";
    }),
    editNode: remote((name, fields) => void Object.assign(find(cloud.nodes, name), fields)),
    removeNode: remote((name) => removeNode(cloud, find(cloud.nodes, name).name, "USER")),

    limitRate: remote((project, ms) => void (cloud.project(project).limitedUntil = Date.now() + ms)),
    leaveCreatesOpen: remote((project) => void (cloud.project(project).leavesCreatesOpen = true)),

    addFault: remote((fault) => void traffic.faults.push(fault)),
    clearFaults: remote((project) => {
      traffic.faults = project ? traffic.faults.filter((fault) => fault.project !== project) : [];
    }),

    setOperationTime: remote((project, ms) => void (cloud.project(project).operationMs = ms)),
    holdOperations: remote((project) => void (cloud.project(project).held ??= [])),
    releaseOperations: remote((id) => {
      const project = cloud.project(id);
      const due = project.held ?? [];
      project.held = undefined;
      for (const step of due) step();
    }),
  };
}
