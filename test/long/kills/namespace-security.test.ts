import { namespaceSecurity } from "../../support/kills/namespace-security";
import { testEveryKill } from "../../support/kills/trial";
import { useSandbox } from "../../support/world";

testEveryKill(useSandbox(), namespaceSecurity);
