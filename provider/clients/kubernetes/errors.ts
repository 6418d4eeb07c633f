import { FleetError } from "../../common/errors";

/** The API server answered with an error status. */
export class ApiError extends FleetError {
  constructor(
    message: string,
    readonly status: number,
    /** The kind of object that a 404 is about. Absent when the server does not know the URL at all. */
    readonly missingKind?: string,
    /** A 403 that comes from authorization, and not from admission. */
    readonly lacksPermission = false,
    readonly causes: readonly { reason?: string; message?: string }[] = [],
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

/** No answer could be had: no usable kubeconfig, no connection, or credentials that are refused. It never means "gone". */
export class Unreachable extends FleetError {}

/** Nothing answers at the cluster's address, or only a gateway does. `deleteUnreachable` takes this alone for "gone". */
export class NoAnswer extends Unreachable {}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** Turns errors with these statuses into `undefined`: `await kube.patch(…).catch(ignoring(404))`. */
export function ignoring(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatus(error, ...statuses)) throw error;
    return undefined;
  };
}
