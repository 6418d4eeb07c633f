// What stands in the way of an update that replaces the node. All of it is pure.
import { parseResourceName } from "../../../clients/gcp/names";
import { quote } from "../../../common/text";
import { type Diagnostic, error, info } from "../../../framework/diagnostics";
import type { DeployRequest } from "../../../framework/hooks";
import { nodeIdPath } from "../desired-node";
import { keepsReplacedNode } from "../diff";
import { explainReplacement } from "../effects";
import type { GoogleObservation } from "../observe";
import { isLive } from "../observed-node";
import { recoverPrivateState } from "../ownership";
import { findSecretParts } from "../secrets";
import type { TpuTypes } from "../types";

type Request = DeployRequest<TpuTypes>;

const DELETE_FIRST = 'set replacement to "deleteFirst"';

/** A controller would know of one node only. */
export function* checkModeStays(request: Request): Iterable<Diagnostic> {
  const { mode, prior } = request;
  if (mode === "direct" || prior?.mode !== "direct" || !recoverPrivateState(request, prior.args).replacing) return;
  yield error(["mode"], "mode cannot change while a replacement is unfinished. Deploy in direct mode first.");
}

function* checkIdIsFree({ args }: Request, { replacement }: GoogleObservation): Iterable<Diagnostic> {
  if (!replacement?.obstacle) return;
  yield error(
    nodeIdPath(args),
    `The new node would be ${replacement.obstacle.name}, which exists and is not this resource's. Delete that, or ` +
      `choose another spec.resourceID.`,
  );
}

function* checkOldNodeMayGo({ args, prior }: Request, { replacement }: GoogleObservation): Iterable<Diagnostic> {
  if (!replacement?.old || !keepsReplacedNode(args, prior?.args ?? args)) return;
  yield error(
    ["onDelete"],
    `The unfinished replacement would delete ${replacement.old.name}, which onDelete or the abandon annotation keeps. ` +
      "Undo the change that began it, or remove that setting.",
  );
}

/** The object leaves out only those parts of a name that are the program's present secrets. */
function* checkNamesStaySecret(request: Request, { replacement, desired }: GoogleObservation): Iterable<Diagnostic> {
  const old = replacement?.old && parseResourceName(replacement.old.name);
  const parts = findSecretParts([...request.secretPaths, ...(request.prior?.secretPaths ?? [])]) ?? [];
  const exposed = old && parts.find((part) => part === "id" || old[part] !== desired[part]);
  if (!exposed) return;
  yield error(
    ["replacement"],
    `The node's ${exposed} is a secret, which the object would show while it names both nodes. Wrap it in pulumi.unsecret, or ${DELETE_FIRST}.`,
  );
}

function* checkDisksAreFree(_: Request, { replacement, desired }: GoogleObservation): Iterable<Diagnostic> {
  const held = replacement?.createsFirst ? (replacement.old?.node?.dataDisks ?? []) : [];
  for (const [index, { sourceDisk, mode }] of (desired.settings.dataDisks ?? []).entries()) {
    const shared = held.find((disk) => disk.sourceDisk.endsWith(sourceDisk));
    if (!shared || (shared.mode === "READ_ONLY" && mode === "READ_ONLY")) continue;
    yield error(
      ["spec", "dataDisks", index],
      `spec.dataDisks[${index}] is ${quote(sourceDisk)}, which the old node and the new one can both have only as "READ_ONLY". Detach it first, or ${DELETE_FIRST}.`,
    );
  }
}

function* explainOrder({ args }: Request, { replacement }: GoogleObservation): Iterable<Diagnostic> {
  if (!replacement?.old || !isLive(replacement.old)) return;
  const createsFirst = `The old one runs until ${quote(replacement.id)} is ready. Meanwhile both count against the quota, and both are billed.`;
  yield info([], replacement.createsFirst ? createsFirst : explainReplacement(args));
}

export const replacementChecks = [
  checkIdIsFree,
  checkOldNodeMayGo,
  checkNamesStaySecret,
  checkDisksAreFree,
  explainOrder,
];
