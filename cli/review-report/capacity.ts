// The hosts, GPUs and TPU chips before and after a plan.
import type { Kube } from "../../provider/clients/kubernetes/connect";
import type { Node } from "../../provider/clients/kubernetes/nodes/node";
import type { Effect } from "../../provider/framework/effects";
import type { Desired } from "../../provider/framework/resource";
import { nodePoolOf, readCapacity } from "../../provider/resources/queue/cli";
import { sumOf } from "./amounts";
import type { Capacity } from "./report";
import { type Cluster, readArgs, type Row } from "./rows";

interface NodeChanges {
  /** Each with the resource that takes it out. */
  leaving: Map<Node, Row>;
  /** How many hosts join that are no Node yet, and so have reported no GPUs. */
  joining: number;
  /** The Nodes that go out of service or come back, and whether each is cordoned afterwards. */
  cordons: Map<Node, boolean>;
}

export function changesHosts({ reviewer, op }: Row): boolean {
  return reviewer.countHosts !== undefined && op !== "same";
}

/** A host that is reset and joined again, or wiped and installed again, stays. */
export function findNodeChanges({ rows }: Cluster, nodes: readonly Node[]): NodeChanges {
  const byName = new Map(nodes.map((node) => [node.metadata.name, node]));
  const hostsWhere = (applies: (effect: Effect, row: Row) => boolean): { row: Row; node?: Node }[] =>
    rows
      .filter(changesHosts)
      .flatMap((row) =>
        row.plan.effects
          .filter((effect) => applies(effect, row))
          .map(({ target }) => ({ row, node: row.reviewer.findNode?.(target, byName) })),
      );
  const arriving = hostsWhere(({ verb }) => verb === "join");
  const staying = new Set([...arriving, ...hostsWhere(({ verb }) => verb === "adopt")].map(({ node }) => node));
  const departing = hostsWhere(({ verb, target, possible }, { op, desired, reviewer }) => {
    const isDeclared = desired && readArgs(desired, (args) => reviewer.hasHost?.(args, target));
    // A host that an update drops may only have a new address, but the capacity has to allow for its loss.
    if (isDeclared || (possible && !(op === "update" && isDeclared === false))) return false;
    return verb === "reset" || verb === "forget" || (verb === "wipe" && (op === "delete" || op === "replace"));
  });
  const cordons = (["uncordon", "cordon"] as const).flatMap((wanted) =>
    hostsWhere(({ verb }) => verb === wanted).flatMap(({ node }) =>
      node ? [[node, wanted === "cordon"] as const] : [],
    ),
  );
  return {
    cordons: new Map(cordons),
    leaving: new Map(departing.flatMap(({ node, row }) => (node && !staying.has(node) ? [[node, row] as const] : []))),
    joining: arriving.filter(({ node }) => !node).length,
  };
}

/** The GPUs that the schedulers of all node pools can hand out. */
export async function countGpus(kube: Kube, nodes: readonly Node[]): Promise<number> {
  const capacities = await Promise.all(
    [...new Set(nodes.map(({ metadata }) => nodePoolOf({ metadata })))].map((nodePool) => readCapacity(kube, nodePool)),
  );
  return sumOf(capacities, (capacity) => capacity?.amounts.gpu ?? 0);
}

/** What the stack declares. A resource whose size cannot be told counts on neither side, and says so. */
export function countDeclared(rows: readonly Row[]): Capacity[] {
  const counters = [
    ["hosts", "countHosts", "hosts"],
    ["tpuChips", "countTpuChips", "chips"],
  ] as const;
  return counters.flatMap(([of, hook, noun]) => {
    const counts = rows
      .filter(({ reviewer }) => hook in reviewer)
      .flatMap(({ reviewer, prior, desired, plan }) => {
        const count = (resource?: Desired): number | undefined =>
          resource ? readArgs(resource, (args) => reviewer[hook]?.(args)) : 0;
        const [before, after] = [count(prior), count(desired)];
        if (before !== undefined && after !== undefined) return [{ before, after }];
        plan.notChecked.push(`The number of its ${noun} is secret or not known, so the capacity leaves them out.`);
        return [];
      });
    if (counts.length === 0) return [];
    return [{ of, before: sumOf(counts, ({ before }) => before), after: sumOf(counts, ({ after }) => after) }];
  });
}
