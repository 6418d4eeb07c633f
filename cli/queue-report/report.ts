import { warning } from "../../provider/framework/definition";
import { validate } from "../../provider/framework/validate";
import { queueType } from "../../provider/resources/queue";
import { type Amounts, perResource, RESOURCES, UNLIMITED } from "../../provider/resources/queue/amounts";
import { auditHierarchy, type QueueDiagnostic } from "../../provider/resources/queue/audit";
import { findUnitMistakes, withUnits } from "../../provider/resources/queue/defaults";
import { parentOf } from "../../provider/resources/queue/hierarchy";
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

/** What a preview would say of these queues. */
export function findingsOf(queues: readonly SceneQueue[]): ReportedFinding[] {
  const found: QueueDiagnostic[] = [];
  for (const { metadata, spec, entry } of queues) {
    // In an object a number has one reading, so one that is unlikely is only warned of.
    const { diagnostics: findings } = validate(queueType, withUnits({ metadata, spec }), metadata.name);
    findings.push(...findUnitMistakes({ spec }).map(({ reading }) => warning(reading)));
    // A newer KAI may store fields that are unknown here.
    const ofUse = findings.filter(({ message }) => entry ?? !message.includes(" is not a known field."));
    found.push(...ofUse.map((finding) => ({ ...finding, queue: metadata.name })));
  }
  const entries = new Map(queues.map(({ metadata, entry }) => [metadata.name, entry]));
  return [...found, ...auditHierarchy(queues, { closed: true })].map(({ severity, queue, message }) => {
    const entry = entries.get(queue);
    // Every message opens with its field.
    const path = /^[\w.]*/.exec(message)?.[0].split(".") ?? [];
    const isImplied = entry && path.at(-1) === "limit" && / is 0\b/.test(message) && entry.textOf(path) === undefined;
    return {
      severity: severity === "error" ? "error" : "warning",
      queue,
      message: isImplied ? `${message} The scheduler reads an absent limit as 0.` : message,
      ...(entry && { file: entry.file, line: entry.lineOf(path) }),
    };
  });
}
