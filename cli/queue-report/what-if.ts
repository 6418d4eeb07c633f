import { FleetError } from "../../provider/common/errors";
import { type Path, withValueAt } from "../../provider/common/json";
import { nearest, quote } from "../../provider/common/text";
import { type Amounts, readAmount, type Resource, RESOURCES, UNLIMITED } from "../../provider/resources/queue/cli";
import type { Scene } from "./scene";

/** An option's value that cannot be used. */
export class BadOption extends FleetError {}

interface Assignment {
  /** The option as typed, for messages. */
  source: string;
  key: string;
  value: string;
}

/** Each option may be repeated, or hold several `key=value` with commas between them. */
function assignments(option: string, texts: readonly string[], example: string): Assignment[] {
  return texts.flatMap((text) =>
    text.split(/,(?=[^,]*=)/).map((part) => {
      const [, key, value = ""] = /^\s*([^=\s]+)\s*=(.*)$/.exec(part) ?? [];
      if (key === undefined) throw new BadOption(`${option} ${quote(part)} is not of the form ${example}.`);
      return { source: `${option} ${key}`, key, value: value.trim() };
    }),
  );
}

function amount(resource: Resource, { source, value }: Assignment): number {
  const result = readAmount(resource, value);
  if (typeof result === "number") return result;
  throw new BadOption(`${source} is ${quote(value)}, ${result.problem}`);
}

function number({ source, value }: Assignment, pattern: RegExp, wanted: string): number {
  if (pattern.test(value) && Number.isFinite(Number(value))) return Number(value);
  throw new BadOption(`${source} is ${quote(value)}, but it must be ${wanted}.`);
}

export function parseCapacity(texts: readonly string[]): Partial<Amounts> {
  const capacity: Partial<Amounts> = {};
  for (const assignment of assignments("--capacity", texts, "gpu=64")) {
    const resource = RESOURCES.find((name) => name === assignment.key);
    if (!resource) throw new BadOption(`${assignment.source} is not a resource. Use gpu, cpu or memory.`);
    capacity[resource] = amount(resource, assignment);
    if (capacity[resource] === UNLIMITED) throw new BadOption(`${assignment.source} is unlimited. Give an amount.`);
  }
  return capacity;
}

export interface Edit {
  source: string;
  queue: string;
  path: Path;
  value: unknown;
  resource?: Resource;
}

// A queue's name may hold dots, so these are read from the right.
const ALLOWANCE_KEY = /^(.+?)(?:\.spec)?(?:\.resources)?\.(gpu|cpu|memory)\.(quota|limit|overQuotaWeight|weight)$/;
const SPEC_KEY = /^(.+?)(?:\.spec)?\.(priority|parentQueue|parent)$/;

function parseSet(assignment: Assignment): Edit {
  const { source, key, value } = assignment;
  const [, name, resource, field] = (ALLOWANCE_KEY.exec(key) ?? []) as [string?, string?, Resource?, string?];
  if (name && resource) {
    const edit = { source, queue: name, resource };
    const at = ["spec", "resources", resource];
    return field === "quota" || field === "limit"
      ? { ...edit, path: [...at, field], value: amount(resource, assignment) }
      : { ...edit, path: [...at, "overQuotaWeight"], value: number(assignment, /^[\d.]+$/, "a number, 0 or more") };
  }
  const [, queue, specField] = SPEC_KEY.exec(key) ?? [];
  if (!queue) {
    throw new BadOption(
      `${source} is not a field that can be set. Use QUEUE.priority, QUEUE.parentQueue, or QUEUE.gpu.quota with ` +
        "gpu, cpu or memory and quota, limit or overQuotaWeight.",
    );
  }
  return specField === "priority"
    ? { source, queue, path: ["spec", "priority"], value: number(assignment, /^-?\d+$/, "a whole number") }
    : { source, queue, path: ["spec", "parentQueue"], value: value || undefined };
}

function parseDemand(assignment: Assignment, names: ReadonlySet<string>, usual: Resource): Edit {
  const { source, key } = assignment;
  const named = names.has(key) ? undefined : RESOURCES.find((resource) => key.endsWith(`.${resource}`));
  const resource = named ?? usual;
  const value = amount(resource, assignment);
  const queue = named ? key.slice(0, key.lastIndexOf(".")) : key;
  return { source, queue, resource, path: ["demand", resource], value: value === UNLIMITED ? Infinity : value };
}

export interface WhatIf {
  set?: string[];
  demand?: string[];
  /** What a demand that names no resource is for. */
  resource?: Resource;
}

export function parseEdits({ set = [], demand = [], resource = "gpu" }: WhatIf, queueNames: string[]): Edit[] {
  const names = new Set(queueNames);
  const edits = [
    ...assignments("--set", set, "vision.gpu.quota=16").map(parseSet),
    ...assignments("--demand", demand, "vision=32").map((assignment) => parseDemand(assignment, names, resource)),
  ];
  for (const { source, queue } of edits.filter((edit) => !names.has(edit.queue))) {
    const likely = nearest(queue, queueNames);
    throw new BadOption(`${source}: there is no queue ${quote(queue)}.${likely ? ` Did you mean "${likely}"?` : ""}`);
  }
  return edits;
}

export function edited(scene: Scene, edits: readonly Edit[]): Scene {
  const queues = scene.queues.map((queue) =>
    edits
      .filter((edit) => edit.queue === queue.metadata.name)
      .reduce((changed, { path, value }) => withValueAt(changed, path, value), queue),
  );
  return { ...scene, queues };
}
