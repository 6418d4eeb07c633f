import * as pulumi from "@pulumi/pulumi";
import { isPlainObject, type JsonObject, valueAt } from "../provider/common/json";
import { quote } from "../provider/common/text";
import { transparentParents } from "./declarations";
import { programError } from "./errors";
import { changeAt, isPending, withInputAt } from "./inputs";
import { NamespaceSecurity } from "./namespace-security";
import { assertUsable } from "./options";
import { declaredBy } from "./pins-first";
import { Queue } from "./queue";
import type { NamespaceSecurityArgs, NamespaceSecuritySpecArgs } from "./types/namespace-security";
import type { QueueArgs, QueueSpecArgs } from "./types/queue";

const TYPE = "compute-fleet:index:Team";
const ARGUMENTS = ["members", "queue", "namespace", "cluster", "adopt", "onDelete"];
const BESIDE_SPEC = ["metadata", "mode", "adopt", "onDelete", "wait", "deleteVolumes"] as const;

type BesideSpec<Args> = Pick<Args, (typeof BESIDE_SPEC)[number] & keyof Args> & {
  /**
   * What the resource was before it moved into the team, as in `[{ name: "old", parent: undefined }]`. Defaults to the
   * resource of the team's name beside the team, unless `metadata.name` is given.
   */
  aliases?: pulumi.ResourceOptions["aliases"];
};

/** The fields of a Queue's spec, and beside them its other arguments. */
export interface TeamQueueArgs extends QueueSpecArgs, BesideSpec<QueueArgs> {}

/** The fields of a NamespaceSecurity's spec, and beside them its other arguments. */
export interface TeamNamespaceArgs
  extends Omit<NamespaceSecuritySpecArgs, "queues">, BesideSpec<NamespaceSecurityArgs> {
  /** The queues that the team may use. `null` allows any. */
  queues?: pulumi.Input<{
    /** The queue of a workload that names none. Defaults to the team's own. */
    default?: pulumi.Input<string>;
    /** The other queues that a workload may name. */
    allowed?: pulumi.Input<pulumi.Input<string>[]>;
  }> | null;
}

export interface TeamArgs extends Pick<QueueArgs, "cluster" | "adopt" | "onDelete"> {
  /** Who works in the namespace, by default with the role `edit`. */
  members?: NamespaceSecuritySpecArgs["members"];
  /** The spec of the team's queue, or a queue that is declared elsewhere, or its name. Left out, it has no quota. */
  queue?: TeamQueueArgs | Queue | pulumi.Input<string>;
  /** Overrides any field of the namespace, those that the team supplies included. */
  namespace?: TeamNamespaceArgs;
}

/**
 * A queue, and a namespace whose members' workloads run in it with the team's IDs, closed to other tenants. Both get the
 * team's name. The namespace is deleted first, so a team that is in use keeps its queue.
 *
 * @example
 * new fleet.Team("vision", {
 *   members: { groups: ["vision"], users: ["lead@example.com"] },
 *   queue: { resources: { gpu: { quota: 8, limit: 16 } } },
 * });
 */
export class Team extends pulumi.ComponentResource {
  /** The team's queue. It is `undefined` where the argument is only a name. */
  readonly queue: Queue | undefined;
  readonly namespace: NamespaceSecurity;

  constructor(name: string, args: TeamArgs = {}, options: pulumi.ComponentResourceOptions = {}) {
    assertUsable("Team", name, options);
    assertShape(name, args);
    super(TYPE, name, {}, options);
    const { members, queue = {}, namespace, cluster, adopt, onDelete } = withoutAbsent(args);
    const { parent, dependsOn, retainOnDelete, customTimeouts } = options;
    if (!parent) transparentParents.add(this);
    declaredBy.set(this, { args, options });

    const declare = (className: string, given: object): [JsonObject, pulumi.CustomResourceOptions] => {
      const { aliases, ...fields } = given as BesideSpec<QueueArgs>;
      const isNamed = isPending(fields.metadata) || valueAt(fields.metadata, ["name"]) !== undefined;
      const common = { cluster, onDelete, adopt: changeAt(adopt, [], (owner) => ownerInTeam(owner, className)) };
      const moved = aliases ?? (isNamed ? [] : [{ parent }]);
      return [
        { ...withoutAbsent(common), ...splitSpec(fields) },
        { parent: this, dependsOn, retainOnDelete, customTimeouts, aliases: moved },
      ];
    };

    if (isPlainObject(queue)) this.queue = new Queue(name, ...declare("Queue", queue));
    else if (pulumi.Resource.isInstance(queue)) this.queue = queue;
    // The output makes the namespace depend on the queue, and follows a name that an alias has kept.
    const queueName = this.queue?.metadata.name ?? withInputAt(queue, [], (value) => assertName(name, value));
    const queues = withInputAt(namespace?.queues, [], (given) =>
      given === undefined || isPlainObject(given) ? { default: queueName, ...withoutAbsent({ ...given }) } : given,
    );
    const fields = { members, isolateNetwork: true, ...withoutAbsent({ ...namespace }), queues };
    const [namespaceArgs, namespaceOptions] = declare("NamespaceSecurity", fields);
    const mayDropOutput = this.queue && namespace?.queues !== undefined;
    const ordered = mayDropOutput ? pulumi.mergeOptions(namespaceOptions, { dependsOn: this.queue }) : namespaceOptions;
    this.namespace = new NamespaceSecurity(name, namespaceArgs, ordered);
    this.registerOutputs();
  }
}

function refuse(team: string, problems: string[]): Error {
  return programError(problems.map((problem) => `Team ${JSON.stringify(team)}: ${problem}`).join("\n"));
}

/** The values are left to the two resources, whose checks name them. */
function assertShape(team: string, args: TeamArgs): void {
  const { queue = {}, namespace = {} } = withoutAbsent(args);
  const problems = Object.keys(withoutAbsent(args))
    .filter((key) => !ARGUMENTS.includes(key))
    .map((key) => `${key} is not a known argument. They are ${ARGUMENTS.join(", ")}.`);
  if (!isPlainObject(namespace)) {
    const value = isPending(namespace) ? "an Output" : quote(namespace);
    problems.push(`namespace is ${value}, but it must be a plain object. To name it, write { metadata: { name } }.`);
  }
  if (!isPlainObject(queue) && !isPending(queue) && !pulumi.Resource.isInstance(queue)) assertName(team, queue);
  for (const [key, fields] of Object.entries({ queue, namespace })) {
    if (isPlainObject(fields) && fields.spec)
      problems.push(`${key}.spec is not a known field. Move its fields to ${key}.`);
  }
  if (problems.length > 0) throw refuse(team, problems);
}

function assertName(team: string, queue: unknown): string {
  if (typeof queue === "string" && queue) return queue;
  throw refuse(team, [
    `queue is ${quote(queue)}, which is no queue's name. A spec has to be a plain object, whose values may be Outputs.`,
  ]);
}

function withoutAbsent<T extends object>(fields: T): T {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined && value !== null)) as T;
}

/** A resource's arguments, from the fields of its spec with the others beside them. */
function splitSpec(fields: object): JsonObject {
  const entries = Object.entries(withoutAbsent(fields));
  const isBeside = ([key]: [string, unknown]): boolean => (BESIDE_SPEC as readonly string[]).includes(key);
  return {
    ...Object.fromEntries(entries.filter(isBeside)),
    spec: Object.fromEntries(entries.filter((entry) => !isBeside(entry))),
  };
}

/** A team's URN stands for that of its resource of this class. Any other value of `adopt` is passed on as it is. */
function ownerInTeam(adopt: unknown, className: string): unknown {
  if (typeof adopt !== "string") return adopt;
  return adopt.replace(`${TYPE}::`, () => `${TYPE}$pulumi-nodejs:dynamic/compute-fleet:${className}::`);
}
