import { formatPath, isPlainObject, type JsonObject, type Path, withValueAt } from "../../common/json";
import { quote } from "../../common/text";
import { Unreachable } from "../../clients/kubernetes/errors";
import { type AnyDefinition, type Finding, note, refusal } from "../definition";
import { memberOf } from "../schema/fields";
import { checkSecretsInObject } from "../object/placeholders";
import { type Args, refOf, type Resource } from "../resource";
import { review } from "./review";
import { collect, conclude } from "../rules";
import type { Run } from "./run";
import { throwOnUnknown, ifKnown, UNKNOWN } from "../unknown";
import { parseUrn, titleOf } from "../urn";
import { validate } from "../validate";

/** What the constructor knows and the provider could not. */
export interface Hints {
  /** What tells the stack from others with the same URNs. */
  stackId?: string;
  /** It waits for something else, which may bring what the cluster lacks. */
  dependent?: boolean;
  /** The program gave no `metadata.name`. */
  namedByDefault?: boolean;
  secretPaths?: Path[];
  /** Where the program passed a function, which reaches the provider as an empty object. */
  functionPaths?: Path[];
  /** A resource option that makes the engine replace without a diff. */
  replaceOption?: string;
  /** Why the ambient cluster may not be used, if the program names no other. A clause that follows "but". */
  ambientRuledOut?: string;
  /** Names that refer to each other in a ring, through this field. */
  cycle?: { field: string; names: string[] };
}

export interface Declaration {
  definition: AnyDefinition;
  owner: string;
  input: JsonObject;
  hints: Hints;
}

/** Validates what the program declares and fills in the defaults. `before` is its last accepted declaration. */
export async function check(run: Run, declaration: Declaration, before?: Resource): Promise<Resource> {
  const { definition, owner, hints } = declaration;
  const earlier = before ?? run.replaced.get(owner);
  const keptName = hints.namedByDefault ? nameBeforeAlias(owner, earlier) : undefined;
  const input = keptName ? withValueAt(declaration.input, ["metadata", "name"], keptName) : declaration.input;
  const raw = {
    definition,
    owner,
    args: input as Args,
    nameFromAlias: keptName ? true : undefined,
    secretPaths: hints.secretPaths,
    given: input,
  };
  run.stackId ??= hints.stackId;
  run.concealSecretsOf(raw);
  if (before && before.owner !== owner) run.formerOwners.set(owner, before.owner);
  run.verified.delete(owner);

  const { args, findings } = validate(definition, input, parseUrn(owner).name, run.programOf(raw));
  const resource = await withNamespace(run, { ...raw, args }, earlier);
  if (before && args.mode && args.mode !== before.args.mode) run.namingMode.add(owner);
  if (keptName && !earlier?.nameFromAlias) {
    findings.push(
      note(`Its object keeps the name ${quote(keptName)}. To replace it under another, set metadata.name.`),
    );
  }

  const rival = run.declare(
    resource,
    ifKnown(() => refOf({ ...resource, args: throwOnUnknown(resource.args) })) !== undefined,
  );
  if (rival) {
    findings.push(
      refusal(
        `metadata.name is ${quote(args.metadata.name)}, which ${titleOf(rival.owner)} of this program has too. Choose another name.`,
      ),
    );
  }
  if (hints.cycle) {
    const { field, names } = hints.cycle;
    findings.push(
      refusal(
        `${field} is ${quote(names[1])}, which closes a cycle: ${names.join(" → ")}. Remove or change the reference in one of them.`,
      ),
    );
  }
  findings.push(...(hints.functionPaths ?? []).map(refuseFunction));
  const rendered = ifKnown(() => throwOnUnknown(resource.args).cluster?.renderYamlToDirectory);
  findings.push(...checkSecretsInObject(resource, rendered ? "controller" : "direct"));
  collect(() => checkReplaceOption(resource, hints), findings);
  if (!earlier && !rendered) collect(() => checkAmbientCluster(resource, hints), findings);
  // A resource that exists is reviewed by the diff, which knows its state and whether anything changed.
  if (!before && !hints.cycle && !rival)
    findings.push(...(await review(run, resource, { dependent: hints.dependent, replaces: run.replaced.get(owner) })));

  conclude(findings, run.logFor(owner));
  return resource;
}

/** The default name that a resource had, if its logical name is now another. */
function nameBeforeAlias(owner: string, earlier: Resource | undefined): string | undefined {
  if (!earlier) return undefined;
  const { name } = earlier.args.metadata;
  const wasDefault = earlier.nameFromAlias ?? name === parseUrn(earlier.owner).name;
  return wasDefault && name !== parseUrn(owner).name ? name : undefined;
}

function refuseFunction(path: Path): Finding {
  return refusal(
    `${formatPath(path)} is a function. If it was read from an Output, it is that Output's own method. Read the ` +
      "value with apply, or from the resource's output of that name.",
  );
}

/** A delete cannot tell these options from `up --replace`, which stands for `allowWipe`. */
function* checkReplaceOption({ definition, args }: Resource, { replaceOption }: Hints): Iterable<Finding> {
  if (replaceOption && memberOf(definition.schema, "allowWipe") && !throwOnUnknown(args).allowWipe) {
    yield refusal(
      `The option ${replaceOption} replaces it without asking, which loses what is on its disks. Set allowWipe to ` +
        "true, or remove the option.",
    );
  }
}

function* checkAmbientCluster({ definition, args }: Resource, { ambientRuledOut }: Hints): Iterable<Finding> {
  if (ambientRuledOut && !definition.bringsCluster?.(throwOnUnknown(args))) {
    yield refusal(
      `It names no cluster and would use the ambient one, but ${ambientRuledOut}. Pass cluster: { kubeconfig, context }.`,
    );
  }
}

async function withNamespace(run: Run, resource: Resource, before?: Resource): Promise<Resource> {
  const { definition, args } = resource;
  if (!definition.kind.namespaced || !isPlainObject(args.metadata) || args.metadata.namespace) return resource;
  const placed = (namespace: string | undefined, namespaceFromContext?: boolean): Resource => ({
    ...resource,
    args: withValueAt(args, ["metadata", "namespace"], namespace),
    namespaceFromContext,
  });

  const readable = throwOnUnknown(args);
  const cluster = ifKnown(() => ({ namespace: readable.cluster?.namespace }));
  if (cluster?.namespace) return placed(cluster.namespace);
  if (cluster && before?.namespaceFromContext) return placed(before.args.metadata.namespace, true);
  if (ifKnown(() => readable.cluster?.renderYamlToDirectory || definition.bringsCluster?.(readable)))
    return placed("default", true);

  // An unknown cluster never plans a replacement, so an object that exists is taken to stay where it is.
  const connection = ifKnown(() => ({ kubeconfig: readable.cluster?.kubeconfig, context: readable.cluster?.context }));
  if (!cluster || !connection) return placed(before?.args.metadata.namespace ?? UNKNOWN, before?.namespaceFromContext);
  try {
    return placed((await run.connect(connection)).target.namespace, true);
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    return placed("default", true);
  }
}
