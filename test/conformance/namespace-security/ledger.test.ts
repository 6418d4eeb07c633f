import { connect } from "../../../provider/clients/kubernetes/connect";
import { allocate } from "../../../provider/resources/namespace-security/commands/allocate";
import { Repair } from "../../../provider/resources/namespace-security/commands/repair-loop";
import { ledger, namespace, tenant, UIDS, witness } from "../../lifecycle/namespace-security/tenants";
import { describeConformance, upstreamPath, vectors } from "../../support/conformance";
import { succeeded } from "../../support/driver";
import { useSandbox } from "../../support/world";

// No case is answered differently. Where this package departs from upstream, no vector reaches:
// - `allocate` passes over blocks and labels that other namespaces carry, and over kube-*. Upstream hands them out twice.
// - `allocate` creates a missing ledger, and accepts a range whose end is higher than the stored one.
// - `repair` keeps a block that has just been claimed, and without `freeRetired` one that a namespace has had.
describeConformance("the ledger under upstream's CRD", () => {
  const world = useSandbox();
  const see = witness(world);
  const casesOf = (op: string) =>
    vectors("namespace-security").flatMap((one, index) =>
      one.op === op ? [[JSON.stringify(one.input), one, `case-${index}`]] : [],
    );
  const stored = ({ storedRange, data }: any) => (storedRange ? [ledger(storedRange, data)] : []);

  beforeAll(() => world.installCrds(upstreamPath("openshift", "0000_03_config-operator_02_rangeallocations.crd.yaml")));
  beforeEach(() => see.reset());

  test.each(casesOf("repair"))("repair %s", async (_, { input, expect: expected }, name) => {
    const holders = input.uidAnnotations.map((value: string, index: number) =>
      namespace(`${name}-${index}`, { [UIDS]: value }),
    );
    const objects = [...stored(input), ...holders];
    if (objects.length > 0) await world.apply(...objects);

    await new Repair({
      apply: true,
      freeRetired: true,
      mode: "direct",
      allocator: { uidRange: input.uidRange },
    }).runOnce();
    expect(await world.get("rangeallocation", "scc-uid")).toMatchObject(expected);
  });

  test.each(casesOf("allocate"))("allocate %s", async (_, { input, expect: expected }, name) => {
    await world.apply(...stored(input), namespace(name, input.annotations, { case: name }));
    const allocator = {
      uidRange: input.uidRange,
      mcsRange: input.mcsRange,
      mcsLabelsPerProject: input.labelsPerProject,
    };

    const outcomes = await allocate(await connect(), { selector: `case=${name}`, mode: "direct", allocator }).catch(
      (error) => [{ error }],
    );
    expect(outcomes.some((outcome) => "error" in outcome)).toBe(expected.error ?? false);
    expect((await world.get("namespace", name)).metadata.annotations ?? {}).toEqual(
      expected.annotations ?? input.annotations,
    );
    expect((await world.get("rangeallocation", "scc-uid")).data).toBe(expected.data ?? input.data);
  });

  test("what a deployment writes is accepted strictly, with nothing pruned", async () => {
    succeeded(await world.driver().up([tenant("accepted", { enforce: "off" }, { mode: "direct" })]));
    const written = await world.get("rangeallocation", "scc-uid");
    expect(written).toMatchObject({ range: "1000000000-1999999999/10000", data: "AQ==" });
    await world.expectAccepted(written);
  });
});
