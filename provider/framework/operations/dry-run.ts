// Asks the API server whether it would take a resource's object, which brings in the cluster's webhooks and policies.
import { ApiError, Unreachable } from "../../clients/kubernetes/errors";
import type { LiveObject } from "../../clients/kubernetes/objects";
import { cacheKey } from "../cache";
import { type Diagnostic, error, notChecked } from "../diagnostics";
import { checkStoredAsSent } from "../object/drift";
import { containsUnknown } from "../unknown";
import type { Operation } from "./operation";

/** What the resources of one kind have learnt about dry runs, so that a thousand do not each find it out. */
interface Obstacles {
  /** The verbs and namespaces that the credentials may not write. A dry run needs the same permission as the write. */
  forbidden: Set<string>;
  /** Why the server gives no answer, as when a webhook is down. */
  failure?: string;
}

/** `writesOver` is false for an object that is to be created, even if the one that it replaces still has its name. */
export async function checkByDryRun(operation: Operation, writesOver: boolean): Promise<Diagnostic[]> {
  const { cluster, state, object, call } = operation;
  if (!cluster || containsUnknown(state.args) || (object.borrowed && !object.current)) return [];
  const { kind } = state.type;
  const manifest = object.manifest();
  const key = cacheKey<Obstacles>(`dry runs of ${kind.plural}`);
  const obstacles = await cluster.cache.get(key, (): Obstacles => ({ forbidden: new Set<string>() }));
  const scope = [writesOver, manifest.metadata.namespace].join();
  if (obstacles.forbidden.has(scope)) return [];
  if (obstacles.failure) return [warnUnanswered(obstacles.failure)];

  try {
    const stored = await cluster.kube[writesOver ? "apply" : "create"]<LiveObject>(kind, manifest, { dryRun: true });
    return checkStoredAsSent(state, manifest, stored);
  } catch (cause) {
    if (!(cause instanceof ApiError || cause instanceof Unreachable)) throw cause;
    const message = call.redactor.redactOutput(cause.message);
    if (cause instanceof Unreachable || cause.status >= 500 || cause.status === 429) {
      obstacles.failure = message;
      return [warnUnanswered(message)];
    }
    if (cause.lacksPermission) obstacles.forbidden.add(scope);
    if (cause.lacksPermission || isInconclusive(cause, !writesOver && object.current !== undefined)) return [];
    return [
      error([], `The cluster refuses its ${kind.kind} object in a dry run. ${message.replace(PREFIX, "It says")}`),
    ];
  }
}

const PREFIX = /^The cluster says/;

/** A missing namespace has a check of its own, and a name is found taken only after admission has passed. */
function isInconclusive({ status, message }: ApiError, replacesObject: boolean): boolean {
  const countsOldObject = replacesObject && message.includes("exceeded quota");
  return status === 404 || status === 409 || countsOldObject || message.includes("does not support dry run");
}

function warnUnanswered(cause: string): Diagnostic {
  return notChecked([], "whether the cluster would take its object", cause);
}

/** A preview writes nothing, so what the resource waits for is not there yet, and may be just what the cluster wants. */
export function softenIfEarly({ call, state }: Operation, refusals: Diagnostic[]): Diagnostic[] {
  const { dependent, standsAlone } = call.session.registrationOf(state).hints;
  const { changing } = call.session;
  if (!dependent && (standsAlone || changing.size === 0)) return refusals;
  const namesChanging = ({ message }: Diagnostic): boolean =>
    message.split(/[^\w.-]+/).some((word) => word !== state.args.metadata.name && changing.has(word));
  return refusals.flatMap((refusal) => {
    if (refusal.severity !== "error") return [refusal];
    if (!standsAlone && namesChanging(refusal)) return [];
    const message = `${refusal.message} The deployment fails, unless what it depends on changes that first.`;
    return [{ ...refusal, severity: "warning", message, notChecked: true }];
  });
}
