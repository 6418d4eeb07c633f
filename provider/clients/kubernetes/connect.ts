import type { Kube } from "./client";
import type { Connection } from "./connection";

export type { Kube };

/** Loads the client on first use, which keeps it out of a preview that has nothing to ask. Nothing is dialled yet. */
export async function connect(connection: Connection = {}): Promise<Kube> {
  const { resolveTarget } = await import("./kubeconfig");
  const target = resolveTarget(connection);
  const { Kube } = await import("./client");
  return new Kube(target);
}
