import { FleetError } from "../common/errors";
import { quote } from "../common/text";
import type { Kube } from "../kubernetes/connect";
import { type LiveObject, NAMESPACE, type ObjectRef } from "../kubernetes/objects";
import { cannotAsk, namedCluster, WrongCluster } from "./cluster";
import { isOurs } from "./crd";
import { type AnyShape, type Finding, type Live, type Plan, refusal, warning } from "./definition";
import { assertSoleDriver, decideMode, isNewDecision, missingCrd, needsCrd, readCrd } from "./mode";
import { missingBorrowed } from "./operation";
import { assertAdoptable, assertSameImmutables, isOwnedBy } from "./ownership";
import { refOf, type Resource, type Saved } from "./resource";
import { collect, collectLive } from "./rules";
import type { Run } from "./run";
import { containsUnknown, guarded, known } from "./unknown";

const LOOKUPS_BEFORE_LISTING = 20;

export interface Circumstances {
  previous?: Saved;
  /** The resource has a `dependsOn`, so what the cluster lacks may be on its way. */
  dependent?: boolean;
  /** In the deployment itself a check that cannot be made is a failure. */
  deploying?: boolean;
}

/** Everything that can be said of new or changed inputs beyond their own validity. It only reads. */
export async function review(run: Run, resource: Resource, circumstances: Circumstances): Promise<Finding[]> {
  const { definition, owner } = resource;
  const { previous, deploying } = circumstances;
  const args = guarded(resource.args);
  const plan = { owner, previous, program: run.programOf(resource) };
  const findings: Finding[] = [];
  for (const rule of definition.planRules ?? []) collect(() => rule(args, plan), findings);

  const notFounded = previous
    ? previous.ownCluster && !previous.secrets.kubeconfig
    : known(() => definition.bringsCluster?.(args));
  if (notFounded) return findings;
  const directory = known(() => args.cluster?.renderYamlToDirectory);
  if (directory) return [...findings, ...(await askDirectory({ run, resource, previous }, directory))];

  const skip = (cause: string): void => {
    findings.push(warning(`Not checked against the cluster. ${cause} The checks run again in the deployment.`));
  };
  if (
    known(() => [args.cluster?.kubeconfig, args.cluster?.context, args.cluster?.renderYamlToDirectory]) === undefined
  ) {
    skip("Its connection is not known yet.");
    return findings;
  }
  try {
    const kube = await namedCluster(run, resource, previous ?? run.predecessorOf(owner));
    await askCluster({ run, kube, resource, plan, findings, ...circumstances });
  } catch (error) {
    if (error instanceof WrongCluster) findings.push(wrongCluster(error));
    else if (cannotAsk(error) && !deploying) skip(error.message);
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
  inquiry: Pick<Inquiry, "run" | "resource" | "previous">,
  directory: string,
): Promise<Finding[]> {
  const { resource } = inquiry;
  const { DirectoryStore } = await import("./directory-store");
  const ref = known(() => refOf({ ...resource, args: guarded(resource.args) }));
  const object = ref && (await new DirectoryStore(directory, resource.definition.kind).get(ref));
  return object
    ? refusalsOf(() => isOwn(inquiry, object) || assertAdoptable({ ...resource, args: guarded(resource.args) }, object))
    : [];
}

/** What an assertion throws, as a finding. */
function refusalsOf(assertion: () => unknown): Finding[] {
  try {
    known(assertion);
    return [];
  } catch (error) {
    if (!(error instanceof FleetError)) throw error;
    return [refusal(error.message)];
  }
}

async function askCluster(inquiry: Inquiry): Promise<void> {
  const { run, kube, resource, plan, findings, previous } = inquiry;
  const { definition, owner } = resource;
  const args = guarded(resource.args);

  const earlier = previous ?? run.predecessorOf(owner);
  const crd = needsCrd(resource, earlier) ? await readCrd(run, kube, resource) : null;
  if (crd === undefined && !willInstallCrd(inquiry)) {
    findings.push(
      inquiry.dependent ? warning(`Not checked yet. ${missingCrd(resource)}`) : refusal(missingCrd(resource)),
    );
    return;
  }

  const named = known(() => refOf({ ...resource, args }));
  const found = named && (await lookUp(inquiry, named));
  const object = found?.metadata.deletionTimestamp ? undefined : found;
  const unclaimable = object && !isOwn(inquiry, object) ? refusalsOf(() => assertClaimable(resource, object)) : [];
  findings.push(...unclaimable);
  if (unclaimable.length > 0) return;
  // A replacement deletes in the old mode, whatever the new one is.
  if (earlier && !(previous && isNewDecision(run, resource, previous))) {
    findings.push(...refusalsOf(() => assertSoleDriver(earlier, crd ?? undefined, object)));
  }
  if (named && !object) await checkPrerequisites(inquiry);
  if (containsUnknown(resource.args.mode)) return;

  const mode = decideMode(resource, crd === undefined || (crd !== null && isOurs(crd)), earlier, object);
  const clusterId = await kube.clusterId();
  const once = <T>(key: string, read: () => Promise<T>): Promise<T> => run.once(`live ${clusterId} ${key}`, read);
  for (const rule of definition.liveRules ?? []) {
    await collectLive(
      () => rule(args, { ...plan, kube, mode, object, replaces: run.replaced.get(owner), once }),
      findings,
    );
  }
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
  const installs = (other: typeof args): boolean => known(() => other.cluster?.installCrds === true) !== false;
  return (
    Boolean(previous?.ownCluster) ||
    installs(guarded(args)) ||
    plan.program.all<typeof args>(definition.className).some(installs)
  );
}

function isOwn(
  { run, resource: { owner }, previous }: Pick<Inquiry, "run" | "resource" | "previous">,
  object: LiveObject,
): boolean {
  return isOwnedBy(object, { owner, formerOwner: previous?.owner ?? run.formerOwners.get(owner), uid: previous?.uid });
}

function assertClaimable(resource: Resource, object: LiveObject): void {
  assertAdoptable({ ...resource, args: guarded(resource.args) }, object);
  assertSameImmutables(resource, resource.args.spec, object);
}

/** Another resource of the program may yet create what is missing, so these are warnings. */
async function checkPrerequisites({ run, kube, resource, findings, dependent, deploying }: Inquiry): Promise<void> {
  const { definition, args } = resource;
  const { namespace } = args.metadata;
  if (dependent || deploying) return;
  if (known(() => definition.borrowsObject?.(guarded(args)))) findings.push(warning(missingBorrowed(resource)));
  if (namespace === undefined || run.emits(resource, NAMESPACE.kind, namespace)) return;
  const key = `namespace ${await kube.clusterId()} ${namespace}`;
  if (!(await run.once(key, () => kube.get(NAMESPACE, { name: namespace })))) {
    findings.push(
      warning(
        `metadata.namespace is ${quote(namespace)}, which does not exist yet. Create it, unless this program does.`,
      ),
    );
  }
}
