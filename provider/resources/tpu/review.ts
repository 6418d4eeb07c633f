import type { Reviewer } from "../../framework/commands/review";
import { sizeOf } from "./accelerators";
import type { TpuArgs } from "./types";

export const reviewers: Reviewer[] = ["TPUNode", "TPUVirtualMachine"].map((className) => ({
  className,
  countTpuChips(args): number | undefined {
    const { spec, slices = 1 } = args as TpuArgs;
    const size = sizeOf(spec);
    return size && size.chips * slices;
  },
}));
