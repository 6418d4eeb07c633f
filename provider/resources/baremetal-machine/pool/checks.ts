// The checks of a pool's own arguments.
import { formatPath, type Path } from "../../../common/json";
import { quote } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import { ifKnown } from "../../../framework/unknown";
import { hostnameOf, type InventoryMember } from "../inventory";
import type { Args } from "./schema";

export interface WithMembers {
  spec: { machineInventories: InventoryMember[] };
}

const MAX_HOSTNAME = 63;

export const MEMBERS_PATH: Path = ["spec", "machineInventories"];

/** An error whose message opens with the member's path. */
export function memberError(index: number, clause: string, field?: "name"): Diagnostic {
  const path = [...MEMBERS_PATH, index, ...(field ? [field] : [])];
  return error(path, `${formatPath(path)} ${clause}`);
}

/** What `read` gives for each member, by index. A value that is not known yet is left out. */
export function readKnownMembers(args: WithMembers, read: (member: InventoryMember) => string): [number, string][] {
  const members = ifKnown(() => args.spec.machineInventories) ?? [];
  return [...members.keys()].flatMap((index) => {
    const value = ifKnown(() => read(members[index] as InventoryMember));
    return value === undefined ? [] : [[index, value]];
  });
}

function* findRepeats(values: [number, string][]): Iterable<{ value: string; first: string; index: number }> {
  const seen = new Map<string, number>();
  for (const [index, value] of values) {
    const first = seen.get(value);
    if (first === undefined) seen.set(value, index);
    else yield { value, first: formatPath([...MEMBERS_PATH, first]), index };
  }
}

export function* checkDistinctMembers(args: Args): Iterable<Diagnostic> {
  const repeated = new Set<number>();
  for (const { value, first, index } of findRepeats(readKnownMembers(args, ({ name }) => name))) {
    repeated.add(index);
    yield memberError(index, `is ${quote(value)}, as in ${first}. List each host once.`, "name");
  }
  const hostnames = readKnownMembers(args, hostnameOf);
  for (const { value, first, index } of findRepeats(hostnames.filter(([index]) => !repeated.has(index)))) {
    yield memberError(
      index,
      `has the hostname ${quote(value)}, as ${first} has, so both would be one Node. Give each its own hostname.`,
    );
  }
  for (const [index, hostname] of hostnames.filter(([, { length }]) => length > MAX_HOSTNAME)) {
    yield memberError(
      index,
      `has the hostname ${quote(hostname)}, which is too long for a Node. Set hostname to at most ${MAX_HOSTNAME} characters.`,
    );
  }
}
