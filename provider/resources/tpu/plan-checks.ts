// The checks of a create or an update that need the state or what was observed. All of it is pure.
import { isOwnCidrBlock } from "../../clients/gcp/nodes";
import { listOf, quote } from "../../common/text";
import { type Diagnostic, error, warning } from "../../framework/diagnostics";
import type { DeployRequest } from "../../framework/hooks";
import { isKnownType, suggestTypes } from "./accelerators";
import { checkNodeAdoption, checkOwnNodeMatches } from "./adoption";
import { checkCatalog } from "./catalog";
import { checkNotExpired } from "./expiry";
import { CLOUD_NAME, CLOUD_NAME_RULE } from "./fields";
import { findChangedPaths } from "./in-place";
import { findKept } from "./kept-values";
import { withLabels } from "./manifest";
import type { DeployObservation, GoogleObservation } from "./observe";
import { describeNode, isBeingDeleted, isLive, phaseOf, whyNotEditable } from "./observed-node";
import { checkModeStays, replacementChecks } from "./replacement/checks";
import { checkSharedSecrets } from "./secrets";
import type { TpuKind, TpuTypes } from "./types";

type Request = DeployRequest<TpuTypes>;

function* warnOfUnknownType({ args, prior }: Request): Iterable<Diagnostic> {
  const type = args.spec.acceleratorType;
  if (!type || type === prior?.args.spec.acceleratorType) return;
  if (type.startsWith("tpu7x-")) {
    yield warning(
      ["spec", "acceleratorType"],
      `spec.acceleratorType is ${quote(type)}, which Google does not support on the Cloud TPU API, so it may refuse it. The runtime in public use is "v2-alpha-tpu7-ubuntu2404".`,
    );
  }
  if (isKnownType(type)) return;
  yield warning(
    ["spec", "acceleratorType"],
    `spec.acceleratorType is ${quote(type)}, which this package does not know, so Google decides. Known types include ${listOf(suggestTypes(type).slice(0, 8))}.`,
  );
}

/** The framework refuses secrets in a rendered file. */
function checkSecrets({ store, secretPaths }: Request, observed: DeployObservation | undefined): Diagnostic[] {
  return observed?.shared && store === "cluster" ? checkSharedSecrets(secretPaths) : [];
}

function checkExpiry({ args, prior }: Request, observed: DeployObservation | undefined): Diagnostic[] {
  return observed && !prior ? checkNotExpired(args.queued?.validUntil, observed.now) : [];
}

/** A range wider than a /29 cannot be asked for, so it only describes a node that has it, or has had it. */
function* checkWideCidr(
  { args, prior, replaces, mode }: Request,
  observed: DeployObservation | undefined,
): Iterable<Diagnostic> {
  const { cidrBlock } = args.spec;
  if (!cidrBlock || isOwnCidrBlock(cidrBlock) || (mode === "direct" && !observed?.google)) return;
  const earlier = prior ?? replaces;
  const shown = [
    observed?.google?.found?.node?.cidrBlock,
    earlier?.args.spec.cidrBlock,
    earlier?.privateState.traits?.["CIDR block"],
  ];
  if (shown.includes(cidrBlock)) return;
  yield error(
    ["spec", "cidrBlock"],
    `spec.cidrBlock is ${quote(cidrBlock)}, but a TPU takes exactly a /29, unless it has this range already. Write "${cidrBlock.replace(/\d+$/, "29")}", or leave it out.`,
  );
}

export const deployChecks = [checkModeStays, warnOfUnknownType, checkWideCidr, checkSecrets, checkExpiry];

function checkCidrIsFree({ args }: Request, { cidrConflicts }: GoogleObservation): Diagnostic[] {
  return cidrConflicts.map((name) =>
    error(
      ["spec", "cidrBlock"],
      `spec.cidrBlock is ${quote(args.spec.cidrBlock)}, which ${name} holds. Choose another /29, or leave it out.`,
    ),
  );
}

function checkListed(
  { args, replaces }: Request,
  { catalog, desired, replacement }: GoogleObservation,
): Iterable<Diagnostic> {
  if (!catalog) return [];
  return checkCatalog(catalog, {
    zone: desired.zone,
    replacing: (replaces ?? replacement) !== undefined,
    allowUnlisted: args.allowUnlisted,
  });
}

/** A queued resource cannot be changed, so an edit has to wait for its node. */
function* checkEditCanWait(request: Request, google: GoogleObservation, kind: TpuKind): Iterable<Diagnostic> {
  const { args } = request;
  const { found, desired, recorded, mayBeForcedReplacement } = google;
  if (args.wait || !found || found.node || phaseOf(found) === "lost" || isBeingDeleted(found)) return;
  const paths = findChangedPaths(
    withLabels(kind, desired, args, { ...recorded, kept: findKept(request, google) }),
    found,
    recorded.ownKeys,
  );
  if (paths.length === 0 || mayBeForcedReplacement) return;
  yield error(
    ["spec"],
    `The ${listOf(paths)} cannot change while ${describeNode(found)}. Run it again once the node exists.`,
  );
}

function* checkNodeTakesEdit(
  { args, replaces }: Request,
  google: GoogleObservation,
  kind: TpuKind,
): Iterable<Diagnostic> {
  const { found, desired, recorded, mayBeForcedReplacement } = google;
  if (!found || phaseOf(found) !== "unusable" || replaces || mayBeForcedReplacement) return;
  const obstacle = whyNotEditable(found.name, found, desired.api);
  const paths = findChangedPaths(withLabels(kind, desired, args, recorded), found, recorded.ownKeys);
  if (obstacle && paths.length > 0) yield error(["spec"], obstacle);
}

/** The engine previews no delete for `up --replace`, so this is all that can be said of its loss beforehand. */
function* warnOfForcedReplacement(
  _: Request,
  { found, mayBeForcedReplacement }: GoogleObservation,
): Iterable<Diagnostic> {
  if (!mayBeForcedReplacement || !found || found.foreign || !isLive(found)) return;
  yield warning(
    [],
    `${found.name} exists already, and ${describeNode(found)}. If this is a replacement, it is deleted with its disks. Otherwise it is kept.`,
  );
}

function warnOfClosedZones(_: Request, { closedZones }: GoogleObservation): Diagnostic[] {
  return [...(closedZones ?? [])].map(([zone, refusal]) =>
    warning(["fallbackZones"], `fallbackZones has ${quote(zone)}, which is skipped. ${refusal}`),
  );
}

function warnOfCreateFailure(_: Request, { createFailure }: GoogleObservation): Diagnostic[] {
  return createFailure ? [warning([], createFailure)] : [];
}

function* warnOfUnusualId(_: Request, { found, desired }: GoogleObservation): Iterable<Diagnostic> {
  if (found || CLOUD_NAME.test(desired.id)) return;
  yield warning(
    ["spec", "resourceID"],
    `spec.resourceID is ${quote(desired.id)}, which Google may refuse for a new node. It is known to take ${CLOUD_NAME_RULE}.`,
  );
}

function checkSliceNamesAreFree({ args }: Request, { takenNames = [] }: GoogleObservation): Diagnostic[] {
  return takenNames.map((name) =>
    error(
      ["slices"],
      `slices is ${args.slices}, so one would be ${name}, which exists. Choose another spec.resourceID.`,
    ),
  );
}

export const googleChecks = [
  ...replacementChecks,
  checkSliceNamesAreFree,
  warnOfClosedZones,
  warnOfCreateFailure,
  warnOfUnusualId,
  checkNodeAdoption,
  checkOwnNodeMatches,
  checkCidrIsFree,
  checkListed,
  checkEditCanWait,
  checkNodeTakesEdit,
  warnOfForcedReplacement,
];
