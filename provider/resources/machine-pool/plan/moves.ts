// A host changes pools in place. The pool that takes it does all the work, and each pool writes only its own object, so
// the engine may deploy the two in any order, or only one of them.
import { ifKnown } from "../../../framework/unknown";
import { addressOf } from "../addresses";
import { hostsOf } from "../hosts";
import { readOutline } from "../outline";
import type { PoolArgs, PoolMembership } from "../schema";
import type { Host } from "../spec";
import { planArrivals } from "./arrivals";
import { planDepartures, settleMoves } from "./departures";
import type { Moves, ObservedMoves, PoolDeployRequest } from "./input";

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
