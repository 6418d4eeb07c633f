import type { Hooks } from "../../../framework/hooks";
import { applySteps } from "./apply";
import { observeDelete, planDelete } from "./delete";
import { guardHeldHosts } from "./guards";
import { observeDeploy } from "./observe";
import { planDeploy } from "./plan";
import { refresh } from "./refresh";
import type { InventoryPoolTypes } from "./schema";

export const hooks: Hooks<InventoryPoolTypes> = {
  deploy: { observe: observeDeploy, plan: planDeploy, apply: applySteps },
  delete: { observe: observeDelete, plan: planDelete, apply: applySteps },
  refresh,
  guards: [guardHeldHosts],
};
