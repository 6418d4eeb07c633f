import type { Reviewer } from "../../framework/commands/review";
import { sizeOf } from "./accelerators";
import { TPU_CLASSES } from "./manifest";
import type { TpuArgs } from "./types";

export const reviewers: Reviewer[] = TPU_CLASSES.map((className) => ({
  className,
  countTpuChips(args): number | undefined {
    const { spec, slices = 1 } = args as TpuArgs;
    const size = sizeOf(spec);
    return size && size.chips * slices;
  },
}));
