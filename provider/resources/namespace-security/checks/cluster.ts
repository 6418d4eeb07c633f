// The checks of the arguments against what was observed in the cluster.
import { quote } from "../../../common/text";
import { type Diagnostic, error, warning } from "../../../framework/diagnostics";
import { POD_SECURITY_LEVELS } from "../admission/pod-security";
import { desiredIdsOf, type TenantRequest } from "../desired";
import { buildAllocation, readAllocation, pinsOf } from "../ids/allocation";
import { makeOverlapCheck, type NamespaceIds } from "../ids/namespace-ids";
import { checkKeptValues } from "../ledger/request";
import { enforcementLabels, pinnedValues, POD_SECURITY } from "../manifest";
import type { ObservedTenant } from "../observe";
import { checkSpecForOpenShift } from "./arguments";

const NAME = ["metadata", "name"];

function listOthers({ args }: TenantRequest, { namespaces }: ObservedTenant): NamespaceIds[] {
  return [...(namespaces?.values() ?? [])].filter(({ name }) => name !== args.metadata.name);
}

/** In a preview, another resource of the program may yet create the namespace, unless it was there and has been deleted. */
function* checkBorrowedExists(request: TenantRequest, { stage }: ObservedTenant): Iterable<Diagnostic> {
  const { args, object, dependent, prior, replaces } = request;
  // What it depends on may make a borrowed namespace again, but not one that was this resource's own.
  const mayCome = stage === "preview" && dependent && !(prior?.status && prior.args.spec.createNamespace);
  if (object || args.spec.createNamespace || mayCome) return;
  yield (stage === "preview" && !replaces && !prior?.status ? warning : error)(
    NAME,
    `metadata.name is ${quote(args.metadata.name)}, but there is no such Namespace, and this resource is told not to create it. Create it first, or let this resource do so.`,
  );
}

function* checkAllocation(request: TenantRequest, { forecast }: ObservedTenant): Iterable<Diagnostic> {
  if (request.mode !== "direct") return;
  yield* forecast?.errors ?? checkKeptValues(desiredIdsOf(request), request.object);
  if (!forecast?.race) return;
  // The engine starts on one resource before it has seen the next, and the SDK cannot put every pin first.
  const [pinned, unpinned] = [quote(forecast.race.pinned), quote(forecast.race.unpinned)];
  yield warning(
    ["spec", "uidRange"],
    `Namespace ${unpinned} takes the lowest free block, and may get there before ${pinned}, which pins it. Deploy ${pinned} first, or name it in the other's dependsOn.`,
  );
}

/** A mode that the program names is checked with the arguments. */
function checkDetectedMode({ args, mode }: TenantRequest): Iterable<Diagnostic> {
  return mode === "controller" && args.mode === undefined ? checkSpecForOpenShift(args.spec) : [];
}

function* checkPinsOnOpenShift(request: TenantRequest, observed: ObservedTenant): Iterable<Diagnostic> {
  const { args, mode, object } = request;
  if (mode !== "controller") return;
  const pins = pinsOf(args.spec);
  if (Object.keys(pins).length === 0) return;
  yield* checkKeptValues({ name: args.metadata.name, pins }, object);

  const [annotated, pinned] = [readAllocation(object), pinnedValues(args.spec)];
  const added = buildAllocation((part) => (annotated[part] === undefined ? pinned[part] : undefined));
  const overlap = listOthers(request, observed)
    .map(makeOverlapCheck(pins, added, args.spec.sharedGroups))
    .find(Boolean);
  if (overlap) {
    yield overlap;
  } else if (added.uidRange) {
    yield warning(
      ["spec", "uidRange"],
      `spec.uidRange is ${quote(args.spec.uidRange)}. OpenShift learns of a pinned block only at its next repair, and may hand it out until then. Restart its cluster-policy-controller after this deployment.`,
    );
  }
}

/** A block that is on a namespace stays there, but its new owner should know whom it is shared with. */
function* checkKeptValuesUnique(request: TenantRequest, observed: ObservedTenant): Iterable<Diagnostic> {
  const annotated = readAllocation(request.object);
  if (request.prior || Object.keys(annotated).length === 0) return;
  const other = listOthers(request, observed).find(
    makeOverlapCheck(annotated, annotated, request.args.spec.sharedGroups),
  );
  if (!other) return;
  yield warning(
    NAME,
    `The namespace keeps IDs or a label that namespace ${quote(other.name)} has too, so they are not isolated from each other. Run "compute-fleet repair" for the details.`,
  );
}

function* checkPodSecurityLevel({ args, mode, object, prior }: TenantRequest): Iterable<Diagnostic> {
  const { podSecurity } = args.spec;
  const key = Object.keys(enforcementLabels(args.spec)).find((label) => label.startsWith(POD_SECURITY));
  if (!podSecurity || !key) return;
  const present = object?.metadata.labels?.[key];
  const [path, subject] = [["spec", "podSecurity"], `spec.podSecurity is ${quote(podSecurity)}`];
  if (mode === "controller" && (args.metadata.labels?.[key] ?? present) !== podSecurity) {
    yield error(
      path,
      `${subject}, which has no effect in controller mode. Remove it, and set the label ${key} in metadata.labels.`,
    );
  } else if (!prior && POD_SECURITY_LEVELS.indexOf(present ?? "") > POD_SECURITY_LEVELS.indexOf(podSecurity)) {
    yield warning(path, `${subject}, which lowers the namespace's level from ${quote(present)}.`);
  }
}

export const clusterChecks = [
  checkBorrowedExists,
  checkAllocation,
  checkDetectedMode,
  checkPinsOnOpenShift,
  checkKeptValuesUnique,
  checkPodSecurityLevel,
];
