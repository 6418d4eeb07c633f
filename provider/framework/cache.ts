export interface CacheKey<Value> {
  readonly name: string;
  /** Never set. It gives the key its type. */
  readonly value?: Value;
}

export function cacheKey<Value>(name: string): CacheKey<Value> {
  return { name };
}

/** Values that the resources of one run share, such as a list or a batch of writes. */
export class Cache {
  private readonly values = new Map<string, Promise<unknown>>();

  /** Loads the value on first use. A failure reaches those who were waiting for it, and the next caller tries again. */
  get<Value>(key: CacheKey<Value>, load: () => Value | Promise<Value>): Promise<Value> {
    const cached = this.values.get(key.name);
    if (cached) return cached as Promise<Value>;
    const loading = new Promise<Value>((resolve) => resolve(load()));
    this.values.set(key.name, loading);
    loading.catch(() => this.values.get(key.name) === loading && this.forget(key));
    return loading;
  }

  forget(key: CacheKey<unknown>): void {
    this.values.delete(key.name);
  }
}
