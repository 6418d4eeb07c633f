import type { Reviewer } from "../../framework/commands/review";
import { type Hardware, sizeOf } from "./accelerators";

export const reviewers: Reviewer[] = ["TPUNode", "TPUVirtualMachine"].map((className) => ({
  className,
  countTpuChips: ({ spec }) => sizeOf(spec as Hardware)?.chips,
}));
