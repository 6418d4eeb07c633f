import { FleetError } from "../../common/errors";
import { quote } from "../../common/text";
import type { Kube } from "../../clients/kubernetes/connect";
import { ownerOf, stackIdOf } from "../../clients/kubernetes/annotations";
import { type LiveObject, NAMESPACE, type ObjectRef } from "../../clients/kubernetes/objects";
import { assertAdoptable, assertClaimable } from "../object/adoption";
import { isUnreachableOrForbidden, namedCluster, WrongCluster } from "../stores/clusters";
import { isOurCrd } from "../schema/crd";
import { type AnyShape, type Finding, type Live, type Plan, refusal, warning } from "../definition";
import { assertSoleDriver, decideMode, isNewDecision, missingCrd, needsCrd, readCrd } from "../object/operator";
import { missingBorrowed } from "./operation";
import { describeObject, isOwnedBy } from "../object/ownership";
import { checkSecretsInObject } from "../object/placeholders";
import { refOf, type Resource, type Saved } from "../resource";
import { collect, collectLive } from "../rules";
import type { Run } from "./run";
import { containsUnknown, throwOnUnknown, ifKnown } from "../unknown";

const LOOKUPS_BEFORE_LISTING = 20;

export interface Circumstances {
  previous?: Saved;
  /** The resource that is deleted first, if this one replaces it. */
  replaces?: Saved;
  /** The resource has a `dependsOn`, so what the cluster lacks may be on its way. */
  dependent?: boolean;
  /** In the deployment itself a check that cannot be made is a failure. */
  deploying?: boolean;
}

/** Everything that can be said of new or changed inputs beyond their own validity. It only reads. */
export async function review(run: Run, resource: Resource, circumstances: Circumstances): Promise<Finding[]> {
  const { definition, owner } = resource;
  const { previous, deploying } = circumstances;
  const args = throwOnUnknown(resource.args);
  const plan = {
    owner,
    stackId: run.stackIdFor(resource, previous),
    previous,
    program: run.programOf(resource),
    namespaceFromContext: resource.namespaceFromContext,
  };
  const findings: Finding[] = [];
  for (const rule of definition.planRules ?? []) collect(() => rule(args, plan), findings);

  const notFounded = previous
    ? previous.ownCluster && !previous.secrets.kubeconfig
    : ifKnown(() => definition.bringsCluster?.(args));
  if (notFounded) return findings;
  const directory = ifKnown(() => args.cluster?.renderYamlToDirectory);
  if (directory) return [...findings, ...(await askDirectory({ run, resource, ...circumstances }, directory))];

  const skip = (cause: string): void => {
    findings.push(warning(`Not checked against the cluster. ${cause} The checks run again in the deployment.`));
  };
  if (
    ifKnown(() => [args.cluster?.kubeconfig, args.cluster?.context, args.cluster?.renderYamlToDirectory]) === undefined
  ) {
    skip("Its connection is not known yet.");
    return findings;
  }
  try {
    const kube = await namedCluster(run, resource, previous ?? run.predecessorOf(owner));
    await askCluster({ run, kube, resource, plan, findings, ...circumstances });
  } catch (error) {
    if (error instanceof WrongCluster) findings.push(wrongCluster(error));
    else if (isUnreachableOrForbidden(error) && !deploying) skip(error.message);
    else throw error;
  }
  return findings;
}

export function wrongCluster(error: WrongCluster): Finding {
  return refusal(
    `${error.message} Point cluster.kubeconfig and cluster.context at the right one. To move the resource, destroy ` +
      "it there first, or use `pulumi up --replace`.",
  );
}

interface Inquiry extends Circumstances {
  run: Run;
  kube: Kube;
  resource: Resource;
  plan: Plan<AnyShape>;
  findings: Finding[];
}

async function askDirectory(
  inquiry: Pick<Inquiry, "run" | "resource" | "previous" | "replaces">,
  directory: string,
): Promise<Finding[]> {
  const { resource } = inquiry;
  const { DirectoryStore } = await import("../stores/directory");
  const ref = ifKnown(() => refOf({ ...resource, args: throwOnUnknown(resource.args) }));
  const object = ref && (await new DirectoryStore(directory, resource.definition.kind).get(ref));
  return object ? refusalsOf(() => isOwn(inquiry, object) || assertAdoptable(resource, object)) : [];
}

/** What an assertion throws, as a finding. */
function refusalsOf(assertion: () => unknown): Finding[] {
  try {
    ifKnown(assertion);
    return [];
  } catch (error) {
    if (!(error instanceof FleetError)) throw error;
    return [refusal(error.message)];
  }
}

async function askCluster(inquiry: Inquiry): Promise<void> {
  const { run, kube, resource, plan, findings, previous } = inquiry;
  const { definition, owner } = resource;
  const args = throwOnUnknown(resource.args);

  const earlier = previous ?? run.predecessorOf(owner);
  const crd = needsCrd(resource, earlier) ? await readCrd(run, kube, resource) : null;
  if (crd === undefined && !willInstallCrd(inquiry)) {
    findings.push(
      inquiry.dependent ? warning(`Not checked yet. ${missingCrd(resource)}`) : refusal(missingCrd(resource)),
    );
    return;
  }

  const named = ifKnown(() => refOf({ ...resource, args }));
  const found = named && (await lookUp(inquiry, named));
  const object = found?.metadata.deletionTimestamp ? undefined : found;
  const adopting = object !== undefined && !isOwn(inquiry, object);
  const unclaimable = adopting ? refusalsOf(() => assertClaimable(resource, run.givenOf(resource), object)) : [];
  if (object && unclaimable.length > 0) {
    findings.push(...(mayBeForcedReplacement(inquiry, object) ? [warnOfUnknownStack(resource, object)] : unclaimable));
    return;
  }
  // A replacement deletes in the old mode, whatever the new one is.
  if (earlier && !(previous && isNewDecision(run, resource, previous))) {
    findings.push(...refusalsOf(() => assertSoleDriver(earlier, crd ?? undefined, object)));
  }
  if (named && !object) await checkPrerequisites(inquiry);
  if (containsUnknown(resource.args.mode)) return;

  const mode = decideMode(resource, crd === undefined || (crd !== null && isOurCrd(crd)), earlier, object);
  if (mode === "controller") findings.push(...checkSecretsInObject(resource, mode));
  const clusterId = await kube.clusterId();
  const once = <T>(key: string, read: () => Promise<T>): Promise<T> => run.once(`live ${clusterId} ${key}`, read);
  const livePlan = {
    ...plan,
    stackId: adopting ? run.stackId : plan.stackId,
    runningStackId: run.stackId,
    given: throwOnUnknown(run.givenOf(resource)),
    kube,
    mode,
    object,
    adopting,
    dependent: inquiry.dependent,
    isOwn: (other: LiveObject) => isOwn(inquiry, other),
    replaces: inquiry.replaces,
    once,
  };
  for (const rule of definition.liveRules ?? []) await collectLive(() => rule(args, livePlan), findings);
  if (!containsUnknown(resource.args)) run.verified.set(owner, { exists: found !== undefined });
}

/** The engine checks one resource at a time, so in a large program one list answers for the names that are free. */
async function lookUp({ run, kube, resource, previous }: Inquiry, ref: ObjectRef): Promise<Live<AnyShape> | undefined> {
  const { kind } = resource.definition;
  const key = `names ${await kube.clusterId()} ${kind.plural} ${ref.namespace}`;
  if (!previous && ++run.shared(`${key} asked`, () => ({ count: 0 })).count > LOOKUPS_BEFORE_LISTING) {
    const list = (): Promise<LiveObject[]> => kube.list(kind, { namespace: ref.namespace, metadataOnly: true });
    const taken = await run.once(key, async () => new Set((await list()).map(({ metadata }) => metadata.name)));
    if (!taken.has(ref.name)) return undefined;
  }
  return kube.get<Live<AnyShape>>(kind, ref);
}

function willInstallCrd({ resource: { args, definition }, plan, previous }: Inquiry): boolean {
  const installs = (other: typeof args): boolean => ifKnown(() => other.cluster?.installCrds === true) !== false;
  return (
    Boolean(previous?.ownCluster) ||
    installs(throwOnUnknown(args)) ||
    plan.program.all<typeof args>(definition.className).some(installs)
  );
}

function isOwn(
  { run, resource: { owner }, previous, replaces }: Pick<Inquiry, "run" | "resource" | "previous" | "replaces">,
  object: LiveObject,
): boolean {
  const formerOwner = run.formerOwners.get(owner);
  const recorded = previous ?? replaces ?? (formerOwner ? { owner: formerOwner, stackId: run.stackId } : undefined);
  return isOwnedBy(object, { owner, stackId: run.stackId, recorded });
}

/** `up --replace` checks a resource as if it were new, so an object with no stack id may well be this stack's. */
function mayBeForcedReplacement({ resource, previous, replaces, deploying }: Inquiry, object: LiveObject): boolean {
  return !previous && !replaces && !deploying && ownerOf(object) === resource.owner && !stackIdOf(object);
}

function warnOfUnknownStack(resource: Resource, object: LiveObject): Finding {
  return warning(
    `${describeObject(resource, object)} already exists, and belongs to a stack with this one's name. Unless this ` +
      "is a replacement, that is another stack, and the deployment is refused before it changes anything.",
  );
}

/** Another resource of the program may yet create what is missing, so only a replacement is refused for it. */
async function checkPrerequisites(inquiry: Inquiry): Promise<void> {
  const { run, kube, resource, findings, dependent, deploying, replaces } = inquiry;
  const { definition, args } = resource;
  const { namespace } = args.metadata;
  if (dependent || deploying) return;
  if (ifKnown(() => definition.borrowsObject?.(throwOnUnknown(args))))
    findings.push((replaces ? refusal : warning)(missingBorrowed(resource)));
  if (namespace === undefined || run.emits(resource, NAMESPACE.kind, namespace)) return;
  const key = `namespace ${await kube.clusterId()} ${namespace}`;
  if (!(await run.once(key, () => kube.get(NAMESPACE, { name: namespace })))) {
    const missing = `metadata.namespace is ${quote(namespace)}, which does not exist`;
    findings.push(
      replaces
        ? refusal(
            `${missing}, so what is replaced could not be made again. Correct it, or create the namespace first. If this program does, name that resource in dependsOn.`,
          )
        : warning(`${missing} yet. Create it, unless this program does.`),
    );
  }
}
