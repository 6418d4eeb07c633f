import { createHash, randomUUID } from "node:crypto";
import * as errors from "./errors";
import {
  type Any,
  type ApiVersion,
  type EmulatedNode,
  type EmulatedQueuedResource,
  type Operation,
  type PageRequest,
  secondsOf,
} from "./messages";
import { pack } from "./protos";

export type ZoneCondition =
  | "available"
  | "stockout"
  | "quota"
  | "regional-quota"
  | "no-addresses"
  | "small-reservation"
  | "no-such-tier"
  | "internal-error"
  | "preempting"
  | "forbidden"
  | "unreachable";
/** Google has denied new v1 nodes since 2025, which is `v2-only` here. */
export type ProjectCondition = "available" | "api-disabled" | "forbidden" | "read-only" | "v2-only";
/** A type or runtime that is `private` can be had but is not listed. One that is `withdrawn` is neither. */
export type Offer = "private" | "withdrawn";

/** What a test has made of one project. */
export class Project {
  condition: ProjectCondition = "available";
  readonly zones = new Map<string, ZoneCondition>();
  readonly offers = new Map<string, Offer>();
  operationMs = 20;
  /** Until when, in milliseconds since 1970, every change is over the limit of requests. */
  limitedUntil = 0;
  /** The operation of a create stays unfinished when its node is READY. */
  leavesCreatesOpen = false;
  /** While operations are held, the steps that have come due. */
  held?: (() => void)[];
}

/** Small, so that a client that reads one page misses something. */
const PAGE_SIZE = 3;

export function placeOf(name: string): { project: string; zone: string } {
  const [, project, zone] = /^projects\/([^/]+)\/locations\/([^/]+)(?:\/|$)/.exec(name) ?? [];
  if (!project || !zone) throw errors.invalid(`Malformed name: "${name}"`);
  return { project, zone };
}

export const projectNumber = (project: string): string =>
  /^\d+$/.test(project) ? project : String(1e11 + createHash("sha256").update(project).digest().readUInt32BE());

export const regionOf = (name: string): string => placeOf(name).zone.replace(/-[^-]+$/, "");

/** Everything that the emulator holds. Any project exists, and so does any well-formed zone. */
export class Cloud {
  readonly nodes = new Map<string, EmulatedNode>();
  readonly queuedResources = new Map<string, EmulatedQueuedResource>();
  readonly operations = new Map<string, Operation>();
  private readonly projects = new Map<string, Project>();
  private serial = 0;
  stopped = false;

  project(id: string): Project {
    const project = this.projects.get(id) ?? new Project();
    this.projects.set(id, project);
    return project;
  }

  /** A name in which a known project's id stands for its number. */
  withProjectId(name: string): string {
    return name.replace(
      /(?<=^projects\/)\d+(?=\/)/,
      (number) => [...this.projects.keys()].find((id) => id !== number && projectNumber(id) === number) ?? number,
    );
  }

  nextSerial(): number {
    return ++this.serial;
  }

  zoneCondition(name: string): ZoneCondition {
    const { project, zone } = placeOf(name);
    return this.project(project).zones.get(zone) ?? "available";
  }

  authorize(name: string, permission: string): void {
    const { project, zone } = placeOf(name);
    const { condition } = this.project(project);
    if (condition === "api-disabled") throw errors.apiDisabled(project);
    const writes = !/\.(get|list)$/.test(permission);
    if (condition === "forbidden" || (condition === "read-only" && writes)) throw errors.forbidden(permission, name);
    if (!/^([a-z]+-[a-z]+\d+-[a-z]+\d*[a-z]?|-)$/.test(zone)) throw errors.unknownZone(zone);
    if (this.zoneCondition(name) === "forbidden") throw errors.unknownZone(zone);
    if (this.zoneCondition(name) === "unreachable") throw new errors.Refusal(14, `${zone} is unavailable`);
  }

  /** A page of a list. One of all zones leaves out those that are unreachable, and its last page names them. */
  list<T extends { name: string }>(
    all: Map<string, T>,
    request: PageRequest,
  ): { items: T[]; nextPageToken: string; unreachable: string[] } {
    const { project, zone } = placeOf(request.parent);
    const down = [...this.project(project).zones].flatMap(([id, condition]) => (condition === "unreachable" ? id : []));
    const shown = page(new Map([...all].filter(([name]) => !down.includes(placeOf(name).zone))), request);
    return { ...shown, unreachable: zone === "-" && !shown.nextPageToken ? down : [] };
  }

  requireBelowRateLimit(name: string, method: string): void {
    if (Date.now() < this.project(placeOf(name).project).limitedUntil) throw errors.rateLimit(method);
  }

  requireQuota(name: string): void {
    const { project, zone } = placeOf(name);
    if (this.zoneCondition(name) === "quota") throw errors.overQuota(project, zone);
    if (this.zoneCondition(name) === "regional-quota") throw errors.overRegionalQuota(regionOf(name));
  }

  /** Runs a step once the project's operation time has passed, and its operations are not held. */
  later(name: string, step: () => void): void {
    const project = this.project(placeOf(name).project);
    setTimeout(() => {
      if (project.held) project.held.push(step);
      else if (!this.stopped) step();
    }, project.operationMs).unref();
  }

  /** Starts an operation that ends with what `finish` returns or throws. */
  operate(apiVersion: ApiVersion, verb: string, target: string, finish: () => Any): Operation {
    const { project, zone } = placeOf(target);
    const facts = { createTime: secondsOf(Date.now()), target, verb, apiVersion };
    const operation: Operation = {
      name: `projects/${project}/locations/${zone}/operations/operation-${randomUUID()}`,
      done: false,
      // The service labels it with a type that its client does not know.
      metadata: pack(
        `google.cloud.tpu.${apiVersion}.OperationMetadata`,
        facts,
        "google.cloud.common.OperationMetadata",
      ),
    };
    this.operations.set(operation.name, operation);
    this.later(target, () => {
      try {
        const response = finish();
        if (verb === "create" && this.project(project).leavesCreatesOpen) return;
        operation.response = response;
      } catch (error) {
        if (!(error instanceof errors.Refusal)) throw error;
        operation.error = error.status;
      }
      operation.done = true;
    });
    return operation;
  }
}

export function find<T>(items: Map<string, T>, name: string): T {
  const item = items.get(name);
  if (!item) throw errors.notFound(name);
  return item;
}

export function page<T extends { name: string }>(
  items: Map<string, T>,
  { parent, pageSize, pageToken }: PageRequest,
  largest: number = PAGE_SIZE,
): { items: T[]; nextPageToken: string } {
  const prefix = `${parent}/`.replace(/\/-\/$/, "/");
  const after = Buffer.from(pageToken, "base64url").toString();
  const rest = [...items.values()]
    .filter(({ name }) => name.startsWith(prefix) && name > after)
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const shown = rest.slice(0, Math.min(pageSize || largest, largest));
  const last = rest.length > shown.length ? shown.at(-1)?.name : undefined;
  return { items: shown, nextPageToken: Buffer.from(last ?? "").toString("base64url") };
}
