// What a step does to the world, as plain JSON. The preview prints these, and the guards judge them.
import type { Path } from "../common/json";
import { listOf, quote } from "../common/text";

/**
 * - `restart`: what runs there stops and starts again.
 * - `deny`: a workload that runs now could not start again.
 * - `orphan`: it goes on running, but what it belongs to is gone.
 * - `reset`: `kubeadm reset`, after which a host has no cluster and keeps its disks.
 * - `wipe`: a machine's disks are lost, as in a reinstall or with a TPU that is deleted.
 * - `forget`: it leaves the records and is not contacted.
 * - `release`: it goes on working, with no owner.
 */
export type Verb =
  | "create"
  | "adopt"
  | "join"
  | "update"
  | "restart"
  | "drain"
  | "evict"
  | "deny"
  | "orphan"
  | "reset"
  | "wipe"
  | "delete"
  | "forget"
  | "release";

export interface Target {
  /** A Kubernetes kind, or a word such as `host`. */
  kind: string;
  name: string;
  /** Shown in brackets after the name. */
  detail?: string;
}

export interface Effect {
  verb: Verb;
  target: Target;
  /** The target is someone's work or data, and neither this program nor a controller would bring it back. */
  loss?: boolean;
  /** Only the deployment can tell whether it is needed. */
  possible?: boolean;
  /** The argument that causes it, and a clause such as `spec.version changes from "1.33.0" to "1.34.3"`. */
  cause?: { path: Path; message: string };
}

const nameWithDetail = ({ name, detail }: Target): string => (detail ? `${quote(name)} (${detail})` : quote(name));

/** `Pod "a" and Secret "b"`, cut with a count. */
export function listTargets(effects: readonly Effect[]): string {
  return listOf([...new Set(effects.map(({ target }) => `${target.kind} ${nameWithDetail(target)}`))]);
}

/** One sentence for each verb and kind, such as `Drains hosts "a" and "b".` */
export function describeEffects(effects: readonly Effect[]): string[] {
  const groups = new Map<string, Effect[]>();
  for (const effect of effects) {
    const key = [effect.verb, effect.target.kind, effect.possible === true].join();
    const group = groups.get(key) ?? [];
    groups.set(key, group);
    group.push(effect);
  }
  return [...groups.values()].map((group) => {
    const [{ verb, target, possible }] = group as [Effect];
    const names = [...new Set(group.map((effect) => nameWithDetail(effect.target)))];
    const action = possible ? `May ${verb}` : addS(verb.charAt(0).toUpperCase() + verb.slice(1));
    return `${action} ${names.length > 1 ? addS(target.kind) : target.kind} ${listOf(names)}.`;
  });
}

function addS(word: string): string {
  if (word.endsWith("s")) return `${word}es`;
  return /[^aeiou]y$/.test(word) ? `${word.slice(0, -1)}ies` : `${word}s`;
}

const DESTRUCTIVE: readonly Verb[] = ["drain", "reset", "wipe", "delete"];

/** The destructive effects among `found` that `planned` does not name, not even as possible. */
export function findUnplanned(found: readonly Effect[], planned: readonly Effect[]): Effect[] {
  const keyOf = ({ verb, target }: Effect): string => JSON.stringify([verb, target.kind, target.name]);
  const named = new Set(planned.map(keyOf));
  return found.filter((effect) => DESTRUCTIVE.includes(effect.verb) && !named.has(keyOf(effect)));
}
