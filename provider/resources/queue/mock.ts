import type { Mock } from "../../framework/mock";
import type { QueueTypes } from "./schema";
import { IDLE_STATUS } from "./status";

/** A queue that is new: it has no children yet, and no work. */
export const mockQueue: Mock<QueueTypes> = () => () => ({ status: IDLE_STATUS });
