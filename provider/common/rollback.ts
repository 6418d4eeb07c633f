import { messageOf } from "./errors";

/** Runs `work`, and `rollBack` if that fails. The first error is always the one thrown; a second is only a warning. */
export async function withRollback<T>(
  work: () => Promise<T>,
  rollBack: (error: unknown) => Promise<unknown>,
  log: { warn(message: string): void },
): Promise<T> {
  try {
    return await work();
  } catch (error) {
    await rollBack(error).catch((second: unknown) => log.warn(`Cleaning up failed too. ${messageOf(second)}`));
    throw error;
  }
}
