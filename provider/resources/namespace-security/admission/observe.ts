// What a create or an update needs to know of the cluster's admission.
import { ignoring } from "../../../clients/kubernetes/errors";
import { POD_GROUP, QUEUE } from "../../../clients/kubernetes/kai";
import { CRD, crdName, type LiveObject } from "../../../clients/kubernetes/objects";
import { cacheKey } from "../../../framework/cache";
import type { ReadContext } from "../../../framework/hooks";
import { ifKnown } from "../../../framework/unknown";
import { listKinds } from "../contents";
import { findAdmissionChange, type TenantRequest } from "../desired";
import { WORKLOADS } from "../kinds";
import { enforcementOf, policyLabels } from "../manifest";
import { nameOf } from "./catalog";
import type { Workload } from "./denials";
import { findStalePolicies, getPolicySupport, type PolicySupport, type StalePolicy } from "./install";

type ObservedQueue = LiveObject<unknown, { childQueues?: string[] }>;
type ObservedPodGroup = LiveObject<{ queue?: string }>;

export interface ObservedAdmission extends PolicySupport {
  /** Those that this resource is the first of the run to need, so that a preview names each once. */
  stalePolicies?: StalePolicy[];
  /** The queues of the arguments, by name. One that may not be read is left out. */
  queues?: Map<string, ObservedQueue | undefined>;
  /** These three are observed where the rules of a namespace that exists change. */
  workloads?: Workload[];
  hasKai?: boolean;
  podGroups?: ObservedPodGroup[];
}

type Context = ReadContext<TenantRequest>;

export async function observeAdmission(context: Context): Promise<ObservedAdmission> {
  const { mode, args } = context.request;
  const isEnforced = mode === "direct" && ifKnown(() => enforcementOf(args.spec) !== "off");
  const support = isEnforced ? await getPolicySupport(context) : undefined;
  const hasPolicies = support && support.versionWithoutPolicies === undefined;
  return {
    ...support,
    ...(hasPolicies && { stalePolicies: await observeStalePolicies(context), queues: await observeQueues(context) }),
    ...(await observeWorkloads(context)),
  };
}

async function observeStalePolicies(context: Context): Promise<StalePolicy[]> {
  const { request, cache } = context;
  const own: StalePolicy[] = [];
  const labels = ifKnown(() => policyLabels(request.args));
  for (const policy of await findStalePolicies(context, labels)) {
    const first = await cache.get(cacheKey<string>(`first to need ${nameOf(policy)}`), () => request.urn);
    if (first === request.urn) own.push(policy);
  }
  return own;
}

async function observeQueues({ request, kube, cache }: Context): Promise<ObservedAdmission["queues"]> {
  const names = ifKnown(() => {
    const { queues } = request.args.spec;
    return queues && [queues.default, ...(queues.allowed ?? [])];
  });
  const listQueues = async (): Promise<Map<string, ObservedQueue>> =>
    new Map((await kube.list<ObservedQueue>(QUEUE)).map((queue) => [queue.metadata.name, queue]));
  // A queue of the program is never reported as missing, so one list from the start of the run will do for all of those.
  const read = async (name: string): Promise<[string, ObservedQueue | undefined][]> => {
    if (!request.program.find(QUEUE.kind, { name })) return [[name, await kube.get<ObservedQueue>(QUEUE, { name })]];
    return [[name, (await cache.get(cacheKey<Map<string, ObservedQueue>>("queues by name"), listQueues)).get(name)]];
  };
  const found = await Promise.all((names ?? []).map((name) => read(name).catch(ignoring(403))));
  return new Map(found.flatMap((entries) => entries ?? []));
}

async function observeWorkloads(context: Context): Promise<ObservedAdmission> {
  const { request, kube, cache } = context;
  const change = ifKnown(() => findAdmissionChange(request));
  if (!change) return {};
  const { before, after } = change;
  const scope = { namespace: request.args.metadata.name };
  const observed = {
    workloads: await listKinds<Workload>(kube, WORKLOADS, scope),
    // Where enforcement is turned off, nothing else has asked whether pods were filled in.
    ...(before.injected && { mutatingVersion: (await getPolicySupport(context)).mutatingVersion }),
  };
  const queues = (after.policy ?? after.injected?.policy)?.queues;
  if (!queues && !before.injected?.policy.queues) return observed;
  const findKai = async (): Promise<boolean> => (await kube.get(CRD, { name: crdName(POD_GROUP) })) !== undefined;
  const hasKai = await cache.get(cacheKey<boolean>("has KAI"), findKai);
  return {
    ...observed,
    hasKai,
    podGroups: hasKai && queues ? await kube.list<ObservedPodGroup>(POD_GROUP, scope) : [],
  };
}
