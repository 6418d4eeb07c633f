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
import { type Scene, type SceneQueue, sharesOf } from "./scene";

/** Amounts are in a Queue's units, and -1 is unlimited. */
export interface Figures {
  parentQueue: string | null;
  priority: number | null;
  resources: SceneQueue["spec"]["resources"];
  demand: Amounts;
  /** Of each resource whose capacity is known. */
  share: Partial<Amounts>;
}

export interface Row extends Figures {
  name: string;
  allocated: Amounts;
  /** With the changes of `--set` and `--demand`. */
  after?: Figures;
}

export interface ReportedFinding {
  severity: "error" | "warning";
  queue?: string;
  message: string;
  file?: string;
  line?: number;
}

/** What `--json` prints, and what is drawn otherwise. */
export interface Report {
  capacity: Partial<Amounts>;
  assume: "busy" | "current";
  queues: Row[];
  findings: ReportedFinding[];
  notes: string[];
}

function figuresOf(scene: Scene): Figures[] {
  const shares = sharesOf(scene);
  const divided = RESOURCES.filter((resource) => scene.capacity[resource] !== undefined);
  return scene.queues.map((queue) => ({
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
export function rowsOf(before: Scene, after?: Scene): Row[] {
  const [first, second] = [figuresOf(before), after && figuresOf(after)];
  return before.queues.flatMap(({ metadata, allocated }, index) => {
    const figures = first[index];
    return figures ? [{ name: metadata.name, ...figures, allocated, after: second?.[index] }] : [];
  });
}

function isZeroLimit(queue: SceneQueue | undefined, path: Path): boolean {
  return path.at(-1) === "limit" && valueAt(queue, path) === 0;
}

/** What a preview would say of these queues. */
export function findingsOf(queues: readonly SceneQueue[]): ReportedFinding[] {
  const found: QueueDiagnostic[] = [];
  for (const { metadata, spec, entry } of queues) {
    // In an object a number has one reading, so one that is unlikely is only warned of.
    const { diagnostics } = validate(queueType, withUnits({ metadata, spec }), metadata.name);
    diagnostics.push(...findUnitMistakes({ spec }).map(({ path, reading }) => warning(path, reading)));
    // A newer KAI may store fields that are unknown here.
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
