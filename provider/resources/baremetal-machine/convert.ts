// Completes the arguments that `compute-fleet convert` copies from a BaremetalMachine or a MachineInventoryPool.
import { MODE_ANNOTATION } from "../../clients/kubernetes/annotations";
import { type Metadata, NODE, qualifiedName } from "../../clients/kubernetes/objects";
import { type JsonObject, valueAt } from "../../common/json";
import { quote } from "../../common/text";
import {
  addReference,
  type ConversionContext,
  type Converter,
  type Draft,
  type ObjectSummary,
  refOfObject,
} from "../../framework/commands/convert";
import { allocationOf, CLAIM_KEY, INVENTORY, type Inventory } from "./inventory";
import { recordedClaim } from "./machine/host";
import { isSecretDigest } from "./machine/recipe";
import { maxUnavailableOf } from "./pool/manifest";
import type { LivePool } from "./pool/schema";

/** By the namespace and name of the machine that holds each. */
const hostsByMachine: ObjectSummary<Map<string, Inventory>> = (objectsOf) =>
  new Map(
    objectsOf(INVENTORY.kind).flatMap((object) => {
      const host = object as unknown as Inventory;
      const { machine } = allocationOf(host);
      return typeof machine === "string" ? [[qualifiedName({ ...refOfObject(object), name: machine }), host]] : [];
    }),
  );

const nodesByProviderId: ObjectSummary<Map<unknown, JsonObject>> = (objectsOf) =>
  new Map(objectsOf(NODE.kind).map((node) => [valueAt(node, ["spec", "providerID"]), node]));

function completeInventoryPool(draft: Draft): void {
  const maxUnavailable = maxUnavailableOf(draft.source.object as unknown as LivePool);
  if (maxUnavailable > 1) draft.args.maxUnavailable = maxUnavailable;
  draft.protect = true;
}

function completeMachine(draft: Draft, context: ConversionContext): void {
  addReference(draft, "MachineInventoryPool", ["spec", "machineInventoryPoolRef", "name"]);
  const { providerID, ...spec } = draft.args.spec ?? {};
  draft.args.spec = spec;
  draft.protect = true;

  const recordedMode = (draft.source.object.metadata as Metadata).annotations?.[MODE_ANNOTATION];
  const isDirect = recordedMode ? recordedMode === "direct" : context.hasOwnCrd;
  if (isDirect === false || draft.args.metadata.ownerReferences) return;
  const installed = isDirect ? findInstalledArgs(draft, providerID, context) : undefined;
  if (installed) Object.assign(draft.args, installed);
  else
    context.report(
      isDirect ? "error" : "warning",
      ["spec"],
      "The object does not say what its host runs. With no operator, add version or image.",
    );
}

/** The arguments that describe what a machine's host runs now, so that adopting it wipes nothing. */
function findInstalledArgs(
  { source }: Draft,
  providerID: unknown,
  { summarize, report }: ConversionContext,
): JsonObject | undefined {
  const host = summarize(hostsByMachine).get(qualifiedName(refOfObject(source.object)));
  const claim = host && recordedClaim(host);
  if (host && !claim && allocationOf(host).claim !== undefined) {
    report(
      "error",
      ["spec"],
      `The annotation ${CLAIM_KEY} of its MachineInventory ${quote(qualifiedName(host.metadata))} cannot be ` +
        "read, so what the host runs is not known. Copy version or image, and bootstrap, from the old program.",
    );
    return {};
  }
  const recipe = claim?.recipe;
  if (recipe?.version || recipe?.image) {
    const { version, image, secretName, userData } = recipe;
    if (userData && !secretName)
      report(
        "error",
        ["spec"],
        "Its host was installed with user data, which is secret. Add it as bootstrap.userData.",
      );
    return { ...(version ? { version } : { image }), bootstrap: secretName && { secretName } };
  }
  const node = providerID ? summarize(nodesByProviderId).get(providerID) : undefined;
  const version = valueAt(node, ["status", "nodeInfo", "kubeletVersion"]);
  return version ? { version } : undefined;
}

export const converters: Converter[] = [
  { className: "MachineInventoryPool", complete: completeInventoryPool },
  {
    className: "BaremetalMachine",
    relatedKinds: [INVENTORY, NODE],
    complete: completeMachine,
    isPlaceholder: isSecretDigest,
  },
];
