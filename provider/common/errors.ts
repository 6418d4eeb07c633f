/** A failure written for the user: it says what is wrong and the way out, and is shown without a stack trace. */
export class FleetError extends Error {}

export function messageOf(error: unknown): string {
  return typeof error === "object" && error !== null && "message" in error ? String(error.message) : String(error);
}

/** The `code` of a system or gRPC error. */
export function codeOf(error: unknown): unknown {
  return typeof error === "object" && error !== null && "code" in error ? error.code : undefined;
}
