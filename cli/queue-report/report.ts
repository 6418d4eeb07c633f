import { type Path, valueAt } from "../../provider/common/json";
import { warning } from "../../provider/framework/diagnostics";
import { isUnknownField } from "../../provider/framework/schema/fields";
import { validate } from "../../provider/framework/validate";
import {
  type Amounts,
  auditHierarchy,
  findUnitMistakes,
  parentOf,
  perResource,
  type QueueDiagnostic,
  queueType,
  RESOURCES,
  UNLIMITED,
  withUnits,
} from "../../provider/resources/queue/cli";
import { type Scenario, type ScenarioQueue, sharesOf } from "./scenario";

/** Amounts are in a Queue's units, and -1 is unlimited. */
export interface QueueFigures {
  parentQueue: string | null;
  priority: number | null;
  resources: ScenarioQueue["spec"]["resources"];
  demand: Amounts;
  /** Its fair share of each resource whose capacity is known. */
  share: Partial<Amounts>;
}

export interface QueueRow extends QueueFigures {
  name: string;
  allocated: Amounts;
  /** With the changes of `--set` and `--demand`. */
  after?: QueueFigures;
}

export interface ReportedDiagnostic {
  severity: "error" | "warning";
  queue?: string;
  message: string;
  file?: string;
  line?: number;
}

/** What `--json` prints, and what is drawn otherwise. */
export interface QueueReport {
  capacity: Partial<Amounts>;
  assume: "busy" | "current";
  queues: QueueRow[];
  findings: ReportedDiagnostic[];
  notes: string[];
}

function figuresOf(scenario: Scenario): QueueFigures[] {
  const shares = sharesOf(scenario);
  const divided = RESOURCES.filter((resource) => scenario.capacity[resource] !== undefined);
  return scenario.queues.map((queue) => ({
    parentQueue: parentOf(queue) ?? null,
    priority: queue.spec.priority ?? null,
    resources: perResource((resource) => {
      const { quota, limit, overQuotaWeight } = queue.spec.resources[resource];
      return { quota, limit, overQuotaWeight };
    }),
    demand: perResource((resource) => (queue.demand[resource] === Infinity ? UNLIMITED : queue.demand[resource])),
    share: Object.fromEntries(divided.map((resource) => [resource, shares[queue.metadata.name]?.[resource]])),
  }));
}

/** `after` holds the same queues as `before`, in the same order. */
export function rowsOf(before: Scenario, after?: Scenario): QueueRow[] {
  const [first, second] = [figuresOf(before), after && figuresOf(after)];
  return before.queues.flatMap(({ metadata, allocated }, index) => {
    const figures = first[index];
    return figures ? [{ name: metadata.name, ...figures, allocated, after: second?.[index] }] : [];
  });
}

function isZeroLimit(queue: ScenarioQueue | undefined, path: Path): boolean {
  return path.at(-1) === "limit" && valueAt(queue, path) === 0;
}

/** What a preview would say of these queues. */
export function checkQueues(queues: readonly ScenarioQueue[]): ReportedDiagnostic[] {
  const found: QueueDiagnostic[] = [];
  for (const { metadata, spec, entry } of queues) {
    // A number in an object is always in the Queue's units, so an unlikely one is a warning and not an error.
    const { diagnostics } = validate(queueType, withUnits({ metadata, spec }), metadata.name);
    const unlikely = findUnitMistakes({ spec }).filter(({ path }) => typeof valueAt(entry?.object, path) !== "string");
    diagnostics.push(...unlikely.map(({ path, reading }) => warning(path, reading)));
    // A newer KAI may store fields that the schema lacks, so an unknown field is a mistake only in a file.
    const relevant = diagnostics.filter(({ path }) => entry ?? !isUnknownField(queueType.schema, path));
    found.push(...relevant.map((diagnostic) => ({ ...diagnostic, queue: metadata.name })));
  }
  const byName = new Map(queues.map((queue) => [queue.metadata.name, queue]));
  return [...found, ...auditHierarchy(queues, { closed: true })].map(({ severity, queue, path, message }) => {
    const entry = byName.get(queue)?.entry;
    const isImplied = entry && isZeroLimit(byName.get(queue), path) && entry.textOf(path) === undefined;
    return {
      severity: severity === "error" ? "error" : "warning",
      queue,
      message: isImplied ? `${message} The scheduler reads an absent limit as 0.` : message,
      ...(entry && { file: entry.file, line: entry.lineOf(path) }),
    };
  });
}
