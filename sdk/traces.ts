import { isNativeError } from "node:util/types";

/**
 * Pulumi's constructor formats four stack traces for each output, to explain leaked promises with, and that is most of
 * what declaring a resource costs. Until the returned function is called, a trace holds only the frame that made it.
 * The source position in the state is not affected: Pulumi sets its own limit for that.
 */
export function shortenTraces(): () => void {
  const usual = Error.stackTraceLimit;
  if (!process.env.PULUMI_DEBUG_PROMISE_LEAKS) Error.stackTraceLimit = Math.min(usual, 1);
  return () => void (Error.stackTraceLimit = usual);
}

/** Continues a shortened trace with the current one, which leads to the declaration in the user's program. */
export function withCallers(error: unknown): unknown {
  const here: { stack?: string } = {};
  Error.captureStackTrace(here, withCallers);
  if (isNativeError(error)) error.stack = `${error.stack}${here.stack?.replace(/^.*/, "")}`;
  return error;
}
