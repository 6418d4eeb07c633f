import { createFirst, multislice, tpuNode, tpuVirtualMachine } from "../../support/kills/tpu";
import { testEveryKill } from "../../support/kills/trial";
import { useSandbox } from "../../support/world";

const world = useSandbox();
testEveryKill(world, tpuNode);
testEveryKill(world, tpuVirtualMachine);
testEveryKill(world, multislice);
testEveryKill(world, createFirst);
