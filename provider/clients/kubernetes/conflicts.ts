import { setTimeout as sleep } from "node:timers/promises";
import { backOffMs, Deadline } from "../../common/wait";
import { hasStatus } from "./errors";

const CONFLICT_TIMEOUT_MS = 120_000;

/** Repeats a read and the write that depends on it until no other writer comes between them. */
export async function retryOnConflict<T>(attempt: () => Promise<T>): Promise<T> {
  const deadline = new Deadline(CONFLICT_TIMEOUT_MS);
  for (let conflicts = 0; ; conflicts++) {
    try {
      return await attempt();
    } catch (error) {
      if (!hasStatus(error, 409) || deadline.remainingMs === 0) throw error;
      await sleep(backOffMs(conflicts, 10, 500));
    }
  }
}
