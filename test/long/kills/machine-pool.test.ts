import { machinePool } from "../../support/kills/machine-pool";
import { testEveryKill } from "../../support/kills/trial";
import { describeWithHosts, useSandbox } from "../../support/world";

describeWithHosts("SSH hosts", () => testEveryKill(useSandbox({ hosts: 2 }), machinePool));
