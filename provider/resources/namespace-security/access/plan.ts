// What a deployment, a delete and a release do to a namespace's bindings and to its NetworkPolicy.
import { qualifiedName } from "../../../clients/kubernetes/objects";
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error, runChecks, warning } from "../../../framework/diagnostics";
import type { Effect, Target } from "../../../framework/effects";
import type { DeleteRequest, Plan, Stage } from "../../../framework/hooks";
import { ifKnown } from "../../../framework/unknown";
import type { TenantRequest } from "../desired";
import type { NamespaceSecurityTypes } from "../schema";
import { type AccessBody, type AccessObject, isSameAccess, listAccessObjects, listNamed, titleOf } from "./objects";
import { mayHaveAccessObjects, type ObservedAccess } from "./observe";

/** With no `body` the object is deleted. */
export type AccessWrite = Pick<AccessObject, "kind" | "ref"> & { body?: AccessBody; exists?: boolean };

export interface AccessStep {
  action: "writeAccess";
  writes: AccessWrite[];
  /** The folder that holds them as files. */
  directory?: string;
  /** Whether the namespace has any such object afterwards. */
  leavesAny: boolean;
  effects?: Effect[];
}

interface Observed {
  stage: Stage;
  access?: ObservedAccess;
}

interface AccessChange {
  object: AccessObject;
  before?: AccessBody;
  after?: AccessBody;
}

const targetOf = ({ kind, ref }: AccessObject, detail?: string): Target => ({
  kind: kind.kind,
  name: qualifiedName(ref),
  ...(detail && { detail }),
});

function listAdded(before: AccessBody | undefined, after: AccessBody | undefined): string[] {
  const earlier = new Set(listNamed(before));
  return listNamed(after).filter((named) => !earlier.has(named));
}

function describeChange({ object, before, after }: AccessChange): Effect {
  const verb = !before ? "create" : after ? "update" : "delete";
  if (!object.field && !(before ?? after)?.rules) return { verb, target: targetOf(object) };
  const [added, removed] = [listOf(listAdded(before, after)), listOf(listAdded(after, before))];
  if (before && after) {
    const detail = [added && `adds ${added}`, removed && `removes ${removed}`].filter(Boolean).join("; ");
    return { verb, target: targetOf(object, detail) };
  }
  if (object.field !== "isolateNetwork") return { verb, target: targetOf(object, added || removed) };
  if (!after) return { verb, target: targetOf(object, "other tenants can connect again") };
  return { verb, target: targetOf(object, `keeps out other tenants${added && `, but lets in ${added}`}`) };
}

/** Where the cluster could not be asked, the objects are taken to be as the state left them. Unknown ones are left out. */
function listChanges({ args, prior }: TenantRequest, observed: Observed | undefined): AccessChange[] {
  return (ifKnown(() => listAccessObjects(args.metadata.name)) ?? []).flatMap((object) => {
    const before = observed?.access ? observed.access.stored[titleOf(object)] : prior && object.build(prior.args.spec);
    return ifKnown(() => ({ object, before, after: object.build(args.spec) })) ?? [];
  });
}

/** The steps follow the namespace's own write. */
export function planAccess(
  request: TenantRequest,
  observed: Observed | undefined,
): Required<Pick<Plan<AccessStep>, "steps" | "diagnostics">> {
  if (!mayHaveAccessObjects(request)) return { steps: [], diagnostics: [] };
  const all = listChanges(request, observed);
  const leavesAny = all.some(({ after }) => after);
  const directory = ifKnown(() => request.args.cluster?.renderYamlToDirectory);
  if (directory) return { steps: planFiles(request, all, { directory, leavesAny }), diagnostics: [] };

  const changes = all.filter(({ before, after }) => !isSameAccess(before, after));
  const writes = changes.map(({ object: { kind, ref }, before, after }) => ({
    kind,
    ref,
    body: after,
    exists: before !== undefined,
  }));
  return {
    steps: [{ action: "writeAccess", writes, leavesAny, effects: changes.map(describeChange) }],
    diagnostics: [
      ...checkNothingDropped(request, changes),
      ...(observed ? runChecks([checkRoleExists, checkNoOtherPolicies], request, observed) : []),
    ],
  };
}

/** The files move with the namespace's own. */
function planFiles(
  { prior }: TenantRequest,
  changes: AccessChange[],
  place: Pick<AccessStep, "directory" | "leavesAny">,
): AccessStep[] {
  const writes = changes.map(({ object: { kind, ref }, after }) => ({ kind, ref, body: after }));
  const former = prior?.args.cluster?.renderYamlToDirectory;
  const removals = writes.map(({ kind, ref }) => ({ kind, ref }));
  const write: AccessStep = { action: "writeAccess", writes, ...place };
  return former && former !== place.directory ? [{ ...write, writes: removals, directory: former }, write] : [write];
}

function* checkNothingDropped({ adopting }: TenantRequest, changes: AccessChange[]): Iterable<Diagnostic> {
  if (!adopting) return;
  for (const { object, before, after } of changes) {
    const dropped = listAdded(after, before);
    if (!object.field || !before || (after && dropped.length === 0)) continue;
    const what = titleOf(object);
    const loss = after
      ? `drop ${listOf(dropped, "and", 30)} from its ${what}`
      : `delete its ${what}${dropped.length > 0 ? `, which names ${listOf(dropped, "and", 30)}` : ""}`;
    yield error(
      ["spec", object.field],
      `Adopting the namespace would ${loss}. Declare that in spec.${object.field}, adopt it as it is, and edit it afterwards.`,
    );
  }
}

function* checkRoleExists({ args, dependent }: TenantRequest, { stage, access }: Observed): Iterable<Diagnostic> {
  if (!access?.lacksRole) return;
  yield (stage === "preview" && dependent ? warning : error)(
    ["spec", "members", "role"],
    `spec.members.role is ${quote(args.spec.members?.role)}, but there is no such ClusterRole, so the members could do nothing. Use "view", "edit" or "admin". If this program makes the role, name it in dependsOn.`,
  );
}

function* checkNoOtherPolicies(_: TenantRequest, { access }: Observed): Iterable<Diagnostic> {
  if (!access?.otherPolicies?.length) return;
  yield error(
    ["spec", "isolateNetwork"],
    `spec.isolateNetwork is set, but the namespace has NetworkPolicies of its own: ${listOf(access.otherPolicies.map(quote))}. Policies add up, so ours would let in what they keep out, and keep out nothing that they let in. Set spec.isolateNetwork to false to leave the network to them, or remove them.`,
  );
}

type Request = DeleteRequest<NamespaceSecurityTypes>;

/** What is in a namespace goes with it, unless that is borrowed or a file. */
export function planAccessRemoval(request: Request): AccessStep[] {
  if (!mayHaveAccessObjects(request)) return [];
  const { metadata, spec, cluster } = request.args;
  const directory = cluster?.renderYamlToDirectory;
  const objects = listAccessObjects(metadata.name).filter(
    ({ kind }) => directory || !spec.createNamespace || !kind.namespaced,
  );
  const writes = objects.map(({ kind, ref }) => ({ kind, ref }));
  const effects = objects
    .map((object) => ({ object, before: object.build(spec) }))
    .filter(({ before }) => before && !directory)
    .map(describeChange);
  return [{ action: "writeAccess", writes, directory, leavesAny: false, effects }];
}

/** A namespace that is left working keeps its members, and stays closed. */
export function listReleasedAccess({ args: { metadata, spec }, store }: Request): Effect[] {
  const objects = store === "cluster" ? listAccessObjects(metadata.name) : [];
  return objects
    .filter((one) => one.field && one.build(spec))
    .map((one) => ({ verb: "release", target: targetOf(one) }));
}
