import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { kubeconfigOf } from "./proxy";
import { ROOT } from "./stack";
import type { World } from "./world";

/** A kubeconfig's content, for a service account that has one of the shipped roles and nothing else. */
export async function kubeconfigWithRole(world: World, role: "previewer" | "deployer") {
  await world.kubectl(["apply", "-f", join(ROOT, "rbac", `${role}.yaml`)]);
  await world.kubectl(["create", "serviceaccount", role]);
  await world.kubectl([
    "create",
    "clusterrolebinding",
    role,
    `--clusterrole=compute-fleet-${role}`,
    `--serviceaccount=default:${role}`,
  ]);
  const token = (await world.kubectl(["create", "token", role])).trim();
  return kubeconfigOf(parse(readFileSync(world.sandbox.env.KUBECONFIG!, "utf8")).clusters[0].cluster, { token });
}
