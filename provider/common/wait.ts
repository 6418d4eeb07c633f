import { setTimeout as sleep } from "node:timers/promises";
import { formatMs } from "./duration";
import { FleetError } from "./errors";

export class TimedOut extends FleetError {}

/** The moment by which an operation, with all of its waits, must be over. */
export class Deadline {
  private readonly end: number;

  /** `hint` is the last sentence of the error when a wait expires. */
  constructor(
    readonly totalMs: number,
    readonly hint: string = "",
  ) {
    this.end = performance.now() + totalMs;
  }

  get remainingMs(): number {
    return Math.max(0, this.end - performance.now());
  }

  /** A tighter bound for one step, unless this deadline comes first. */
  within(ms: number, hint: string = ""): Deadline {
    return ms < this.remainingMs ? new Deadline(ms, hint) : this;
  }
}

class NotYet {
  constructor(readonly seen: string) {}
}
export type { NotYet };

/** What a probe returns to keep waiting. `seen` is a clause such as `the Node is NotReady`. */
export function notYet(seen: string): NotYet {
  return new NotYet(seen);
}

export interface WaitOptions {
  deadline: Deadline;
  /** Called whenever what the probe sees changes. */
  progress?: (message: string) => void;
  /** The longest pause between probes. Pauses start at 50 ms and grow. */
  maxPauseMs?: number;
}

/** Probes until it has a result. On expiry the error says what was last seen. `goal` follows "waiting for". */
export async function waitFor<T>(goal: string, probe: () => Promise<T | NotYet>, options: WaitOptions): Promise<T> {
  const { deadline, progress, maxPauseMs = 1000 } = options;
  let lastSeen: string | undefined;
  for (let pause = 50; ; pause = Math.min(pause * 1.4, maxPauseMs)) {
    const result = await probe();
    if (!(result instanceof NotYet)) return result;
    if (deadline.remainingMs === 0) {
      const expiry = `Timed out after ${formatMs(deadline.totalMs)} waiting for ${goal}.`;
      throw new TimedOut(`${expiry} Last seen: ${result.seen.replace(/\.$/, "")}. ${deadline.hint}`.trim());
    }
    if (result.seen !== lastSeen) progress?.(`Waiting for ${goal}: ${result.seen}`);
    lastSeen = result.seen;
    await sleep(Math.min(pause, deadline.remainingMs));
  }
}

/** Rejects when `work`, which cannot be cancelled, outlasts its bound. */
export async function withTimeout<T>(work: Promise<T>, ms: number, expired: () => Error): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  try {
    return await Promise.race([
      work,
      new Promise<never>((_, reject) => (timer = setTimeout(() => reject(expired()), ms))),
    ]);
  } finally {
    clearTimeout(timer);
  }
}

/** The pause before retry number `attempt` (from 0), with jitter so that competing writers do not collide again. */
export function backOffMs(attempt: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** attempt, longestMs) * (0.5 + Math.random() / 2);
}
