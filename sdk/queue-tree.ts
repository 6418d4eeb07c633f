import * as pulumi from "@pulumi/pulumi";
import { formatPath, isPlainObject } from "../provider/common/json";
import { containsUnknown, UNKNOWN } from "../provider/framework/unknown";
import { isAbsent, perResource, type ResourceAmounts } from "../provider/resources/queue/sdk";
import type * as Tree from "../provider/resources/queue/sdk-tree";
import { programError } from "./errors";
import { changeAt, holdsPending, isPending, secretPathsIn, withInputAt } from "./inputs";
import { assertUsable } from "./options";
import { Queue } from "./queue";
import { transparentParents } from "./declarations";
import type { QueueArgs, QueueSpecArgs } from "./types/queue";

/** A queue's spec, with the queues below it. Only one at the top of the tree needs a `parentQueue`, for one outside. */
export interface QueueTreeNode extends QueueSpecArgs {
  /** The queues below this one, by name. */
  children?: Record<string, QueueTreeNode>;
}

export interface QueueTreeArgs extends Pick<QueueArgs, "cluster" | "mode" | "onDelete"> {
  /** `true` takes over queues that have no owner. `project/stack` takes those of that stack too, and a tree's URN those of that tree. */
  adopt?: QueueArgs["adopt"];
  /** The queues at the top, by name. The names and the nesting are plain; every value in a spec may be an `Input`. */
  queues: Record<string, QueueTreeNode>;
  /** What the tree divides. With it, the preview prints each queue's guarantee and its share when all are busy. */
  capacity?: pulumi.Input<{ [Resource in keyof ResourceAmounts]: pulumi.Input<ResourceAmounts[Resource]> }>;
  /** Labels of every queue, such as `kai.scheduler/node-pool`. */
  labels?: pulumi.Input<Record<string, pulumi.Input<string>>>;
}

const TYPE = "compute-fleet:index:QueueTree";
const QUEUE_TYPE = "pulumi-nodejs:dynamic/compute-fleet:Queue";
const ARGUMENTS = ["queues", "capacity", "labels", "cluster", "mode", "adopt", "onDelete"];
const MAX_PROBLEMS = 50;

/**
 * A hierarchy of queues, which is checked as a whole before any of it is written. Moving a queue is an update.
 *
 * @example
 * const tree = new fleet.QueueTree("teams", {
 *   capacity: { gpu: 64 },
 *   queues: { research: { children: { vision: { priority: 200 }, speech: {} } } },
 * });
 * export const labels = tree.queues.vision.podLabels;
 */
export class QueueTree extends pulumi.ComponentResource {
  /** Every queue of the tree, by name. */
  readonly queues: Record<string, Queue>;

  constructor(name: string, args: QueueTreeArgs, options?: pulumi.ComponentResourceOptions) {
    assertUsable("QueueTree", name, { ...options });
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- a program without a tree need not load zod
    const tree = require("../provider/resources/queue/sdk-tree") as typeof Tree;
    const { checkTree, describeOvercommits, describeShares, flattenTree, sumQuotas } = tree;
    const { queues, capacity, labels, cluster, mode, adopt, onDelete } = { ...args };
    const { members, problems } = flattenTree(queues, (own, children) =>
      holdsPending([own, children])
        ? pulumi.output({ own, children }).apply((known) => sumQuotas(known.own, known.children))
        : sumQuotas(own, children),
    );
    for (const key of Object.keys({ ...args }).filter((key) => !ARGUMENTS.includes(key))) {
      problems.push(`${key} is not a known argument. They are ${ARGUMENTS.join(", ")}.`);
    }

    // What is plain is checked at once, and the rest as soon as it is known.
    const { values, settling } = placeholdersFor({
      members: members.map(({ name, spec }) => ({ name, spec })),
      capacity: capacity as ResourceAmounts | undefined,
    });
    const check = (): ReturnType<typeof checkTree>["queues"] => {
      const checked = checkTree(values.members, values.capacity);
      refuse(name, [...problems, ...checked.problems]);
      return checked.queues;
    };
    const first = check();

    super(TYPE, name, {}, options);
    const accepted = Promise.all(settling).then(async () => {
      if (settling.length > 0) problems.push(...(await findSecrets(members)));
      const checked = settling.length > 0 ? check() : first;
      if (!values.capacity || !Object.values(values.capacity).some((amount) => amount !== undefined)) return [];
      const deciding = [values.capacity, checked.map(({ spec }) => [spec.parentQueue, spec.priority, spec.resources])];
      if (containsUnknown(deciding)) {
        const text = "The shares are not shown, since a value that they depend on is secret or not known yet.";
        void pulumi.log.info(text, this);
        return [];
      }
      void pulumi.log.info(describeShares(checked, values.capacity), this);
      for (const message of describeOvercommits(checked, values.capacity)) void pulumi.log.warn(message, this);
      return [];
    });
    const { dependsOn } = pulumi.mergeOptions(
      { dependsOn: options?.dependsOn },
      { dependsOn: settling.length > 0 ? accepted : [] },
    );
    if (!options?.parent) transparentParents.add(this);
    // Not every engine passes `retainOnDelete` down, and a queue has to see it to check a replacement.
    const queueOptions = { parent: this, dependsOn, retainOnDelete: options?.retainOnDelete };
    // All are children of the component, and none of another queue, so that a move leaves their URNs as they are.
    this.queues = Object.fromEntries(
      members.map((member) => {
        const queueArgs = {
          metadata: { name: member.name, labels },
          spec: member.spec,
          cluster,
          mode,
          adopt: changeAt(adopt, [], (owner) => ownerInTree(owner, member.name)) as QueueArgs["adopt"],
          onDelete,
        };
        const summed = adopt && member.written && { summedQuotas: findOmittedQuotas(member.written) };
        return [member.name, new Queue(`${name}-${member.name}`, { ...queueArgs, ...summed }, queueOptions)];
      }),
    );
    this.registerOutputs();
  }
}

function refuse(tree: string, problems: string[]): void {
  if (problems.length === 0) return;
  const more = problems.length > MAX_PROBLEMS ? [`There are ${problems.length - MAX_PROBLEMS} more problems.`] : [];
  const lines = [...problems.slice(0, MAX_PROBLEMS), ...more];
  throw programError(lines.map((line) => `QueueTree ${JSON.stringify(tree)}: ${line}`).join("\n"));
}

/** A tree's URN stands for that of its queue of this name. Any other value of `adopt` is the queue's as it is. */
function ownerInTree(adopt: unknown, queue: string): unknown {
  if (typeof adopt !== "string" || !adopt.includes(`${TYPE}::`)) return adopt;
  return `${adopt.replace(`${TYPE}::`, () => `${TYPE}$${QUEUE_TYPE}::`)}-${queue}`;
}

function findOmittedQuotas(spec: object): object {
  return perResource((resource) => withInputAt(spec, ["resources", resource, "quota"], isAbsent));
}

/** Each queue would refuse these too, but only after others were written. */
async function findSecrets(members: readonly Tree.Member[]): Promise<string[]> {
  const found = members.map(async ({ name, spec, written = spec }) =>
    (await secretPathsIn({ ...written, displayName: undefined }, ["spec"])).map(
      (path) =>
        `Queue ${JSON.stringify(name)}: ${formatPath(path)} is a secret, but the Queue object has to hold it in plain ` +
        "text. Take the secret out or, if plain text is meant, wrap it in pulumi.unsecret.",
    ),
  );
  return (await Promise.all(found)).flat();
}

/**
 * A copy with `UNKNOWN` in the place of each Output and promise. Once `settling` has, the copy holds the value of
 * each that is known and no secret.
 */
function placeholdersFor<T extends object>(input: T): { values: T; settling: Promise<void>[] } {
  const settling: Promise<void>[] = [];
  const copyOf = (container: object): object => {
    const copy = (Array.isArray(container) ? [] : {}) as Record<string, unknown>;
    for (const [key, member] of Object.entries(container) as [string, unknown][]) {
      if (isPending(member)) settling.push(publicValueOf(member).then((value) => void (copy[key] = value)));
      copy[key] = isPending(member)
        ? UNKNOWN
        : Array.isArray(member) || isPlainObject(member)
          ? copyOf(member)
          : member;
    }
    return copy;
  };
  return { values: copyOf(input) as T, settling };
}

async function publicValueOf(input: unknown): Promise<unknown> {
  let value: unknown = UNKNOWN;
  const isSecret = await pulumi.isSecret(
    pulumi.output(input as object).apply((known: unknown) => void (value = known)),
  );
  return isSecret ? UNKNOWN : value;
}
