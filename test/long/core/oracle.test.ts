import { Oracle, type Tally } from "../../support/oracle";
import type { GroupKind } from "../../support/oracle/program";
import { describeWithHosts, useSandbox } from "../../support/world";

const TIMEOUT_MS = 3 * 60 * 60_000;
const KINDS: GroupKind[] = ["queues", "tree", "tenant", "team", "node", "slice", "rack"];

function expectAgreement({ disagreements, ...counts }: Tally, kinds: string[], effects: string[]) {
  console.log(JSON.stringify(counts));
  expect(disagreements.join("\n\n")).toBe("");
  // A run that never destroys anything would agree with any review.
  expect(Object.keys(counts.edits)).toEqual(expect.arrayContaining(kinds));
  expect(Object.keys(counts.effects)).toEqual(expect.arrayContaining(effects));
}

describe("with simulated machines", () => {
  const world = useSandbox({ inventories: 0 });

  test(
    "500 random edits do to the world what the review announces, and no more",
    async () => {
      expectAgreement(
        await new Oracle(world, [...KINDS, ...KINDS, "operated"]).run(Number(process.env.ORACLE_EDITS ?? 500)),
        ["field", "name", "removal", "stack setting", "option", "adoption", "by hand"],
        ["stops", "loses", "deletes", "orphans", "cuts", "wipes"],
      );
    },
    TIMEOUT_MS,
  );
});

describeWithHosts("with real hosts", () => {
  const world = useSandbox({ hosts: 3 });

  test(
    "40 random edits of a pool do to its hosts what the review announces, and no more",
    async () =>
      expectAgreement(
        await new Oracle(world, ["pool"]).run(Number(process.env.ORACLE_EDITS ?? 40)),
        ["field", "by hand"],
        ["stops", "resets"],
      ),
    TIMEOUT_MS,
  );
});
