import type { Hooks } from "../../../framework/hooks";
import { applyDeploy } from "./apply";
import { applyDelete, observeDelete, planDelete } from "./delete";
import { observeDeploy } from "./observe";
import { planDeploy } from "./plan";
import { refresh } from "./refresh";
import { applyRelease, observeRelease, planRelease } from "./release";
import type { MachineTypes } from "./schema";

export const hooks: Hooks<MachineTypes> = {
  deploy: { observe: observeDeploy, plan: planDeploy, apply: applyDeploy },
  delete: { observe: observeDelete, plan: planDelete, apply: applyDelete },
  release: { observe: observeRelease, plan: planRelease, apply: applyRelease },
  refresh,
};
