import { queue } from "../../support/kills/queue";
import { testEveryKill } from "../../support/kills/trial";
import { useSandbox } from "../../support/world";

testEveryKill(useSandbox(), queue);
