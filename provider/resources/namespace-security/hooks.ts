import type { Hooks } from "../../framework/hooks";
import { applyDeploy } from "./apply";
import { applyDelete, observeDelete, planDelete } from "./delete";
import { guardDenials, guardInjection } from "./guards";
import { observeDeploy } from "./observe";
import { planDeploy } from "./plan";
import { refresh } from "./refresh";
import { applyRelease, planRelease } from "./release";
import type { NamespaceSecurityTypes } from "./schema";

export const hooks: Hooks<NamespaceSecurityTypes> = {
  deploy: { observe: observeDeploy, plan: planDeploy, apply: applyDeploy },
  delete: { observe: observeDelete, plan: planDelete, apply: applyDelete },
  release: { observe: () => Promise.resolve({}), plan: planRelease, apply: applyRelease },
  refresh,
  guards: [guardDenials, guardInjection],
};
