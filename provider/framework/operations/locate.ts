import { Unreachable } from "../../clients/kubernetes/errors";
import { rethrowUnlessDeleteUnreachable, recordedCluster } from "../stores/clusters";
import type { Operation } from "./operation";
import { directoryOf } from "../resource";
import type { Run } from "./run";

/** Finds a deployed resource's object, for a refresh or a delete. Returns false if its cluster is to be let go. */
export async function locate(run: Run, operation: Operation, { optional = false } = {}): Promise<boolean> {
  const { state } = operation;
  const directory = directoryOf(state);
  try {
    if (directory) await operation.useDirectory(directory);
    else if (!state.ownCluster || state.secrets.kubeconfig)
      await operation.useCluster(await recordedCluster(run, state));
  } catch (error) {
    if (optional && error instanceof Unreachable) return true;
    rethrowUnlessDeleteUnreachable(error, operation);
    return false;
  }
  await operation.reload();
  return true;
}

/** Whether what the resource holds outside its cluster can still be looked after without it. */
export function outlivesCluster({ state }: Operation): boolean {
  return state.mode === "direct" && state.definition.directWithoutCluster === true;
}
