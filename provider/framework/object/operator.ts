// Who drives an object. Two drivers would fight, so direct mode stops as soon as an operator shows itself.
import { z } from "zod";
import { FIELD_MANAGER, KEY_PREFIX, MODE_ANNOTATION } from "../../clients/kubernetes/annotations";
import { jsonAnnotation } from "../../clients/kubernetes/json-annotation";
import { crdName, type LiveObject } from "../../clients/kubernetes/objects";
import { listOf, quote } from "../../common/text";
import { type Diagnostic, error } from "../diagnostics";
import type { Desired, State } from "../resource";
import { emitsCustomResource } from "../resource-type";
import type { Mode } from "../schema/arguments";
import { isOurCrd, type LiveCrd } from "../schema/crd";

/** The writes to an object's status that its owner has accepted, kept on the object so that other stacks see them. */
export const acceptedWritesAnnotation = jsonAnnotation(`${KEY_PREFIX}accepted-writes`, z.array(z.string()));

export interface OperatorEvidence {
  /** The CRD exists and is not this package's. */
  foreignCrd: boolean;
  /** Others' writes to the status, each as `manager@time`. */
  statusWrites: string[];
}

/** The signs of an operator, less the writes in `accepted`. */
export function findOperatorEvidence(
  crd: LiveCrd | undefined,
  object: LiveObject | undefined,
  accepted: readonly string[] = acceptedWritesAnnotation.read(object) ?? [],
): OperatorEvidence {
  const statusWrites = (object?.metadata.managedFields ?? [])
    .filter(({ manager, subresource }) => subresource === "status" && !manager.startsWith(FIELD_MANAGER))
    .map(({ manager, time }) => `${manager}@${time}`)
    .filter((write) => !accepted.includes(write));
  return { foreignCrd: crd !== undefined && !isOurCrd(crd), statusWrites };
}

/** The mode as given, else as recorded in the state or on the object, else by whose CRD the cluster has. */
export function decideMode(
  { args, type }: Desired,
  crd: LiveCrd | undefined,
  prior?: State,
  object?: LiveObject,
): Mode {
  const annotated = object?.metadata.annotations?.[MODE_ANNOTATION];
  const recorded = prior?.mode ?? (annotated === "direct" || annotated === "controller" ? annotated : undefined);
  const hasOperator = type.crd.hasOperator !== false && findOperatorEvidence(crd, undefined).foreignCrd;
  return args.mode ?? recorded ?? (hasOperator ? "controller" : "direct");
}

/** True on create, and when the program sets or changes `mode`. Earlier signs of an operator then stop counting. */
export function resetsOperatorBaseline({ args }: Desired, prior?: State): boolean {
  return prior === undefined || (args.mode !== undefined && args.mode !== prior.args.mode);
}

export function checkSoleDriver(state: State, crd: LiveCrd | undefined, object: LiveObject | undefined): Diagnostic[] {
  if (state.mode !== "direct") return [];
  const watched = emitsCustomResource(state.type) ? object : undefined;
  const { foreignCrd, statusWrites } = findOperatorEvidence(crd, watched, state.acceptedWrites ?? []);
  const crdReplaced = foreignCrd && state.ownCrd;
  if (!crdReplaced && statusWrites.length === 0) return [];

  const writers = listOf(statusWrites.map((write) => quote(write.slice(0, write.lastIndexOf("@")))));
  const sign = crdReplaced
    ? `someone has replaced the CRD ${crdName(state.type.crd.kind)}`
    : `${writers} has written its status`;
  return [
    error(
      ["mode"],
      `mode is "direct", but ${sign}, so an operator may be at work too. Set mode: "controller" to hand over to it. ` +
        'If there is no operator, set mode: "direct"; where that is set already, remove it for one `up` first.',
    ),
  ];
}
