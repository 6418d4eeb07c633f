import { status as Code } from "@grpc/grpc-js";
import { randomBytes } from "node:crypto";
import type { Any, Status } from "./messages";
import { pack } from "./protos";

/** What the service answers to a call, or ends an operation with. */
export class Refusal extends Error {
  constructor(
    readonly code: Code,
    message: string,
    readonly details: Any[] = [],
  ) {
    super(message);
  }

  get status(): Status {
    return { code: this.code, message: this.message };
  }
}

const withId = (message: string): string => `${message} [EID: 0x${randomBytes(8).toString("hex")}]`;

export const invalid = (what: string): Refusal =>
  new Refusal(Code.INVALID_ARGUMENT, withId(`Cloud TPU received an invalid argument. ${what}`));

export const wrongState = (name: string, state: string): Refusal =>
  state === "PREEMPTED"
    ? new Refusal(
        Code.INVALID_ARGUMENT,
        withId("Cloud TPU received a bad request. update is not supported while in state PREEMPTED"),
      )
    : new Refusal(
        Code.FAILED_PRECONDITION,
        withId(`Cloud TPU received a bad request. "${name}" cannot be changed while in state ${state}`),
      );

export const undeletableRequest = (state: string): Refusal =>
  new Refusal(Code.FAILED_PRECONDITION, withId(`DeleteQueuedResource is not supported when state is ${state}`));

export const rateLimit = (method: string): Refusal =>
  new Refusal(Code.RESOURCE_EXHAUSTED, withId(`Maximum number of ${method} requests per minute exceeded`));

export const internal = (): Refusal => new Refusal(Code.INTERNAL, withId("an internal error has occurred"));

export const v1Denied = (): Refusal =>
  new Refusal(Code.FAILED_PRECONDITION, withId("Your request to provision TPU Node has been denied"));

export const noSuchTier = (type: string, zone: string): Refusal =>
  invalid(`Accelerator type ${type} as preemptible (false) and reserved (false) is not available in zone ${zone}`);

export const overRegionalQuota = (region: string): Refusal =>
  new Refusal(
    Code.RESOURCE_EXHAUSTED,
    withId(`Quota limit 'TPUPerProjectPerRegionForTPUAPI' has been exceeded. Limit: 0 in region ${region}`),
  );

export const noAddresses = (region: string): Refusal =>
  new Refusal(Code.RESOURCE_EXHAUSTED, withId(`Quota 'IN_USE_ADDRESSES' exceeded. Limit: 8.0 in region ${region}`));

export const notFound = (name: string): Refusal => new Refusal(Code.NOT_FOUND, `Resource '${name}' was not found`);

export const taken = (name: string): Refusal => new Refusal(Code.ALREADY_EXISTS, `Resource '${name}' already exists`);

export const stockout = (zone: string): Refusal =>
  new Refusal(Code.RESOURCE_EXHAUSTED, withId(`There is no more capacity in the zone "${zone}"`));

export const smallReservation = (): Refusal =>
  new Refusal(Code.FAILED_PRECONDITION, withId("Insufficient reserved capacity"));

export const expired = (): Refusal =>
  new Refusal(Code.DEADLINE_EXCEEDED, withId("The request expired before capacity became available"));

export function overQuota(project: string, zone: string): Refusal {
  const description = `Quota 'TPUPerProjectPerZoneForTPUAPI' exhausted. Limit 0 in zone ${zone}`;
  const violations = [{ subject: `project:${project}`, description }];
  return new Refusal(Code.RESOURCE_EXHAUSTED, withId(description), [pack("google.rpc.QuotaFailure", { violations })]);
}

export const unknownZone = (zone: string): Refusal =>
  new Refusal(Code.PERMISSION_DENIED, `Location ${zone} is not found or access is unauthorized.`);

export const forbidden = (permission: string, name: string): Refusal =>
  new Refusal(Code.PERMISSION_DENIED, withId(`Permission '${permission}' denied on '${name}'`));

export const apiDisabled = (project: string): Refusal =>
  new Refusal(
    Code.PERMISSION_DENIED,
    `Cloud TPU API has not been used in project ${project} before or it is disabled.`,
    [pack("google.rpc.ErrorInfo", { reason: "SERVICE_DISABLED", domain: "googleapis.com" })],
  );
