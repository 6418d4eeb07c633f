import { FleetError } from "../../common/errors";
import { listOf, quote } from "../../common/text";
import { type Deadline, type NotYet, notYet, TimedOut, waitFor } from "../../common/wait";
import { findCondition } from "../../clients/kubernetes/conditions";
import type { Kube } from "../../clients/kubernetes/connect";
import { ignoring } from "../../clients/kubernetes/errors";
import { FIELD_MANAGER, MODE_ANNOTATION } from "../../clients/kubernetes/annotations";
import { CRD, crdName, type LiveObject } from "../../clients/kubernetes/objects";
import type { Mode } from "../schema/arguments";
import { generateCrd, isOurCrd, type LiveCrd } from "../schema/crd";
import type { Resource, Saved } from "../resource";
import type { Run } from "../operations/run";

/** How long a CRD that something else installs is waited for. */
const CRD_TIMEOUT_MS = 20_000;

export function missingCrd({ definition }: Resource): string {
  return (
    `The cluster has no CRD ${crdName(definition.crd.kind)}. Set cluster.installCrds to true, install the operator's, ` +
    "or, if this program installs it, name that resource in dependsOn."
  );
}

/** In controller mode a CRD other than the object's own is the operator's business. */
export function needsCrd({ definition, args }: Resource, saved?: Saved): boolean {
  return definition.crd.kind.kind === definition.kind.kind || (args.mode ?? saved?.mode) !== "controller";
}

async function crdKey(kube: Kube, { definition }: Resource): Promise<string> {
  return `crd ${await kube.clusterId()} ${crdName(definition.crd.kind)}`;
}

export async function readCrd(run: Run, kube: Kube, resource: Resource): Promise<LiveCrd | undefined> {
  const name = crdName(resource.definition.crd.kind);
  return run.once(await crdKey(kube, resource), () => kube.get<LiveCrd>(CRD, { name }));
}

const isEstablished = (crd?: LiveCrd): crd is LiveCrd =>
  findCondition(crd?.status?.conditions ?? undefined, "Established")?.status === "True";

/** Returns the CRD once it is served, creating ours if there is none and `install` allows it. */
export async function ensureCrd(
  run: Run,
  kube: Kube,
  resource: Resource,
  install: boolean,
  deadline: Deadline,
): Promise<LiveCrd> {
  const seen = await readCrd(run, kube, resource);
  if (isEstablished(seen)) return seen;

  const key = await crdKey(kube, resource);
  const name = crdName(resource.definition.crd.kind);
  return run.once(`${key} ${install ? "installed" : "awaited"}`, async () => {
    if (install) await kube.create(CRD, generateCrd(resource.definition.crd)).catch(ignoring(409));
    const appears = deadline.within(CRD_TIMEOUT_MS);
    const probe = async (): Promise<LiveCrd | NotYet> => {
      const crd = await kube.get<LiveCrd>(CRD, { name });
      if (!crd && appears.remainingMs === 0) throw new TimedOut(missingCrd(resource));
      return isEstablished(crd) ? crd : notYet(crd ? "it is not established" : "it does not exist");
    };
    const crd = await waitFor(`the CRD ${name}`, probe, { deadline });
    run.forget(key);
    return crd;
  });
}

/** The mode as given, else as recorded in the state or on the object, else by whose CRD it is. */
export function decideMode({ args, definition }: Resource, ownCrd: boolean, saved?: Saved, object?: LiveObject): Mode {
  const marked = object?.metadata.annotations?.[MODE_ANNOTATION];
  const recorded = saved?.mode ?? (marked === "direct" || marked === "controller" ? marked : undefined);
  return args.mode ?? recorded ?? definition.defaultMode ?? (ownCrd ? "direct" : "controller");
}

/** Naming a mode that was not named before is a decision, which accepts the cluster as it now is. */
export function isNewDecision(run: Run, { args, owner }: Resource, saved?: Saved): boolean {
  return saved === undefined || run.namingMode.has(owner) || (args.mode ?? saved.mode) !== saved.mode;
}

export function foreignStatusWrites({ definition }: Resource, object?: LiveObject): string[] {
  if (definition.hasOwnSpec) return [];
  return (object?.metadata.managedFields ?? [])
    .filter(({ manager, subresource }) => subresource === "status" && !manager.startsWith(FIELD_MANAGER))
    .map(({ manager, time }) => `${manager}@${time}`);
}

/** Two drivers would fight, so direct mode stops as soon as an operator shows itself. */
export function assertSoleDriver(saved: Saved, crd: LiveCrd | undefined, object: LiveObject | undefined): void {
  const { definition, args } = saved;
  if (saved.mode !== "direct" || (args.mode && definition.toleratesOperator)) return;

  const writes = foreignStatusWrites(saved, object).filter((write) => !saved.statusWriters?.includes(write));
  const writers = listOf(writes.map((write) => quote(write.slice(0, write.lastIndexOf("@")))));
  const takenOver = saved.ownCrd && crd && !isOurCrd(crd);
  if (!takenOver && !writers) return;

  const sign = takenOver
    ? `someone has replaced the CRD ${crdName(definition.crd.kind)}`
    : `${writers} has written its status`;
  throw new FleetError(
    `mode is "direct", but ${sign}, so an operator may be at work too. Set mode: "controller" to hand over to it. ` +
      'If there is no operator, set mode: "direct"; where that is set already, remove it for one `up` first.',
  );
}
