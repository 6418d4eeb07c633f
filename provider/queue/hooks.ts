import type { Hooks } from "../lifecycle/definition";
import type { QueueShape } from "./schema";
import { statusOf } from "./status";

export const hooks: Hooks<QueueShape> = {
  async provision(context) {
    const queue = context.object ?? context.args;
    await context.writeStatus(statusOf(queue, { parentExists: true, children: [], podGroups: [] }));
  },
};
