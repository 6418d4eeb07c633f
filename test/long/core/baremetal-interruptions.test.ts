import { interrupt, OPERATIONS } from "../../lifecycle/baremetal-machine/interruptions";
import { useSandbox } from "../../support/world";

const world = useSandbox({ inventories: 0 });

describe.each(["kill", "lost reply"] as const)("after a %s at each write in turn", (how) => {
  test.each(OPERATIONS)(
    "a machine's %s ends with one host, installed once, and nothing left over",
    async (operation) => {
      let writes = 1;
      const naming = (error: Error) => Promise.reject(new Error(`At write ${writes}: ${error.message}`));
      while (await interrupt(world, operation, writes, how).catch(naming)) writes++;
      expect(writes).toBeGreaterThan(5);
    },
  );
});
