import { Oracle, sum } from "../../support/oracle";
import { useSandbox } from "../../support/world";

const world = useSandbox({ inventories: 0 });

test("a sample of random edits does to the world what the review announces, and no more", async () => {
  const oracle = new Oracle(world, ["queues", "tree", "tenant", "team", "node", "slice", "rack", "operated"]);
  const { disagreements, effects } = await oracle.run(30);
  expect(disagreements.join("\n\n")).toBe("");
  expect(sum(effects)).toBeGreaterThan(0);
});
