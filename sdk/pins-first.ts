// A namespace without a pin takes the lowest free block, which a sibling may pin. So the pinned ones go first.
import * as pulumi from "@pulumi/pulumi";
import { setImmediate } from "node:timers/promises";
import { isPlainObject, type JsonObject, valueAt } from "../provider/common/json";
import { ALLOCATION_PARTS } from "../provider/resources/namespace-security/sdk";
import { perProgram } from "./program";

interface Pinned {
  rank: number;
  cluster: unknown;
  parent?: pulumi.Resource;
  deployed: Promise<unknown>;
}

interface Turn {
  /** Settles when the namespace may be sent to the engine. */
  ready: Promise<unknown>;
  /** Lets siblings that pin less wait for this resource. */
  register(resource: pulumi.Resource): void;
}

/** Components of this package whose children wait for nothing but each other and what the component was given. */
export const declaredBy = new WeakMap<pulumi.Resource, { args: object; options: pulumi.ResourceOptions }>();

/** Where the arguments of a namespace and of a team name a queue. */
const QUEUE_NAMES = [
  ["spec", "queues", "default"],
  ["namespace", "queues", "default"],
  ["queue"],
  ["queue", "parentQueue"],
];

const pinnedOfProgram = perProgram((): Pinned[] => []);

/** Holds no Output, promise, resource or function, and so waits for nothing. */
function isPlain(value: unknown): boolean {
  if (pulumi.Output.isInstance(value)) return false;
  if (Array.isArray(value) || isPlainObject(value)) return Object.values(value).every(isPlain);
  return Object(value) !== value;
}

/** Higher ranks go first. One that pins only its groups or its label still takes the lowest free block. */
function rankOf(spec: unknown): number {
  if (!isPlainObject(spec) || ALLOCATION_PARTS.every((part) => !spec[part])) return 0;
  return spec.uidRange ? 2 : 1;
}

/** It waits for the queue of that name, which may wait for anything. */
function namesQueue(args: JsonObject): boolean {
  return QUEUE_NAMES.some((path) => typeof valueAt(args, path) === "string");
}

/** Only a sibling that waits for nothing but what this one does too is waited for. Any other might wait for this one. */
export function waitForPinnedSiblings(own: JsonObject, ownOptions: pulumi.ResourceOptions): Turn {
  const declared = (ownOptions.parent && declaredBy.get(ownOptions.parent)) ?? { args: own, options: ownOptions };
  const { cluster, ...args } = declared.args as JsonObject;
  const { parent, ...options } = declared.options;
  const pinned = pinnedOfProgram();
  const rank = rankOf(own.spec);
  const goesFirst = (other: Pinned): boolean =>
    other.rank > rank &&
    (!other.parent || other.parent === parent) &&
    (other.cluster === cluster || isPlain(other.cluster));
  const ready = async (): Promise<void> => {
    // The rest of the program runs first, so the order of declarations does not matter.
    await setImmediate();
    await Promise.all(pinned.filter(goesFirst).map(({ deployed }) => deployed));
  };
  return {
    ready: ready(),
    register(resource) {
      if (rank === 0 || !isPlain([args, options]) || namesQueue(args)) return;
      // `isSecret` of an applied Output settles with it, known or not. A failure is the resource's own to report.
      const deployed = pulumi.isSecret(resource.urn.apply(() => true)).catch(() => undefined);
      pinned.push({ rank, cluster, parent, deployed });
    },
  };
}
