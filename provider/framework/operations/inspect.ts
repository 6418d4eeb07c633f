// What is asked of a store before any resource is planned for it: the CRD, the object, its owner and its namespace.
import { ownerOf, stackIdOf } from "../../clients/kubernetes/annotations";
import type { Kube } from "../../clients/kubernetes/client";
import { crdName, type LiveObject, NAMESPACE, qualifiedName } from "../../clients/kubernetes/objects";
import { formatPath, type Path } from "../../common/json";
import { listOf, quote } from "../../common/text";
import { notYet, waitFor } from "../../common/wait";
import { type Cache, cacheKey } from "../cache";
import { DELETED_OUTSIDE, type Diagnostic, error, notChecked, warning } from "../diagnostics";
import type { Stage } from "../hooks";
import { describeTakenName } from "../object/ownership";
import { refOf, type State } from "../resource";
import { emitsCustomResource } from "../resource-type";
import { isOurCrd, type LiveCrd } from "../schema/crd";
import { findUndeclaredFields } from "../schema/crd-fields";
import { describeMissingCrd, ensureCrd, PREREQUISITE_TIMEOUT_MS, readCrd, rereadCrd } from "../stores/crds";
import { listIfMany } from "../stores/lists";
import type { Program } from "../types";
import { containsUnknown, ifKnown, throwOnUnknown } from "../unknown";
import type { Operation } from "./operation";

export interface Inspection {
  operation: Operation;
  stage: Stage;
  program: Program;
  prior?: State;
  replaces?: State;
  /** Something that it depends on may bring what the cluster lacks. */
  dependent?: boolean;
  /** Asks the resource's plan whether the object is someone else's. */
  borrowsObject: () => boolean;
}

/** The class's CRD, or why the plan has to do without it. `mode` is the one that is given or recorded. */
export async function findCrd(
  { operation, stage, program, prior, dependent }: Inspection,
  mode: string | undefined,
): Promise<{ crd?: LiveCrd; missing?: Diagnostic }> {
  const { cluster, state, object, deadline } = operation;
  const { type } = state;
  // In controller mode, a CRD other than the object's own is the operator's business.
  if (!cluster || (mode === "controller" && !emitsCustomResource(type))) return {};
  const install = object.store.installsCrds === true;
  if (stage !== "preview") return { crd: await ensureCrd(cluster, type.crd, install, deadline) };

  const crd = await readCrd(cluster, type.crd);
  const mayInstall = (args: State["args"]): boolean => ifKnown(() => args.cluster?.installCrds === true) !== false;
  const declared = (): State["args"][] => [throwOnUnknown(state.args), ...program.all<State["args"]>(type.className)];
  if (crd || install || declared().some(mayInstall)) return { crd };
  const [path, message] = [["cluster", "installCrds"], describeMissingCrd(type.crd)];
  return { missing: dependent || prior ? notChecked(path, "yet", message) : error(path, message) };
}

/** Refuses the fields that the CRD lacks. It is `undefined` if the CRD takes the object as things stand. */
export async function checkDeclaredFields(
  { operation, stage, dependent }: Inspection,
  crd: LiveCrd | undefined,
): Promise<Diagnostic[] | undefined> {
  const { cluster, state, object } = operation;
  const { type } = state;
  if (!cluster || !emitsCustomResource(type)) return undefined;
  if (!crd || containsUnknown(state.args)) return [];
  const findIn = (one: LiveCrd): Path[] => findUndeclaredFields(one, type.kind, object.manifest());
  if (findIn(crd).length === 0) return undefined;

  // What the resource has waited for may have brought a newer CRD than the run has seen.
  const latest = stage === "preview" ? crd : ((await rereadCrd(cluster, type.crd)) ?? crd);
  const [first, ...others] = findIn(latest);
  const [isOurs, installs] = [isOurCrd(latest), object.store.installsCrds === true];
  if (!first || (isOurs && installs && stage === "preview")) return [];
  const fields = listOf([first, ...others].map(formatPath));
  const upgrade = installs
    ? "grant the permission to update that CRD, as the roles in rbac/ do"
    : "set cluster.installCrds to true, which adds this release's fields";
  const message =
    `The cluster's CRD ${crdName(type.kind)} lacks ${fields}. Remove ${others.length > 0 ? "them" : "it"}, or ` +
    `${isOurs ? upgrade : "upgrade the operator that brought the CRD"}.`;
  return [dependent && stage === "preview" ? notChecked(first, "yet", message) : error(first, message)];
}

/** Reads the object, unless its name is unknown. One that is being deleted counts as absent. */
export async function readObject(inspection: Inspection): Promise<void> {
  const { operation, stage, prior, replaces, borrowsObject } = inspection;
  const { object, state, cluster } = operation;
  if (!ifKnown(() => refOf({ args: throwOnUnknown(state.args) }))) return;
  const isNew = !prior && !replaces && !state.args.adopt;
  if (cluster && isNew && (await isListedAsFree(cluster, state)) && !borrowsObject()) return;
  if (stage === "deployment") await object.readSettled();
  else await object.read(prior && operation.call.session.dryRun ? cluster : undefined);
  if (object.current?.metadata.deletionTimestamp) object.current = undefined;
}

/** The list may be out of date, which is safe for an object that is to be created: that is a compare-and-swap. */
async function isListedAsFree(cluster: { kube: Kube; cache: Cache }, state: State): Promise<boolean> {
  const ref = refOf(state);
  const listed = await listIfMany(cluster, state.type.kind, ref, { namespace: ref.namespace, metadataOnly: true });
  return listed?.has(qualifiedName(ref)) === false;
}

/** `up --replace` checks a resource as if it were new, so an object with no stack id may well be this stack's. */
export function warnOfUnknownStack(inspection: Inspection, object: LiveObject): Diagnostic | undefined {
  const { operation, stage, prior, replaces } = inspection;
  const { state } = operation;
  if (prior || replaces || stage !== "preview" || ownerOf(object) !== state.urn || stackIdOf(object)) return undefined;
  return warning(
    ["metadata", "name"],
    `${describeTakenName(state, object)}, and belongs to a stack with this one's name. Unless this ` +
      "is a replacement, that is another stack, and the deployment is refused before it changes anything.",
  );
}

/** Another resource of the program may yet create the namespace, so only a replacement is refused for its lack. */
export async function checkNamespace(inspection: Inspection): Promise<Diagnostic[]> {
  const { operation, stage, program, prior, replaces, dependent } = inspection;
  const { cluster, state, object, call } = operation;
  const name = ifKnown(() => throwOnUnknown(state.args).metadata.namespace);
  if (!cluster || !name || object.current || stage === "deployment") return [];
  if (stage === "beforeDelete") return awaitNamespace(operation, cluster.kube, name).then(() => []);

  const emitters = call.session.types.filter(({ kind }) => kind.kind === NAMESPACE.kind);
  const isDeclared = emitters.some(({ className }) => program.find(className, { name }));
  const isUnchanged = emitters.some(({ className }) => program.isUnchanged(className, { name }));
  if (!isUnchanged && (dependent || prior || isDeclared)) return [];
  const key = cacheKey<LiveObject | undefined>(`namespace ${name}`);
  if (await cluster.cache.get(key, () => cluster.kube.get(NAMESPACE, { name }))) return [];
  const [path, missing] = [["metadata", "namespace"], `metadata.namespace is ${quote(name)}, which does not exist`];
  if (isUnchanged) return [error(path, `metadata.namespace is ${quote(name)}, ${DELETED_OUTSIDE}`)];
  if (!replaces) return [warning(path, `${missing} yet. Create it, unless this program does.`)];
  return [
    error(
      path,
      `${missing}, so what is replaced could not be made again. Correct it, or create the namespace first. If this ` +
        "program does, name that resource in dependsOn.",
    ),
  ];
}

async function awaitNamespace(operation: Operation, kube: Kube, name: string): Promise<void> {
  const hint = "Nothing was deleted. Create the namespace first, or set metadata.namespace to one that exists.";
  const probe = async (): Promise<unknown> => {
    const found = await kube.get(NAMESPACE, { name });
    if (found?.metadata.deletionTimestamp) return notYet("it is being deleted");
    return found ?? notYet("it does not exist");
  };
  const deadline = operation.deadline.within(PREREQUISITE_TIMEOUT_MS, hint);
  await waitFor(`the namespace ${quote(name)}`, probe, { ...operation.waiting, deadline });
}
