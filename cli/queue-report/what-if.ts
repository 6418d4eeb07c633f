// Parses --capacity, --set and --demand, and applies the last two to a scenario.
import { FleetError } from "../../provider/common/errors";
import { type Path, withValueAt } from "../../provider/common/json";
import { findNearest, quote } from "../../provider/common/text";
import { type Amounts, readAmount, type ResourceName, RESOURCES, UNLIMITED } from "../../provider/resources/queue/cli";
import type { Scenario } from "./scenario";

/** An option's value that cannot be used. */
export class InvalidOption extends FleetError {}

interface Assignment {
  /** The option as typed, for messages. */
  source: string;
  key: string;
  value: string;
}

/** Each option may be repeated, or hold several `key=value` with commas between them. */
function parseAssignments(option: string, texts: readonly string[], example: string): Assignment[] {
  return texts.flatMap((text) =>
    text.split(/,(?=[^,]*=)/).map((part) => {
      const [, key, value = ""] = /^\s*([^=\s]+)\s*=(.*)$/.exec(part) ?? [];
      if (key === undefined) throw new InvalidOption(`${option} ${quote(part)} is not of the form ${example}.`);
      return { source: `${option} ${key}`, key, value: value.trim() };
    }),
  );
}

function parseAmount(resource: ResourceName, { source, value }: Assignment): number {
  const result = readAmount(resource, value);
  if (typeof result === "number") return result;
  throw new InvalidOption(`${source} is ${quote(value)}, ${result.problem}`);
}

function parseNumber({ source, value }: Assignment, pattern: RegExp, wanted: string): number {
  if (pattern.test(value) && Number.isFinite(Number(value))) return Number(value);
  throw new InvalidOption(`${source} is ${quote(value)}, but it must be ${wanted}.`);
}

export function parseCapacity(texts: readonly string[]): Partial<Amounts> {
  const capacity: Partial<Amounts> = {};
  for (const assignment of parseAssignments("--capacity", texts, "gpu=64")) {
    const resource = RESOURCES.find((name) => name === assignment.key);
    if (!resource) throw new InvalidOption(`${assignment.source} is not a resource. Use gpu, cpu or memory.`);
    capacity[resource] = parseAmount(resource, assignment);
    if (capacity[resource] === UNLIMITED) throw new InvalidOption(`${assignment.source} is unlimited. Give an amount.`);
  }
  return capacity;
}

/** Sets the value at `path` of one `ScenarioQueue`. */
export interface Edit {
  source: string;
  queue: string;
  path: Path;
  value: unknown;
  resource?: ResourceName;
}

// A queue's name may hold dots, so these are read from the right.
const ALLOWANCE_KEY = /^(.+?)(?:\.spec)?(?:\.resources)?\.(gpu|cpu|memory)\.(quota|limit|overQuotaWeight|weight)$/;
const SPEC_KEY = /^(.+?)(?:\.spec)?\.(priority|parentQueue|parent)$/;

function parseSet(assignment: Assignment): Edit {
  const { source, key, value } = assignment;
  const [, name, resource, field] = (ALLOWANCE_KEY.exec(key) ?? []) as [string?, string?, ResourceName?, string?];
  if (name && resource) {
    const edit = { source, queue: name, resource };
    const at = ["spec", "resources", resource];
    return field === "quota" || field === "limit"
      ? { ...edit, path: [...at, field], value: parseAmount(resource, assignment) }
      : {
          ...edit,
          path: [...at, "overQuotaWeight"],
          value: parseNumber(assignment, /^[\d.]+$/, "a number, 0 or more"),
        };
  }
  const [, queue, specField] = SPEC_KEY.exec(key) ?? [];
  if (!queue) {
    throw new InvalidOption(
      `${source} is not a field that can be set. Use QUEUE.priority, QUEUE.parentQueue, or QUEUE.gpu.quota with ` +
        "gpu, cpu or memory and quota, limit or overQuotaWeight.",
    );
  }
  return specField === "priority"
    ? { source, queue, path: ["spec", "priority"], value: parseNumber(assignment, /^-?\d+$/, "a whole number") }
    : { source, queue, path: ["spec", "parentQueue"], value: value || undefined };
}

function parseDemand(assignment: Assignment, names: ReadonlySet<string>, defaultResource: ResourceName): Edit {
  const { source, key } = assignment;
  const named = names.has(key) ? undefined : RESOURCES.find((resource) => key.endsWith(`.${resource}`));
  const resource = named ?? defaultResource;
  const value = parseAmount(resource, assignment);
  const queue = named ? key.slice(0, key.lastIndexOf(".")) : key;
  return { source, queue, resource, path: ["demand", resource], value: value === UNLIMITED ? Infinity : value };
}

export interface WhatIfOptions {
  set?: string[];
  demand?: string[];
  /** The resource of a demand that names none. */
  resource?: ResourceName;
}

export function parseEdits({ set = [], demand = [], resource = "gpu" }: WhatIfOptions, queueNames: string[]): Edit[] {
  const names = new Set(queueNames);
  const edits = [
    ...parseAssignments("--set", set, "vision.gpu.quota=16").map(parseSet),
    ...parseAssignments("--demand", demand, "vision=32").map((assignment) => parseDemand(assignment, names, resource)),
  ];
  for (const { source, queue } of edits.filter((edit) => !names.has(edit.queue))) {
    const likely = findNearest(queue, queueNames);
    throw new InvalidOption(
      `${source}: there is no queue ${quote(queue)}.${likely ? ` Did you mean "${likely}"?` : ""}`,
    );
  }
  return edits;
}

export function applyEdits(scenario: Scenario, edits: readonly Edit[]): Scenario {
  const queues = scenario.queues.map((queue) =>
    edits
      .filter((edit) => edit.queue === queue.metadata.name)
      .reduce((changed, { path, value }) => withValueAt(changed, path, value), queue),
  );
  return { ...scenario, queues };
}
