import type { LiveObject, Manifest, ObjectRef } from "../../clients/kubernetes/objects";

/** Where a resource's object is kept: a cluster, a folder, or nowhere. */
export interface Store {
  get(ref: ObjectRef): Promise<LiveObject | undefined>;
  /** Writes over `existing`, or creates. It fails with 409 if that is no longer how things stand. */
  put(manifest: Manifest, existing: LiveObject | undefined): Promise<LiveObject | undefined>;
  putStatus(object: LiveObject, status: object): Promise<LiveObject>;
  /** Returns once the object is gone. */
  remove(object: LiveObject): Promise<void>;
}

/** For a cluster that is yet to be founded, or gone. */
export const nowhere: Store = {
  get: () => Promise.resolve(undefined),
  put: () => Promise.resolve(undefined),
  putStatus: (object) => Promise.resolve(object),
  remove: () => Promise.resolve(),
};
