import { createHash } from "node:crypto";

/** The same seed gives the same choices. */
export class Random {
  private count = 0;

  constructor(private readonly seed: number) {}

  private next() {
    return createHash("sha256").update(`${this.seed} ${this.count++}`).digest().readUInt32BE() / 2 ** 32;
  }

  chance = (probability: number) => this.next() < probability;
  below = (bound: number) => Math.floor(this.next() * bound);
  pick = <T>(items: readonly T[]) => items[this.below(items.length)]!;
  other = <T>(items: readonly T[], current: T) => this.pick(items.filter((item) => item !== current));
  /** A suffix that no other name has. */
  tag = () => (this.count++).toString(36);
}
