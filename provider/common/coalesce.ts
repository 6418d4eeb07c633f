/** Runs work that brings something up to date, one run at a time for each key. */
export class Coalescer<T = void> {
  private readonly runs = new Map<string, { last: Promise<T>; hasStarted: boolean }>();

  /** Resolves with a run that started after this call. Callers that arrive while one is queued share it. */
  coalesce(key: string, work: () => Promise<T>): Promise<T> {
    const earlier = this.runs.get(key);
    if (earlier && !earlier.hasStarted) return earlier.last;
    const start = (): Promise<T> => {
      run.hasStarted = true;
      return work();
    };
    const run = { last: (earlier?.last ?? Promise.resolve()).then(start, start), hasStarted: false };
    this.runs.set(key, run);
    return run.last;
  }
}
