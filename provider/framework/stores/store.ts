import type { Kube } from "../../clients/kubernetes/client";
import type { LiveObject, Manifest, ObjectRef } from "../../clients/kubernetes/objects";

/** `none` is a cluster that is yet to be created, that `deleteUnreachable` has given up, or that a preview cannot ask. */
export type StoreKind = "cluster" | "directory" | "none";

/** Where a resource's object is kept. */
export interface Store {
  readonly kind: StoreKind;
  /** Set exactly when `kind` is `cluster`. */
  readonly kube?: Kube;
  /** A CRD that the cluster lacks is installed, and not waited for. */
  readonly installsCrds?: boolean;
  get(ref: ObjectRef): Promise<LiveObject | undefined>;
  /** Writes over `existing`, or creates. It fails with 409 if that is no longer how things stand. */
  put(manifest: Manifest, existing: LiveObject | undefined): Promise<LiveObject | undefined>;
  putStatus(object: LiveObject, status: object): Promise<LiveObject>;
  /** Returns once the object is gone. */
  delete(object: LiveObject): Promise<void>;
}

export const noStore: Store = {
  kind: "none",
  get: () => Promise.resolve(undefined),
  put: () => Promise.resolve(undefined),
  putStatus: (object) => Promise.resolve(object),
  delete: () => Promise.resolve(),
};
