import { parseSettings } from "../../../provider/resources/namespace-security/ids/settings";
import { AllocationForecast } from "../../../provider/resources/namespace-security/ledger/forecast";

const twoBlocks = parseSettings({ uidRange: "100-119/10", mcsRange: "s0:/2", mcsLabelsPerProject: 1 });

function forecast() {
  const dryRun = new AllocationForecast(undefined, new Map());
  return (name: string, pins = {}) => dryRun.add({ name, pins, kept: {} }, twoBlocks);
}

test("each namespace uses up one block, however often it is observed", () => {
  const add = forecast();
  expect(["a", "a", "a", "b"].flatMap((name) => add(name).errors)).toEqual([]);
  expect(add("c").errors).toMatchObject([{ path: ["spec", "allocator", "uidRange"] }]);
});

test("a pin races only with an unpinned namespace that came before it", () => {
  const [late, early] = [forecast(), forecast()];
  late("any");
  expect(late("restored", { uidRange: "100/10" })).toEqual({
    errors: [],
    race: { pinned: "restored", unpinned: "any" },
  });
  early("restored", { uidRange: "100/10" });
  expect(early("any")).toEqual({ errors: [], race: undefined });
});
