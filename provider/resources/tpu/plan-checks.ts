// The checks of a create or an update that need the state or what was observed. All of it is pure.
import { listOf, quote } from "../../common/text";
import { type Diagnostic, error, warning } from "../../framework/diagnostics";
import type { DeployRequest } from "../../framework/hooks";
import { isKnownType, suggestTypes } from "./accelerators";
import { checkNodeAdoption, checkOwnNodeMatches } from "./adoption";
import { checkCatalog } from "./catalog";
import { checkNotExpired } from "./expiry";
import { findChangedPaths } from "./in-place";
import { withLabels } from "./manifest";
import type { DeployObservation, GoogleObservation } from "./observe";
import { describeNode, isBeingDeleted, isLive, phaseOf, whyNotEditable } from "./observed-node";
import { checkSharedSecrets } from "./secrets";
import type { TpuKind, TpuTypes } from "./types";

type Request = DeployRequest<TpuTypes>;

function* warnOfUnknownType({ args, prior }: Request): Iterable<Diagnostic> {
  const type = args.spec.acceleratorType;
  if (!type || isKnownType(type) || type === prior?.args.spec.acceleratorType) return;
  yield warning(
    ["spec", "acceleratorType"],
    `spec.acceleratorType is ${quote(type)}, which this package does not know, so Google decides. Known types include ${listOf(suggestTypes(type).slice(0, 8))}.`,
  );
}

function checkCredentials(_: Request, observed: DeployObservation | undefined): Diagnostic[] {
  return observed?.unsupportedCredentials ? [error(["gcp"], observed.unsupportedCredentials)] : [];
}

/** The framework refuses secrets in a rendered file. */
function checkSecrets({ store, secretPaths }: Request, observed: DeployObservation | undefined): Diagnostic[] {
  return observed?.shared && store === "cluster" ? checkSharedSecrets(secretPaths) : [];
}

function checkExpiry({ args, prior }: Request, observed: DeployObservation | undefined): Diagnostic[] {
  return observed && !prior ? checkNotExpired(args.queued?.validUntil, observed.now) : [];
}

export const deployChecks = [warnOfUnknownType, checkCredentials, checkSecrets, checkExpiry];

function checkCidrIsFree({ args }: Request, { cidrConflicts }: GoogleObservation): Diagnostic[] {
  return cidrConflicts.map((name) =>
    error(
      ["spec", "cidrBlock"],
      `spec.cidrBlock is ${quote(args.spec.cidrBlock)}, which ${name} holds. Choose another /29, or leave it out.`,
    ),
  );
}

function checkListed({ args, replaces }: Request, { catalog, desired }: GoogleObservation): Iterable<Diagnostic> {
  if (!catalog) return [];
  return checkCatalog(catalog, {
    zone: desired.zone,
    replacing: replaces !== undefined,
    allowUnlisted: args.allowUnlisted,
  });
}

/** A queued resource cannot be changed, so an edit has to wait for its node. */
function* checkEditCanWait({ args }: Request, google: GoogleObservation, kind: TpuKind): Iterable<Diagnostic> {
  const { found, desired, recorded, mayBeForcedReplacement } = google;
  if (args.wait || !found || found.node || phaseOf(found) === "lost" || isBeingDeleted(found)) return;
  const paths = findChangedPaths(withLabels(kind, desired, args, recorded), found, recorded.ownKeys);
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

export const googleChecks = [
  checkNodeAdoption,
  checkOwnNodeMatches,
  checkCidrIsFree,
  checkListed,
  checkEditCanWait,
  checkNodeTakesEdit,
  warnOfForcedReplacement,
];
