import { TimedOut } from "../../common/wait";

/** Turns a wait that expires into `fallback`: `await waitFor(…).catch(unlessTimedOut(undefined))`. */
export function unlessTimedOut<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof TimedOut) return fallback;
    throw error;
  };
}
