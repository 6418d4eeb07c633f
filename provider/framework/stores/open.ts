// Choosing the store of a resource.
import { resolve } from "node:path";
import type { Kube } from "../../clients/kubernetes/client";
import { Unreachable } from "../../clients/kubernetes/errors";
import { expandHome } from "../../common/text";
import type { WaitOptions } from "../../common/wait";
import { type Desired, directoryOf, type State } from "../resource";
import { ifKnown, throwOnUnknown } from "../unknown";
import { ClusterStore } from "./cluster";
import type { Clusters } from "./clusters";
import { SelfHostedStore } from "./self-hosted";
import type { Store } from "./store";

export interface OpenOptions {
  clusters: Clusters;
  waiting: WaitOptions;
  /** Leads to the cluster of a resource that names one. */
  reach: () => Promise<Kube>;
  /** The hooks are about to mend or end the cluster that they created, so it need not answer. */
  changesOwnCluster?: boolean;
}

export function startsSelfHosted(desired: Desired): boolean {
  return !directoryOf(desired) && ifKnown(() => desired.type.isSelfHosted?.(throwOnUnknown(desired.args))) === true;
}

export async function openStore(state: State, options: OpenOptions): Promise<Store> {
  const directory = directoryOf(state);
  if (directory) return openDirectory(directory, state);
  if (!state.selfHosted) return new ClusterStore(await options.reach(), state, options.waiting);

  const store = new SelfHostedStore(options.clusters, state, options.waiting);
  await store.connect().catch((error: unknown) => {
    if (!(options.changesOwnCluster && error instanceof Unreachable)) throw error;
  });
  return store;
}

/** The directory that an update moves the file out of, if it does. */
export async function openFormerDirectory(prior: State, state: State): Promise<Store | undefined> {
  const [before, after] = [prior, state].map(directoryOf);
  const moves = before && after && resolve(expandHome(before)) !== resolve(expandHome(after));
  return moves ? openDirectory(before, prior) : undefined;
}

async function openDirectory(directory: string, { type }: State): Promise<Store> {
  const { DirectoryStore } = await import("./directory");
  return new DirectoryStore(directory, type.kind);
}
