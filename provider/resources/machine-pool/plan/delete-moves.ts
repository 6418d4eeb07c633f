// A delete resets no host that another pool of the program is to have.
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import type { DeleteRequest } from "../../../framework/hooks";
import { explainReset, readOutline } from "../outline";
import type { PoolArgs, PoolMembership, PoolTypes } from "../schema";
import { HOST, POOL_PATH } from "./effects";
import { listKnownAddresses } from "./moves";

type Request = DeleteRequest<PoolTypes>;

/** In a review, the addresses that other pools will have taken by the time of the delete. */
export function listTakenHosts({ earlierEffects = [], mode }: Request): Set<string> {
  const arrivals = earlierEffects.filter(({ verb, target }) => target.kind === HOST && ["move", "join"].includes(verb));
  return new Set(mode === "direct" ? arrivals.map(({ target }) => target.name) : []);
}

/** A replacement deletes at once, perhaps before the pool that is to take a host has been deployed. */
export function* checkNoneMoving({ outline }: Request, { hosts }: PoolMembership): Iterable<Diagnostic> {
  const program = readOutline(outline);
  if (!program) return;
  for (const other of program.others) {
    const moving = other.addresses.filter(
      (address) => hosts[address]?.software && !explainReset(program.own, other, address),
    );
    if (moving.length === 0) continue;
    yield error(
      POOL_PATH,
      `Replacing the pool would reset ${listOf(moving)}, which the pool ${quote(other.name)} is to take as it is. ` +
        "Move hosts in one deployment, and replace the pool in the next.",
    );
  }
}

/** A move was undone in the program before the pool that the host came from had recorded it, so that one saw no change. */
export function* checkNoneAwaited({ args, successor, program }: Request, addresses: string[]): Iterable<Diagnostic> {
  if (successor || addresses.length === 0) return;
  const { clusterName } = args.spec;
  for (const other of program.all<PoolArgs>("MachinePool")) {
    const listed = listKnownAddresses(other).filter((address) => addresses.includes(address));
    if (listed.length === 0 || (clusterName && (other.spec.clusterName ?? clusterName) !== clusterName)) continue;
    yield error(
      POOL_PATH,
      `Deleting the pool would reset ${listOf(listed)}, which the pool ${quote(other.metadata.name)} lists and has not ` +
        "taken back. Run `pulumi up --refresh`.",
    );
  }
}
