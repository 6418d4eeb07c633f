import { useScratch } from "../../support/installed";
import { compilePrograms } from "../../support/programs";

const scratch = useScratch();

test("spec.resources of a Queue does not compile, and the ways to its value do", async () => {
  const program = `
    import * as pulumi from "@pulumi/pulumi";
    import * as fleet from "pulumi-compute-fleet";
    const first = new fleet.Queue("first", {});
    // @ts-expect-error
    new fleet.Queue("wrong", { spec: { resources: first.spec.resources } });
    new fleet.Queue("copy", { spec: { resources: first.resources } });
    new fleet.Queue("part", { spec: { resources: { gpu: first.resources.gpu } } });
    new fleet.Queue("whole", { spec: first.spec });
    export const priority = first.spec.priority?.apply((value) => value ?? 100);
    export const cpu: pulumi.Output<number> = pulumi.all([first.spec]).apply(([spec]) => spec.resources.cpu.quota);`;
  expect(await compilePrograms({ program }, scratch)).toBe("");
});
