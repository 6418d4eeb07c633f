// KAI's division of one resource among siblings. `Math.floor` is sensitive to the last bit, so the arithmetic keeps
// the scheduler's order of operations.
import { groupBy } from "../../common/group";
import { UNLIMITED } from "./amounts";

/** What one queue asks for, and is entitled to. Amounts are in the unit that the scheduler rounds to: GPUs, millicores or bytes. */
export interface ShareRequest {
  name: string;
  priority: number;
  created: number;
  quota: number;
  limit: number;
  weight: number;
  /** Of the queue and all its descendants. */
  demand: number;
  /** Past consumption, as a fraction of the cluster. */
  usage: number;
}

interface Share {
  request: ShareRequest;
  demand: number;
  share: number;
  /** What rounding down last cost it. */
  fraction: number;
}

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

/** Each request's share of `total`, in the order given. `k` is how much past usage counts. */
export function divide(total: number, requests: readonly ShareRequest[], k: number): number[] {
  const allocations = requests.map((request): Share => {
    const demand = request.limit === UNLIMITED ? request.demand : Math.min(request.demand, request.limit);
    return {
      request,
      demand,
      share: Math.min(request.quota === UNLIMITED ? total : request.quota, demand),
      fraction: 0,
    };
  });
  let left = allocations.reduce((rest, { share }) => rest - share, total);
  if (left > 0) {
    const tiers = byPriority(allocations);
    for (const tier of tiers) left = divideSurplus(left, tier, k);
    for (const tier of tiers) left = divideRemainder(left, tier);
  }
  return allocations.map(({ share }) => share);
}

function byPriority(allocations: readonly Share[]): Share[][] {
  const tiers = groupBy(allocations, ({ request }) => request.priority);
  return [...tiers].sort(([a], [b]) => b - a).map(([, tier]) => tier);
}

/** Offers whole units by weight, again and again while some queue needs less than it is offered. */
function divideSurplus(surplus: number, tier: readonly Share[], k: number): number {
  let left = surplus;
  for (let again = true; again && left !== 0;) {
    again = false;
    const unsatisfied = tier.filter(({ demand, share }) => demand > share);
    const totalWeight = sum(unsatisfied.map(({ request }) => request.weight));
    if (totalWeight === 0) break;
    const scores = unsatisfied.map(({ request }) => {
      const part = request.weight / totalWeight;
      return Math.max(0, part + k * (part - request.usage));
    });
    const totalScore = sum(scores);
    if (totalScore === 0) break;

    const pool = left;
    for (const [index, allocation] of unsatisfied.entries()) {
      if (left === 0) break;
      if (allocation.request.weight === 0) continue;
      const offer = pool * ((scores[index] ?? 0) / totalScore);
      const need = allocation.demand - allocation.share;
      const grant = need <= offer ? need : Math.max(0, Math.floor(offer));
      if (need <= offer) allocation.fraction = 0;
      else if (offer > grant) allocation.fraction = offer - grant;
      allocation.share += grant;
      left -= grant;
      again ||= need < offer;
    }
  }
  return left;
}

/** One more unit each for those that lost most to rounding, whatever their demand. */
function divideRemainder(remainder: number, tier: readonly Share[]): number {
  let left = remainder;
  for (const allocation of tier.filter(({ fraction }) => fraction > 0).sort(byLargestFraction)) {
    if (left <= 0) break;
    const grant = Math.min(1, left);
    allocation.share += grant;
    left -= grant;
  }
  return left;
}

function byLargestFraction(a: Share, b: Share): number {
  return b.fraction - a.fraction || a.request.created - b.request.created || (a.request.name < b.request.name ? -1 : 1);
}
