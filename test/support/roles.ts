import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { kubeconfigOf } from "./proxy";
import { ROOT } from "./stack";
import type { World } from "./world";

const DEPLOYERS = ["queue-deployer", "tpu-deployer", "tenant-deployer", "machine-deployer"] as const;

/** `deployer` stands for all the deployers' roles together. */
export type Role = "previewer" | "deployer" | (typeof DEPLOYERS)[number];

/** A kubeconfig's content, for a service account that has a shipped role and nothing else. */
export async function kubeconfigWithRole(world: World, role: Role) {
  const account = { name: role, namespace: "default" };
  const bindings = (role === "deployer" ? DEPLOYERS : [role]).map((name) => ({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRoleBinding",
    metadata: { name: `${role}-as-${name}` },
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: `compute-fleet-${name}` },
    subjects: [{ kind: "ServiceAccount", ...account }],
  }));
  await world.kubectl(["apply", "-f", join(ROOT, "rbac")]);
  await world.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: account }, ...bindings);
  const token = (await world.kubectl(["create", "token", role])).trim();
  return kubeconfigOf(parse(readFileSync(world.sandbox.env.KUBECONFIG!, "utf8")).clusters[0].cluster, { token });
}
