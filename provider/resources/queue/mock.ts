import { type Mock, mockReady } from "../../framework/mock";
import type { QueueTypes } from "./schema";
import { statusOf } from "./status";

/** A queue that is new: it has no children yet, and no work. */
export const mockQueue: Mock<QueueTypes> = () => (args) => {
  const { conditions = [] } = statusOf(args, { parentExists: true, children: [], podGroups: [] });
  const { lastTransitionTime } = mockReady("");
  return { status: { conditions: conditions.map((condition) => ({ ...condition, lastTransitionTime })) } };
};
