import { FleetError, messageOf } from "../../common/errors";
import { parseResourceName, regionOf } from "./names";

/** Kinds of failure, by what can be done about them. */
export type TpuErrorKind =
  | "stockout"
  | "quota"
  | "regional-quota"
  | "addresses"
  | "not-offered"
  | "preempted"
  | "internal"
  | "v1-denied"
  | "reservation"
  | "api-disabled"
  | "zone"
  | "permission"
  | "credentials"
  | "not-found"
  | "exists"
  | "busy"
  | "rate-limit"
  | "precondition"
  | "transient"
  | "other";

export class TpuError extends FleetError {
  constructor(
    message: string,
    readonly kind: TpuErrorKind,
    /** What Google said, and whether it ended an operation with that. */
    readonly answer?: { text: string; source: FailureSource },
  ) {
    super(message);
  }
}

export function isTpuError(error: unknown, ...kinds: TpuErrorKind[]): error is TpuError {
  return error instanceof TpuError && kinds.includes(error.kind);
}

/** A failed call as Google's client throws it, or the status that ends an operation. */
export interface GoogleFailure {
  code?: unknown;
  message?: string | null;
  /** Of a call, the message without its code. */
  details?: unknown;
  reason?: string;
  statusDetails?: unknown;
}

const Code = {
  CANCELLED: 1,
  UNKNOWN: 2,
  DEADLINE_EXCEEDED: 4,
  NOT_FOUND: 5,
  ALREADY_EXISTS: 6,
  PERMISSION_DENIED: 7,
  RESOURCE_EXHAUSTED: 8,
  FAILED_PRECONDITION: 9,
  ABORTED: 10,
  INTERNAL: 13,
  UNAVAILABLE: 14,
  UNAUTHENTICATED: 16,
};
const TRANSIENT_CODES: unknown[] = [
  Code.CANCELLED,
  Code.UNKNOWN,
  Code.DEADLINE_EXCEEDED,
  Code.INTERNAL,
  Code.UNAVAILABLE,
];

export const CREDENTIALS_HINT =
  "Run `gcloud auth application-default login`, or give a key in the gcp:credentials stack config or in GOOGLE_CREDENTIALS, or a new token in GOOGLE_OAUTH_ACCESS_TOKEN.";

/** One text comes under several codes, so these are tried first, in order. */
const KNOWN_TEXTS: [RegExp, TpuErrorKind][] = [
  [/no more capacity|insufficient capacity/i, "stockout"],
  [/insufficient reserved capacity/i, "reservation"],
  [/requests per minute/i, "rate-limit"],
  [/IN_USE_ADDRESSES/, "addresses"],
  [/PerRegionForTPUAPI/, "regional-quota"],
  [/PerZoneForTPUAPI/, "quota"],
  [/while in state PREEMPTED/, "preempted"],
  [/accelerator .* (was not found|is not available) in zone/i, "not-offered"],
  [/request to provision TPU Node has been denied/i, "v1-denied"],
  [/unable to queue the operation|DeleteQueuedResource is not supported when state is/i, "busy"],
];

function classifyFailure(
  { code, reason, statusDetails }: GoogleFailure,
  text: string,
  source: FailureSource,
): TpuErrorKind {
  const [, known] = KNOWN_TEXTS.find(([pattern]) => pattern.test(text)) ?? [];
  if (known) return known;
  if (code === Code.RESOURCE_EXHAUSTED) {
    if (reason === "RATE_LIMIT_EXCEEDED" || /per minute/i.test(text)) return "rate-limit";
    const hasViolations = JSON.stringify(statusDetails ?? "").includes('"violations"');
    return hasViolations || /quota/i.test(text) ? "quota" : source === "call" ? "other" : "stockout";
  }
  if (code === Code.PERMISSION_DENIED) {
    if (reason === "SERVICE_DISABLED" || /has not been used in project|is disabled/.test(text)) return "api-disabled";
    return /is not found or access is unauthorized/.test(text) ? "zone" : "permission";
  }
  const hasNoToken =
    /Getting metadata from plugin failed/.test(text) && !/\bE(CONN|NOTFOUND|TIMEDOUT|AI_AGAIN)/.test(text);
  if (code === Code.UNAUTHENTICATED || hasNoToken) return "credentials";
  if (source === "operation") return code === Code.INTERNAL ? "internal" : "other";
  if (code === Code.NOT_FOUND) return "not-found";
  if (code === Code.ALREADY_EXISTS) return "exists";
  if (code === Code.ABORTED) return "busy";
  if (code === Code.FAILED_PRECONDITION) return "precondition";
  return TRANSIENT_CODES.includes(code) ? "transient" : "other";
}

/** What went wrong, and the next step. */
function describeFailure(kind: TpuErrorKind, name: string): [string, string] {
  const { project, zone } = parseResourceName(name);
  switch (kind) {
    case "stockout":
      return [`${zone} is out of stock of this TPU type`, "Try again later, or choose another zone or type."];
    case "quota":
    case "regional-quota":
      return [
        `The project ${project} has too little TPU quota for ${kind === "quota" ? zone : regionOf(zone)}`,
        `Delete TPUs and queued resources that you do not need, or ask for more at https://console.cloud.google.com/iam-admin/quotas?project=${project}.`,
      ];
    case "addresses":
      return [
        `The project ${project} has too few external IP addresses left in ${regionOf(zone)}`,
        "Each worker takes one. Use Cloud NAT in place of enableExternalIPs, or ask for more of the quota IN_USE_ADDRESSES.",
      ];
    case "not-offered":
      return [`${zone} does not offer this TPU type in this tier`, "Choose another zone, type or tier."];
    case "preempted":
      return [`${name} was preempted`, "Run this again, which makes a new one."];
    case "internal":
      return [`Google had an internal error with ${name}`, "Try again later, or choose another zone."];
    case "v1-denied":
      return ["Google makes no more nodes through API v1", 'Set api: "v2" to get a TPU VM from the same spec.'];
    case "rate-limit":
      return [`The project ${project} is over its limit of requests per minute`, ""];
    case "busy":
      return [`${name} is busy with another change`, ""];
    case "reservation":
      return [`The reservation in ${zone} has too little room`, "Free some of it, or ask for a smaller TPU."];
    case "api-disabled":
      return [
        `The Cloud TPU API is disabled in the project ${project}`,
        `Run \`gcloud services enable tpu.googleapis.com --project ${project}\`.`,
      ];
    case "zone":
      return [
        `The project ${project} cannot use TPUs in ${zone}`,
        "Choose a zone that `gcloud compute tpus locations list` shows.",
      ];
    case "permission":
      return [
        `The Google account lacks a permission in the project ${project}`,
        "Grant it roles/tpu.admin there, and roles/iam.serviceAccountUser on the TPU's service account.",
      ];
    case "credentials":
      return ["Google refuses the credentials", CREDENTIALS_HINT];
    case "transient":
      return [`The Cloud TPU API does not answer about ${name}`, "Check the connection, and try again."];
    default:
      return [`The Cloud TPU API reports a failure for ${name}`, ""];
  }
}

type FailureSource = "call" | "operation";

export function toTpuError(failure: GoogleFailure, name: string, source: FailureSource): TpuError {
  const text = typeof failure.details === "string" && failure.details ? failure.details : messageOf(failure);
  return explainAnswer(classifyFailure(failure, text, source), name, { text, source });
}

/** Google's own words close the message, and with them the `[EID: …]` that its support asks for. */
export function explainAnswer(kind: TpuErrorKind, name: string, answer: NonNullable<TpuError["answer"]>): TpuError {
  const [problem, nextStep] = describeFailure(kind, name);
  return new TpuError([`${problem}.`, nextStep, `Google says: ${answer.text}`].filter(Boolean).join(" "), kind, answer);
}
