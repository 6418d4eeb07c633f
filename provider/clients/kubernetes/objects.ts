/** Where the API serves one kind. */
export interface Kind {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** A cluster that does not serve this version of the kind counts as having no such objects. */
  optional?: boolean;
}

export interface ObjectRef {
  name: string;
  namespace?: string;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface Metadata extends ObjectRef {
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: OwnerReference[];
  finalizers?: string[];
}

export interface LiveMetadata extends Metadata {
  uid: string;
  resourceVersion: string;
  creationTimestamp: string;
  generation?: number;
  deletionTimestamp?: string;
  managedFields?: { manager: string; operation?: string; subresource?: string; time?: string; fieldsV1?: object }[];
}

/** An object as the API server returns it. */
export interface LiveObject<Spec = unknown, Status = unknown> {
  apiVersion: string;
  kind: string;
  metadata: LiveMetadata;
  spec?: Spec;
  status?: Status;
}

export interface Secret extends LiveObject {
  type?: string;
  /** Values in base64. */
  data?: Record<string, string>;
}

export interface ConfigMap extends LiveObject {
  data?: Record<string, string>;
}

/** An object to write. The client adds `apiVersion` and `kind`. A `resourceVersion` or `uid` is a precondition. */
export interface Manifest {
  metadata: Metadata & { resourceVersion?: string; uid?: string };
  [field: string]: unknown;
}

const builtInKind = (apiVersion: string, kind: string, namespaced: boolean): Kind => ({
  apiVersion,
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced,
});

export const CONFIG_MAP = builtInKind("v1", "ConfigMap", true);
export const NAMESPACE = builtInKind("v1", "Namespace", false);
export const NODE = builtInKind("v1", "Node", false);
export const POD = builtInKind("v1", "Pod", true);
export const SECRET = builtInKind("v1", "Secret", true);
export const VOLUME_CLAIM = builtInKind("v1", "PersistentVolumeClaim", true);
export const DEPLOYMENT = builtInKind("apps/v1", "Deployment", true);
export const STATEFUL_SET = builtInKind("apps/v1", "StatefulSet", true);
export const DAEMON_SET = builtInKind("apps/v1", "DaemonSet", true);
export const REPLICA_SET = builtInKind("apps/v1", "ReplicaSet", true);
export const CRON_JOB = builtInKind("batch/v1", "CronJob", true);
export const JOB = builtInKind("batch/v1", "Job", true);
export const CRD: Kind = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
  namespaced: false,
};

export const KUBE_SYSTEM = "kube-system";

/** The field selector for pods that have not ended. */
export const POD_NOT_ENDED = "status.phase!=Succeeded,status.phase!=Failed";

export function crdName({ apiVersion, plural }: Kind): string {
  return `${plural}.${apiVersion.split("/")[0]}`;
}

/** `name`, or `namespace/name`. */
export function qualifiedName({ name, namespace }: ObjectRef): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** One value of a Secret, decoded. */
export function secretText(secret: Secret, key: string): string | undefined {
  const value = secret.data?.[key];
  return value === undefined ? undefined : Buffer.from(value, "base64").toString();
}

/** The URL path of an object, or with no `name` of its collection. */
export function pathOf(kind: Kind, { namespace, name }: Partial<ObjectRef>, subresource?: string): string {
  const root = `${kind.apiVersion.includes("/") ? "/apis" : "/api"}/${kind.apiVersion}`;
  const scope = kind.namespaced && namespace ? ["namespaces", namespace] : [];
  const segments = [...scope, kind.plural, name, subresource].filter((segment) => segment !== undefined);
  return `${root}/${segments.map(encodeURIComponent).join("/")}`;
}
