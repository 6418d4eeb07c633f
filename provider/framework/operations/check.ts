// The engine's check: validates what the program declares, fills in the defaults, and previews a new resource.
import { Unreachable } from "../../clients/kubernetes/errors";
import {
  formatPath,
  isPlainObject,
  type JsonObject,
  type Path,
  sameJson,
  valueAt,
  withValueAt,
} from "../../common/json";
import { quote } from "../../common/text";
import { type Diagnostic, error, info, runChecks } from "../diagnostics";
import { checkSecretsInObject } from "../object/placeholders";
import { type Args, type Desired, directoryOf } from "../resource";
import type { AnyResourceType } from "../resource-type";
import { memberOf } from "../schema/fields";
import { overlaps } from "../schema/secrets";
import type { Clusters } from "../stores/clusters";
import { ifKnown, throwOnUnknown, UNKNOWN } from "../unknown";
import { parseUrn, titleOf } from "../urn";
import { validate } from "../validate";
import { previewDeploy } from "./preview-deploy";
import type { Hints } from "./program";
import type { Call } from "./session";

export interface Declaration {
  type: AnyResourceType;
  urn: string;
  input: JsonObject;
  hints: Hints;
}

const NAME = ["metadata", "name"];

/** `before` is the last accepted declaration. The engine passes none for a new resource, and for a replacement. */
export async function check(call: Call, declaration: Declaration, before?: Desired): Promise<Desired> {
  const { session } = call;
  const { type, urn, hints } = declaration;
  session.stackId ??= hints.stackId;
  session.dryRun ??= hints.dryRun;
  const registered = session.registrations.get(urn);
  const earlier = before ?? registered?.replaces?.state;
  const keptName = hints.namedByDefault ? findNameBeforeAlias(urn, earlier) : undefined;
  const ambient = keepAmbientValues(declaration, earlier);
  const given = keptName ? withValueAt(ambient.input, NAME, keptName) : ambient.input;
  const raw = {
    type,
    urn,
    args: given as Args,
    nameFromAlias: keptName ? true : undefined,
    secretPaths: hints.secretPaths,
  };
  call.hideSecretsOf(raw);

  const program = session.registrations.programOf({ desired: raw, hints });
  const { args, diagnostics } = validate(type, given, parseUrn(urn).name, program);
  const desired = await withNamespace(session.clusters, { ...raw, args }, earlier);
  const formerUrn = before && before.urn !== urn ? before.urn : registered?.formerUrn;
  const rival = session.registrations.add({
    desired,
    given,
    hints,
    formerUrn,
    replaces: registered?.replaces,
    mayStay: registered?.mayStay,
    awaitsDiff: true,
  });

  const name = quote(args.metadata.name);
  if (keptName && !earlier?.nameFromAlias) {
    diagnostics.push(info(NAME, `Its object keeps the name ${name}. To replace it under another, set metadata.name.`));
  }
  diagnostics.push(...ambient.diagnostics, ...checkDeclaration(desired, hints, { rival, isNew: !earlier }));
  // A resource that exists is previewed by its diff, which knows its state and whether anything changed.
  if (!before && !hints.cycle && !rival) {
    const previewed = await previewDeploy(call, desired);
    const isValid = !diagnostics.some(({ severity }) => severity === "error");
    diagnostics.push(...previewed.filter(({ severity }) => isValid || severity !== "info"));
  }
  call.report(diagnostics);
  return desired;
}

/** The checks that go beyond the arguments. `rival` is the URN of another resource that emits the same object. */
export function checkDeclaration(
  desired: Desired,
  hints: Hints,
  { rival, isNew }: { rival?: string; isNew: boolean },
): Diagnostic[] {
  const name = quote(desired.args.metadata.name);
  const clash =
    rival && `metadata.name is ${name}, which ${titleOf(rival)} of this program has too. Choose another name.`;
  const isRendered = ifKnown(() => directoryOf({ args: throwOnUnknown(desired.args) }));
  return [
    ...(clash ? [error(NAME, clash)] : []),
    ...checkSecretsInObject(desired, isRendered ? "controller" : "direct"),
    ...runChecks(
      [checkCycle, checkFunctions, checkReplaceOption, ...(isNew ? [checkAmbientCluster] : [])],
      hints,
      desired,
    ),
  ];
}

/** What the environment gave to a resource stays, so that another shell never replaces it. */
function keepAmbientValues(
  { input, hints }: Declaration,
  earlier: Desired | undefined,
): { input: JsonObject; diagnostics: Diagnostic[] } {
  const diagnostics: Diagnostic[] = [];
  for (const path of hints.ambientPaths ?? []) {
    const [kept, ambient] = [valueAt(earlier?.args, path), valueAt(input, path)];
    if (kept === undefined || sameJson(kept, ambient)) continue;
    const isSecretIn = (paths: readonly Path[] = []): boolean => paths.some((secret) => overlaps(secret, path));
    // A value that the program no longer marks as a secret would be stored in plain text. It counts as missing.
    const isUsable = !isSecretIn(earlier?.secretPaths) || isSecretIn(hints.secretPaths);
    input = withValueAt(input, path, isUsable ? kept : undefined);
    if (!isUsable || ambient === undefined) continue;
    const [field, was, is] = [formatPath(path), quote(kept), quote(ambient)];
    diagnostics.push(info(path, `${field} stays ${was}, although the environment says ${is}. To change it, set it.`));
  }
  return { input, diagnostics };
}

/** The default name that a resource had, if its logical name is now another. */
function findNameBeforeAlias(urn: string, earlier: Desired | undefined): string | undefined {
  if (!earlier) return undefined;
  const { name } = earlier.args.metadata;
  const wasDefault = earlier.nameFromAlias ?? name === parseUrn(earlier.urn).name;
  return wasDefault && name !== parseUrn(urn).name ? name : undefined;
}

function* checkCycle({ cycle }: Hints): Iterable<Diagnostic> {
  if (!cycle) return;
  const { path, names } = cycle;
  yield error(
    path,
    `${formatPath(path)} is ${quote(names[1])}, which closes a cycle: ${names.join(" → ")}. Remove or change the reference in one of them.`,
  );
}

function checkFunctions({ functionPaths = [] }: Hints): Diagnostic[] {
  return functionPaths.map((path) =>
    error(
      path,
      `${formatPath(path)} is a function. If it was read from an Output, it is that Output's own method. Read the ` +
        "value with apply, or from the resource's output of that name.",
    ),
  );
}

/** A delete cannot tell these options from `up --replace`, which stands for `allowWipe`. */
function* checkReplaceOption({ replaceOption }: Hints, { type, args }: Desired): Iterable<Diagnostic> {
  if (!replaceOption || !memberOf(type.schema, "allowWipe") || throwOnUnknown(args).allowWipe) return;
  yield error(
    ["allowWipe"],
    `The option ${replaceOption} replaces it without asking, which loses what is on its disks. Set allowWipe to ` +
      "true, or remove the option.",
  );
}

function* checkAmbientCluster({ ambientRuledOut }: Hints, desired: Desired): Iterable<Diagnostic> {
  if (!ambientRuledOut || directoryOf(desired) || desired.type.isSelfHosted?.(throwOnUnknown(desired.args))) return;
  yield error(
    ["cluster"],
    `It names no cluster and would use the ambient one, but ${ambientRuledOut}. Pass cluster: { kubeconfig, context }.`,
  );
}

/** Fills in `metadata.namespace`, from `cluster.namespace` or else from the kubeconfig's context. */
async function withNamespace(clusters: Clusters, desired: Desired, before?: Desired): Promise<Desired> {
  const { type, args } = desired;
  if (!type.kind.namespaced || !isPlainObject(args.metadata) || args.metadata.namespace) return desired;
  const placeIn = (namespace: string | undefined, namespaceFromContext?: boolean): Desired => ({
    ...desired,
    args: withValueAt(args, ["metadata", "namespace"], namespace),
    namespaceFromContext,
  });

  const readable = throwOnUnknown(args);
  const cluster = ifKnown(() => ({ namespace: readable.cluster?.namespace }));
  if (cluster?.namespace) return placeIn(cluster.namespace);
  if (cluster && before?.namespaceFromContext) return placeIn(before.args.metadata.namespace, true);
  if (ifKnown(() => directoryOf({ args: readable }) || type.isSelfHosted?.(readable))) return placeIn("default", true);

  // An unknown cluster never plans a replacement, so an object that exists is taken to stay where it is.
  const connection = ifKnown(() => ({ kubeconfig: readable.cluster?.kubeconfig, context: readable.cluster?.context }));
  if (!cluster || !connection) return placeIn(before?.args.metadata.namespace ?? UNKNOWN, before?.namespaceFromContext);
  try {
    return placeIn((await clusters.connect(connection)).target.namespace, true);
  } catch (cause) {
    if (!(cause instanceof Unreachable)) throw cause;
    return placeIn("default", true);
  }
}
