// A delete gives the machine's host back to its pool. In controller mode the operator does that.
import type { Kube } from "../../../clients/kubernetes/connect";
import { hasStatus, Unreachable } from "../../../clients/kubernetes/errors";
import type { Node } from "../../../clients/kubernetes/nodes/node";
import { revokeTokens } from "../../../clients/kubernetes/nodes/tokens";
import {
  listEvictions,
  listLostVolumes,
  observeWorkloads,
  type Workloads,
} from "../../../clients/kubernetes/nodes/workloads";
import { NODE } from "../../../clients/kubernetes/objects";
import { formatPath, type Path, valueAt } from "../../../common/json";
import { quote } from "../../../common/text";
import type { Effect } from "../../../framework/effects";
import type { ApplyContext, DeleteRequest, Plan, ReadContext } from "../../../framework/hooks";
import { ifKnown } from "../../../framework/unknown";
import { connectToNamedCluster } from "../cluster-name";
import { updateCounts } from "../pool/counts";
import { type LivePool, POOL } from "../pool/schema";
import { causeOf, hostEffect } from "./effects";
import { type Host, needsCleaning, readHosts, readHostsWithoutSecrets } from "./host";
import { MachineOperation } from "./operation";
import { type HeldSlot, readHeldSlots } from "./rollout";
import { type MachineTypes, POOL_NAME_PATH, poolRefOf } from "./schema";
import { isServing } from "./status";
import { giveBackHost } from "./steps/give-back";
import { releaseHostname } from "./steps/hostname";
import { releaseSlots, resumeSlots, runSteps, takeSlot } from "./steps/slots";

type Request = DeleteRequest<MachineTypes>;
type Context = ReadContext<Request>;

interface ObservedWorkloads {
  workloads?: Workloads;
  /** Why `workloads` could not be read. */
  notChecked?: string;
}

export interface ObservedDelete extends ObservedWorkloads {
  /** Empty in controller mode. */
  hosts: Host[];
  slots: HeldSlot[];
}

export interface DeleteStep {
  action: "resumeSlots" | "takeSlot" | "giveBackHosts" | "releaseSlots" | "deleteObject";
  effects?: Effect[];
}

const REPLACING_PATHS: Path[] = [
  POOL_NAME_PATH,
  ["metadata", "name"],
  ["metadata", "namespace"],
  ["cluster", "renderYamlToDirectory"],
];

export async function observeDelete(context: Context): Promise<ObservedDelete> {
  const { request, stage } = context;
  if (request.store !== "cluster") return { hosts: [], slots: [] };
  if (request.mode === "controller") {
    return { hosts: [], slots: [], ...(await observeOperatorsNode(context).catch(noteForbidden)) };
  }
  const hosts = await (stage === "preview" ? readHostsWithoutSecrets : readHosts)(context.kube, request.args.metadata);
  const slots = stage === "preview" ? [] : await readHeldSlots(context);
  return { hosts, slots, ...(await observeHostWorkloads(context.kube, hosts)) };
}

function noteForbidden(error: unknown): ObservedWorkloads {
  if (!hasStatus(error, 403)) throw error;
  return { notChecked: error.message };
}

/** A volume stays tied to a host whose Node is missing. A host that is being cleaned has passed the guards already. */
function observeHostWorkloads(kube: Kube, hosts: Host[]): Promise<ObservedWorkloads> {
  const nodeNames = hosts
    .filter(({ claim, node }) => (claim.plan ? claim.plan.type === "reprovision" : node))
    .map(({ claim }) => claim.hostname);
  return observeWorkloads(kube, nodeNames).then((workloads) => ({ workloads }), noteForbidden);
}

/** An operator's Node is in this cluster, or in the one that the pool names. */
async function observeOperatorsNode(context: Context): Promise<ObservedWorkloads> {
  const { kube, request, stage } = context;
  const providerID = request.object?.spec?.providerID;
  if (!providerID) return {};
  const observeIn = async (cluster: Kube): Promise<Workloads | undefined> => {
    const node = (await cluster.list<Node>(NODE)).find(({ spec }) => spec?.providerID === providerID);
    return node && observeWorkloads(cluster, [node.metadata.name]);
  };
  const workloads = await observeIn(kube);
  if (workloads) return { workloads };
  if (stage === "preview")
    return { notChecked: "Its Node is not in this cluster, and a preview reads no kubeconfig Secret." };

  const pool = await kube.get<LivePool>(POOL, poolRefOf(request.args));
  try {
    const named = pool && (await connectToNamedCluster(context, pool));
    return { workloads: named && (await observeIn(named)) };
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    const hint = 'If that cluster is gone, run `pulumi up` with onDelete: "delete", and delete it then.';
    return { notChecked: `${error.message} ${hint}` };
  }
}

export function planDelete(request: Request, observed: ObservedDelete | undefined): Plan<DeleteStep> {
  const { mode, store, status } = request;
  const notChecked = observed?.notChecked && !forgetsHost(request) ? [observed.notChecked] : [];
  const workloadEffects = listWorkloadEffects(request, observed?.workloads);
  if (observed && store !== "cluster") return { steps: [{ action: "deleteObject" }] };
  if (!observed || mode === "controller") {
    const host = status?.machineInventoryRef?.name;
    const effects = host
      ? [hostEffect("drain", host), ...workloadEffects, giveUpEffect(request, host, true)]
      : workloadEffects;
    return { steps: [{ action: "deleteObject", effects }], notChecked };
  }

  const { hosts, slots } = observed;
  const isInService = ({ claim }: Host): boolean => claim.plan?.type !== "clean";
  const effects = [
    ...hosts.filter((host) => host.node && isInService(host)).map(({ name }) => hostEffect("drain", name)),
    ...workloadEffects,
    ...hosts.filter(needsCleaning).map((host) => giveUpEffect(request, host.name, isInService(host))),
  ];
  const keepsSlot = replacementKeepsSlot(request);
  const steps: DeleteStep[] = [];
  if (slots.length > 0) steps.push({ action: "resumeSlots" });
  if (keepsSlot && hosts.some(isServing)) steps.push({ action: "takeSlot" });
  steps.push({ action: "giveBackHosts", effects });
  if (!keepsSlot && slots.length > 0) steps.push({ action: "releaseSlots" });
  return { steps: [...steps, { action: "deleteObject" }], notChecked };
}

function forgetsHost({ args, successor }: Request): boolean {
  return ifKnown(() => (successor ?? args).forgetHost) === true;
}

/** `forgetHost` says that the host may be dead, so what ran on it is lost already and holds nothing up. */
function listWorkloadEffects(request: Request, workloads: Workloads | undefined): Effect[] {
  const effects = workloads ? [...listEvictions(workloads), ...listLostVolumes(workloads)] : [];
  return forgetsHost(request) ? effects.map((effect) => ({ ...effect, loss: false })) : effects;
}

function giveUpEffect({ args, successor }: Request, host: string, loss: boolean): Effect {
  const changes = REPLACING_PATHS.flatMap((path) => {
    const [before, after] = ifKnown(() => [valueAt(args, path), valueAt(successor ?? args, path)]) ?? [];
    return before === after
      ? []
      : { path, message: `${formatPath(path)} changes from ${quote(before)} to ${quote(after)}` };
  });
  const target = { kind: "host", name: host, detail: "given up, for the next machine to install" };
  return { verb: "wipe", target, loss, cause: causeOf(changes) };
}

/** A direct-mode replacement in the same cluster keeps the rollout slot, so no other machine goes down until it is Ready. */
function replacementKeepsSlot({ args, successor }: Request): boolean {
  const isDirect = ifKnown(() => successor?.version ?? successor?.image) !== undefined;
  const isSame = (key: "kubeconfig" | "context"): boolean => successor?.cluster?.[key] === args.cluster?.[key];
  return isDirect && ifKnown(() => isSame("kubeconfig") && isSame("context")) === true;
}

export function applyDelete(
  steps: DeleteStep[],
  context: ApplyContext<MachineTypes, Request>,
  { hosts, slots }: ObservedDelete,
): Promise<void> {
  const operation = new MachineOperation(context);
  const assertStillIdle = async (): Promise<void> => {
    const { workloads } = await observeHostWorkloads(context.kube, hosts);
    context.assertPlanned(listWorkloadEffects(context.request, workloads).filter(({ loss }) => loss));
  };
  const giveBackHosts = async (): Promise<void> => {
    for (const host of hosts) await giveBackHost(operation, host, forgetsHost(context.request));
    await revokeTokens(context.kube, operation.tokenHolder);
    await releaseHostname(operation);
    await updateCounts(context, operation.pool);
  };
  return runSteps(operation, steps, ({ action }) => {
    switch (action) {
      case "resumeSlots":
        return resumeSlots(operation, slots);
      case "takeSlot":
        return takeSlot(operation, assertStillIdle);
      case "giveBackHosts":
        return giveBackHosts();
      case "releaseSlots":
        return releaseSlots(operation);
      case "deleteObject":
        return context.object.delete();
    }
  });
}
