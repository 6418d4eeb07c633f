// KAI's division of one resource among siblings. `Math.floor` is sensitive to the last bit, so the arithmetic keeps
// the scheduler's order of operations.
import { UNLIMITED } from "./amounts";

/** One queue's claim. Amounts are in the unit that the scheduler rounds to: GPUs, millicores or bytes. */
export interface Claim {
  name: string;
  priority: number;
  created: number;
  quota: number;
  limit: number;
  weight: number;
  /** Of the queue and all its descendants. */
  request: number;
  /** Past consumption, as a fraction of the cluster. */
  usage: number;
}

interface Account {
  claim: Claim;
  demand: number;
  share: number;
  /** What rounding down last cost it. */
  fraction: number;
}

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

/** Each claim's share of `total`, in the order given. `k` is how much past usage counts. */
export function divide(total: number, claims: readonly Claim[], k: number): number[] {
  const accounts = claims.map((claim): Account => {
    const demand = claim.limit === UNLIMITED ? claim.request : Math.min(claim.request, claim.limit);
    return { claim, demand, share: Math.min(claim.quota === UNLIMITED ? total : claim.quota, demand), fraction: 0 };
  });
  let left = accounts.reduce((rest, { share }) => rest - share, total);
  if (left > 0) {
    const tiers = byPriority(accounts);
    for (const tier of tiers) left = divideSurplus(left, tier, k);
    for (const tier of tiers) left = divideRemainder(left, tier);
  }
  return accounts.map(({ share }) => share);
}

function byPriority(accounts: readonly Account[]): Account[][] {
  const tiers = new Map<number, Account[]>();
  for (const account of accounts) {
    const tier = tiers.get(account.claim.priority) ?? [];
    tiers.set(account.claim.priority, tier);
    tier.push(account);
  }
  return [...tiers].sort(([a], [b]) => b - a).map(([, tier]) => tier);
}

/** Offers whole units by weight, again and again while some queue needs less than it is offered. */
function divideSurplus(surplus: number, tier: readonly Account[], k: number): number {
  let left = surplus;
  for (let again = true; again && left !== 0;) {
    again = false;
    const hungry = tier.filter(({ demand, share }) => demand > share);
    const totalWeight = sum(hungry.map(({ claim }) => claim.weight));
    if (totalWeight === 0) break;
    const scores = hungry.map(({ claim }) => {
      const part = claim.weight / totalWeight;
      return Math.max(0, part + k * (part - claim.usage));
    });
    const totalScore = sum(scores);
    if (totalScore === 0) break;

    const pool = left;
    for (const [index, account] of hungry.entries()) {
      if (left === 0) break;
      if (account.claim.weight === 0) continue;
      const offer = pool * ((scores[index] ?? 0) / totalScore);
      const need = account.demand - account.share;
      const grant = need <= offer ? need : Math.max(0, Math.floor(offer));
      if (need <= offer) account.fraction = 0;
      else if (offer > grant) account.fraction = offer - grant;
      account.share += grant;
      left -= grant;
      again ||= need < offer;
    }
  }
  return left;
}

/** One more unit each for those that lost most to rounding, whatever their demand. */
function divideRemainder(remainder: number, tier: readonly Account[]): number {
  let left = remainder;
  for (const account of tier.filter(({ fraction }) => fraction > 0).sort(byTurn)) {
    if (left <= 0) break;
    const grant = Math.min(1, left);
    account.share += grant;
    left -= grant;
  }
  return left;
}

function byTurn(a: Account, b: Account): number {
  return b.fraction - a.fraction || a.claim.created - b.claim.created || (a.claim.name < b.claim.name ? -1 : 1);
}
