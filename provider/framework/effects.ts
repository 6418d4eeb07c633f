// What a step does to the world, as plain JSON. The preview prints these, and the guards judge them.
import { groupBy } from "../common/group";
import type { Path } from "../common/json";
import { addS, capitalize, countOf, listOf, quote } from "../common/text";
import { parseUrn } from "./urn";

/**
 * - `move`: it passes from one resource to another, and goes on working.
 * - `restore`: a cluster is made again from a backup.
 * - `restart`: what runs there stops and starts again.
 * - `revert`: a file is again what its host had at that path, or nothing.
 * - `deny`: a workload that runs now could not start again.
 * - `orphan`: it goes on running, but what it belongs to is gone.
 * - `reset`: `kubeadm reset`, after which a host has no cluster and keeps its disks.
 * - `wipe`: a machine's disks are lost, as in a reinstall or with a TPU that is deleted.
 * - `forget`: it leaves the records and is not contacted.
 * - `release`: it goes on working, with no owner.
 */
export type Verb =
  | "create"
  | "restore"
  | "adopt"
  | "join"
  | "move"
  | "update"
  | "configure"
  | "write"
  | "revert"
  | "run"
  | "restart"
  | "reboot"
  | "cordon"
  | "uncordon"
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

/** From this many targets on, a sentence starts with their number. */
const COUNTED = 3;

const inBrackets = (detail: string | undefined): string => (detail ? ` (${detail})` : "");
const nameWithDetail = ({ name, detail }: Target): string => quote(name) + inBrackets(detail);

/** `Pod "a"`, or `the TPU` for what the resource at `urn` stands for, whose name opens the line already. */
function describeTarget(target: Target, urn = ""): string {
  const { className, name } = parseUrn(urn);
  const isItself = target.name === name && className.toLowerCase().includes(target.kind.toLowerCase());
  return isItself ? `the ${target.kind}${inBrackets(target.detail)}` : `${target.kind} ${nameWithDetail(target)}`;
}

/** `Pod "a" and Secret "b"`, cut with a count. */
export function listTargets(effects: readonly Effect[], urn?: string): string {
  return listOf([...new Set(effects.map(({ target }) => describeTarget(target, urn)))]);
}

/** One sentence for the targets to which the same is done, such as `Drains and resets hosts "a" and "b".` */
export function describeEffects(effects: readonly Effect[], urn?: string): string[] {
  const treatments = groupAlike(effects, ({ target, possible }) => [
    target.kind,
    nameWithDetail(target),
    !possible,
  ]).map((group) => ({ ...group[0], verbs: [...new Set(group.map(({ verb }) => verb))] }));
  return groupAlike(treatments, ({ verbs, target, possible }) => [verbs, target.kind, !possible]).map((group) => {
    const [{ verbs, target, possible }] = group;
    const action = possible ? `may ${listOf(verbs)}` : listOf(verbs.map(addS));
    const names = listOf(group.map((treatment) => nameWithDetail(treatment.target)));
    const several = group.length < COUNTED ? addS(target.kind) : `${countOf(group.length, target.kind)}:`;
    const objects = group.length === 1 ? describeTarget(target, urn) : `${several} ${names}`;
    return `${capitalize(action)} ${objects}.`;
  });
}

function groupAlike<T>(items: readonly T[], keyOf: (item: T) => unknown): [T, ...T[]][] {
  return [...groupBy(items, (item) => JSON.stringify(keyOf(item))).values()];
}

const DESTRUCTIVE: readonly Verb[] = ["drain", "reset", "wipe", "delete"];

/** The destructive effects among `found` that `planned` does not name, not even as possible. */
export function findUnplanned(found: readonly Effect[], planned: readonly Effect[]): Effect[] {
  return findUnnamed(found, planned).filter((effect) => DESTRUCTIVE.includes(effect.verb));
}

/** The effects among `found` whose verb and target are those of none in `named`. */
export function findUnnamed(found: readonly Effect[], named: readonly Effect[]): Effect[] {
  const keyOf = ({ verb, target }: Effect): string => JSON.stringify([verb, target.kind, target.name]);
  const keys = new Set(named.map(keyOf));
  return found.filter((effect) => !keys.has(keyOf(effect)));
}
