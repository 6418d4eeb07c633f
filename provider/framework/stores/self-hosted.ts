import type { Kube } from "../../clients/kubernetes/client";
import { ignoring } from "../../clients/kubernetes/errors";
import { type LiveObject, type Manifest, NAMESPACE, type ObjectRef } from "../../clients/kubernetes/objects";
import type { WaitOptions } from "../../common/wait";
import type { State } from "../resource";
import { ClusterStore } from "./cluster";
import type { Clusters } from "./clusters";
import { ensureCrd } from "./crds";
import { noStore, type Store, type StoreKind } from "./store";

/**
 * Keeps the object in the cluster that its resource creates. There is no cluster until a hook leaves that cluster's
 * kubeconfig in `secrets.kubeconfig` and writes the object.
 */
export class SelfHostedStore implements Store {
  readonly installsCrds = true;
  private cluster: Store = noStore;

  constructor(
    private readonly clusters: Clusters,
    private readonly state: State,
    private readonly waiting: WaitOptions,
  ) {}

  get kind(): StoreKind {
    return this.cluster.kind;
  }

  get kube(): Kube | undefined {
    return this.cluster.kube;
  }

  async connect(): Promise<void> {
    const { secrets, clusterId } = this.state;
    if (!secrets.kubeconfig) return;
    const kube = await this.clusters.reach({ kubeconfig: secrets.kubeconfig }, clusterId);
    this.cluster = new ClusterStore(kube, this.state, this.waiting);
  }

  get(ref: ObjectRef): Promise<LiveObject | undefined> {
    return this.cluster.get(ref);
  }

  /** Nobody else can have prepared this cluster, so the object's namespace and CRD are created here. */
  async put(manifest: Manifest, existing: LiveObject | undefined): Promise<LiveObject | undefined> {
    await this.connect();
    const { kube } = this;
    if (kube && !existing) {
      const metadata = { name: manifest.metadata.namespace ?? "default" };
      if (!(await kube.get(NAMESPACE, metadata))) await kube.create(NAMESPACE, { metadata }).catch(ignoring(409));
      const cache = this.clusters.cacheOf(await kube.clusterId());
      await ensureCrd({ kube, cache }, this.state.type.crd, true, this.waiting.deadline);
    }
    return this.cluster.put(manifest, existing);
  }

  putStatus(object: LiveObject, status: object): Promise<LiveObject> {
    return this.cluster.putStatus(object, status);
  }

  /** The object ends with its cluster. */
  delete(): Promise<void> {
    return Promise.resolve();
  }
}
