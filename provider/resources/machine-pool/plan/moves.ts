// A host changes pools in place. The pool that takes it does all the work, and each pool writes only its own object, so
// the engine may deploy the two in any order, or only one of them.
import { type Diagnostic, error } from "../../../framework/diagnostics";
import { ifKnown } from "../../../framework/unknown";
import { addressOf } from "../addresses";
import { hostsOf } from "../hosts";
import { formatMembership } from "../membership";
import { readOutline } from "../outline";
import type { PoolArgs, PoolMembership } from "../schema";
import type { Host } from "../spec";
import { planArrivals } from "./arrivals";
import { planDepartures, settleMoves } from "./departures";
import { POOL_PATH } from "./effects";
import type { Moves, ObservedMoves, PlanInput, PoolDeployRequest } from "./input";

/** Leaves out those that a preview does not know. */
export function listKnownAddresses(args: PoolArgs): string[] {
  const hosts = ifKnown(() => hostsOf(args)) ?? [];
  return [...hosts.keys()].flatMap((index) => ifKnown(() => addressOf(hosts[index] as Host)) ?? []);
}

export function planMoves(request: PoolDeployRequest, stored: PoolMembership, observed: ObservedMoves): Moves {
  const { args, mode, outline } = request;
  const settled = settleMoves(args, stored, listKnownAddresses(args), observed.nodes);
  const moves: Moves = { membership: settled, effects: [], diagnostics: [], refused: [], awaited: [] };
  const program = readOutline(outline, () => request.program.outlines("MachinePool"));
  if (!program) return moves;
  const input = { ...observed, request, program, stored };
  if (mode === "direct") planDepartures(input, moves);
  planArrivals(input, moves);
  return moves;
}

/** Of the 256 KiB that an object's annotations may have together. */
const MEMBERSHIP_BYTES = 250 * 1024;

/** A pool records the hosts that it gives up beside those that it has, so a large swap needs twice the room. */
export function* checkMembershipFits({ args, membership, moves, changes }: PlanInput): Iterable<Diagnostic> {
  if (moves.effects.length === 0) return;
  const recorded = Object.keys({ ...membership.leaving, ...membership.hosts }).length;
  const total = recorded + changes.join.filter(({ isMember }) => !isMember).length;
  const room = MEMBERSHIP_BYTES - JSON.stringify(args.metadata.annotations ?? {}).length;
  const fitting = Math.floor(room / (formatMembership(membership).length / recorded));
  if (total <= fitting) return;
  yield error(
    POOL_PATH,
    `While hosts move, the pool's object has to record ${total} of them, and has room for about ${fitting}. ` +
      "Move some in this deployment, and the rest in the next.",
  );
}
