import type { Hooks } from "../../framework/hooks";
import { applyDeploy } from "./apply";
import { applyDelete, observeDelete, planDelete, planRelease } from "./delete";
import { guardChildren, guardNodePoolChange } from "./guards";
import { observeDeploy } from "./observe";
import { planDeploy } from "./plan";
import { refresh } from "./refresh";
import type { QueueTypes } from "./schema";

export const hooks: Hooks<QueueTypes> = {
  deploy: { observe: observeDeploy, plan: planDeploy, apply: applyDeploy },
  delete: { observe: observeDelete, plan: planDelete, apply: applyDelete },
  release: { observe: () => Promise.resolve(undefined), plan: planRelease, apply: applyDelete },
  refresh,
  guards: [guardChildren, guardNodePoolChange],
};
