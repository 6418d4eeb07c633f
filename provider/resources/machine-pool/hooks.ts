import type { Hooks } from "../../framework/hooks";
import { applyDeploy } from "./apply";
import { deletePool, releasePool } from "./delete";
import { guards } from "./guards";
import { findChangedLogins, verifyLogins } from "./logins";
import { observeDeploy } from "./observe";
import { planDeploy } from "./plan";
import { checkLoginKeys } from "./plan/logins";
import { refresh } from "./refresh";
import type { PoolTypes } from "./schema";

export const hooks: Hooks<PoolTypes> = {
  deploy: { observe: observeDeploy, plan: planDeploy, apply: applyDeploy },
  delete: deletePool,
  release: releasePool,
  refresh,
  guards,
  credentials: {
    check: checkLoginKeys,
    haveChanged: (args, prior) => findChangedLogins(args, prior).size > 0,
    verify: verifyLogins,
  },
};
