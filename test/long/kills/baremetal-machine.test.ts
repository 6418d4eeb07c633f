import { baremetalMachine } from "../../support/kills/baremetal-machine";
import { testEveryKill } from "../../support/kills/trial";
import { useSandbox } from "../../support/world";

testEveryKill(useSandbox({ inventories: 2 }), baremetalMachine);
