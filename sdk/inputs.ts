// Helpers for arguments in which any value may be an Output. None of them waits for more than it has to: one unknown
// or secret value inside `pulumi.output(args)` would make all of it unknown or secret.
import * as pulumi from "@pulumi/pulumi";
import { isPlainObject, type Path } from "../provider/common/json";

export function isPending(value: unknown): value is Promise<object> {
  return pulumi.Output.isInstance(value) || value instanceof Promise;
}

/** A copy with `change` applied to each value at `path`, where `*` is any member. Absent values stay absent. */
export function changeAt(value: unknown, path: Path, change: (value: unknown) => unknown): unknown {
  if (value === undefined || value === null) return value;
  if (isPending(value)) return pulumi.output(value).apply((resolved) => changeAt(resolved, path, change));
  const [key, ...rest] = path;
  if (key === undefined) return change(value);
  const member = (name: string | number, child: unknown): unknown =>
    key === "*" || key === name ? changeAt(child, rest, change) : child;
  if (Array.isArray(value)) return value.map((child, index) => member(index, child));
  if (!isPlainObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, child]) => [name, member(name, child)]));
}

/** Calls `use` with the value at `path`, at once if it is plain. */
export function withInputAt<T>(value: unknown, path: Path, use: (value: unknown) => pulumi.Input<T>): pulumi.Input<T> {
  if (isPending(value))
    return pulumi.output(value).apply((resolved) => withInputAt(resolved, path, use)) as pulumi.Input<T>;
  const [key, ...rest] = path;
  return key === undefined ? use(value) : withInputAt(isPlainObject(value) ? value[key] : undefined, rest, use);
}

/** The value at `path` once it has settled, or `undefined` if a preview cannot know it. */
export async function settledAt(value: unknown, path: Path = []): Promise<unknown> {
  let settled: unknown;
  const pending = withInputAt(value, path, (found) => void (settled = found));
  // `isSecret` is the one public promise that settles with an Output, whether or not its value is known.
  if (pending) await pulumi.isSecret(pulumi.output(pending));
  return settled;
}

/** The resources that a value is, or whose outputs it uses, as far as that shows without waiting. */
export function resourcesIn(value: unknown): pulumi.Resource[] {
  if (pulumi.Resource.isInstance(value)) return [value];
  if (pulumi.Output.isInstance(value))
    return [...((value as { resources?: () => Set<pulumi.Resource> }).resources?.() ?? [])];
  return Array.isArray(value) || isPlainObject(value) ? Object.values(value).flatMap(resourcesIn) : [];
}

/** Whether a value is or holds an Output or a promise, and so perhaps a secret. */
export function holdsPending(value: unknown): boolean {
  return (
    isPending(value) || ((Array.isArray(value) || isPlainObject(value)) && Object.values(value).some(holdsPending))
  );
}

/** Where the program passed a function. Pulumi would send an empty object in its place. */
export async function functionPathsIn(value: unknown, path: Path = []): Promise<Path[]> {
  if (value instanceof Promise) return functionPathsIn(await value, path);
  if (isPending(value)) return functionPathsIn(await settledAt(value), path);
  if (typeof value === "function") return [path];
  if (!Array.isArray(value) && !isPlainObject(value)) return [];
  const members = Object.entries(value).filter(([, child]) => Object(child) === child);
  return (await Promise.all(members.map(([key, child]) => functionPathsIn(child, [...path, key])))).flat();
}

/** Where the program passed secrets. Hooks get them as plain text, and could not tell otherwise. */
export async function secretPathsIn(value: unknown, path: Path = []): Promise<Path[]> {
  if (pulumi.Output.isInstance(value)) {
    if (await pulumi.isSecret(value)) return [path];
    // An object that `apply` returns may hold secrets while its Output is none. `pulumi.output` would merge them.
    let settled: unknown;
    await pulumi.isSecret(value.apply((found: unknown) => void (settled = found)));
    return secretPathsIn(settled, path);
  }
  if (value instanceof Promise) return secretPathsIn(await value, path);
  if (!Array.isArray(value) && !isPlainObject(value)) return [];
  const members = Object.entries(value).filter(([, child]) => typeof child === "object");
  return (await Promise.all(members.map(([key, child]) => secretPathsIn(child, [...path, key])))).flat();
}
