import { bareProject } from "../../clients/gcp/names";
import { CREATION_LABEL, KEY_PREFIX } from "../../clients/kubernetes/annotations";
import type { Manifest, Metadata } from "../../clients/kubernetes/objects";
import type { Mode } from "../../framework/schema/arguments";
import type { Memory, TpuArgs } from "./flavor";
import { redactNodeName } from "./secrets";

export { CREATION_LABEL };

// These names are stored in users' clusters and on their nodes, so they never change.
export const CREATION_MARK = `${KEY_PREFIX}creation-id`;
export const NODE_MARK = `${KEY_PREFIX}node`;

export const CONNECTOR_LABEL = "managed-by-cnrm";
export const DELETION_POLICY = "cnrm.cloud.google.com/deletion-policy";
const RECONCILE_INTERVAL = "cnrm.cloud.google.com/reconcile-interval-in-seconds";

export const abandons = ({ annotations }: Metadata): boolean => annotations?.[DELETION_POLICY] === "abandon";

/** The labels that reach the node. Like Config Connector, it leaves out keys with a prefix. */
export function cloudLabelsOf({ labels = {} }: Metadata): Record<string, string> {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !key.includes("/")));
}

export function manifestOf(args: TpuArgs, { mode, memory }: { mode: Mode; memory: Partial<Memory> }): Manifest {
  const { metadata, spec } = args;
  const { creationId, unlabeled, shared } = memory;
  const node = memory.node && redactNodeName(memory.node, args, memory.secretParts);
  const labels = {
    ...metadata.labels,
    // Config Connector wants the node's labels to be the object's, and cannot change them.
    ...(creationId && !unlabeled && { [CREATION_LABEL]: creationId }),
  };
  const annotations = {
    ...metadata.annotations,
    ...(creationId && node && { [CREATION_MARK]: creationId, [NODE_MARK]: node }),
    ...(mode === "direct" && shared && { [DELETION_POLICY]: "abandon", [RECONCILE_INTERVAL]: "0" }),
  };
  const external = spec.projectRef?.external;
  return {
    metadata: { ...metadata, labels: Object.keys(labels).length > 0 ? labels : undefined, annotations },
    spec: external ? { ...spec, projectRef: { ...spec.projectRef, external: bareProject(external) } } : spec,
  };
}
