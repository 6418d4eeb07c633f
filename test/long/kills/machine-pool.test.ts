import { machinePool } from "../../support/kills/machine-pool";
import { deployThroughFaults } from "../../support/kills/proxied";
import { testEveryKill } from "../../support/kills/trial";
import { describeWithHosts, useSandbox } from "../../support/world";

describeWithHosts("SSH hosts", () => {
  const world = useSandbox({ hosts: 2 });
  testEveryKill(world, machinePool);
  test("join and leave exactly through a faulty proxy", () => deployThroughFaults(world, [machinePool]));
});
