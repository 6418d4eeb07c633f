import { bareProject } from "../../clients/gcp/names";
import { KEY_PREFIX } from "../../clients/kubernetes/annotations";
import type { Manifest, Metadata } from "../../clients/kubernetes/objects";
import type { Mode } from "../../framework/schema/arguments";
import { withoutKept } from "./kept-values";
import type { DesiredNode, TpuArgs, TpuKind, TpuPrivateState } from "./types";
import { redactNodeName } from "./secrets";

// These names are stored in users' clusters and on their nodes, so they never change.
/** Ties an object to its node. It has no prefix, which a Google Cloud label cannot take. */
export const CREATION_LABEL = "compute-fleet-id";
export const CREATION_ANNOTATION = `${KEY_PREFIX}creation-id`;
export const CREATE_DEADLINE_ANNOTATION = `${KEY_PREFIX}create-deadline`;
export const NODE_ANNOTATION = `${KEY_PREFIX}node`;
export const SLICES_ANNOTATION = `${KEY_PREFIX}slices`;
export const FINGERPRINT_ANNOTATION = `${KEY_PREFIX}fingerprint`;
/** While a replacement is unfinished, these say of the new node what the others say of the old one. */
export const SUCCESSOR_CREATION_ANNOTATION = `${KEY_PREFIX}successor-creation-id`;
export const SUCCESSOR_NODE_ANNOTATION = `${KEY_PREFIX}successor-node`;
export const SUCCESSOR_FINGERPRINT_ANNOTATION = `${KEY_PREFIX}successor-fingerprint`;

export const CONNECTOR_LABEL = "managed-by-cnrm";
export const DELETION_POLICY = "cnrm.cloud.google.com/deletion-policy";
const RECONCILE_INTERVAL = "cnrm.cloud.google.com/reconcile-interval-in-seconds";

export const TPU_CLASSES = ["TPUNode", "TPUVirtualMachine"];

export const hasAbandonPolicy = ({ annotations }: Metadata): boolean => annotations?.[DELETION_POLICY] === "abandon";

/** The labels that reach the node. Like Config Connector, it leaves out keys with a prefix. */
export function cloudLabelsOf({ labels = {} }: Metadata): Record<string, string> {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !key.includes("/")));
}

/** Adds the node's labels, which for a TPUNode are those that Config Connector would compute, and drops what is kept. */
export function withLabels(
  { crd }: TpuKind,
  desired: DesiredNode,
  { metadata }: TpuArgs,
  { creationId = "", shared, kept }: TpuPrivateState,
): DesiredNode {
  const labels = {
    ...cloudLabelsOf(metadata),
    ...(crd.hasOperator !== false && (desired.api === "v1" || shared) && { [CONNECTOR_LABEL]: "true" }),
    [CREATION_LABEL]: creationId,
  };
  return { ...desired, settings: { ...withoutKept(desired.settings, kept), labels } };
}

export function tpuManifestOf(
  args: TpuArgs,
  { mode, privateState }: { mode: Mode; privateState: TpuPrivateState },
): Manifest {
  const { metadata, spec } = args;
  const { creationId, unlabeled, shared, fingerprint, successor } = privateState;
  const node = privateState.node && redactNodeName(privateState.node, args, privateState.secretParts);
  const labels = {
    ...metadata.labels,
    // Config Connector wants the node's labels to be the object's, and cannot change them.
    ...(creationId && !unlabeled && { [CREATION_LABEL]: creationId }),
  };
  const annotations = {
    ...metadata.annotations,
    ...(creationId && node && { [CREATION_ANNOTATION]: creationId, [NODE_ANNOTATION]: node }),
    ...((args.slices ?? 1) > 1 && { [SLICES_ANNOTATION]: String(args.slices) }),
    ...(fingerprint && { [FINGERPRINT_ANNOTATION]: fingerprint }),
    ...(successor?.node && {
      [SUCCESSOR_CREATION_ANNOTATION]: successor.creationId ?? "",
      [SUCCESSOR_NODE_ANNOTATION]: redactNodeName(successor.node, args, privateState.secretParts),
      [SUCCESSOR_FINGERPRINT_ANNOTATION]: successor.fingerprint ?? "",
    }),
    ...(privateState.createDeadline && { [CREATE_DEADLINE_ANNOTATION]: privateState.createDeadline }),
    // Keeps Config Connector from deleting or reconciling a node that direct mode runs.
    ...(mode === "direct" && shared && { [DELETION_POLICY]: "abandon", [RECONCILE_INTERVAL]: "0" }),
  };
  const external = spec.projectRef?.external;
  return {
    metadata: { ...metadata, labels: Object.keys(labels).length > 0 ? labels : undefined, annotations },
    spec: external ? { ...spec, projectRef: { ...spec.projectRef, external: bareProject(external) } } : spec,
  };
}
