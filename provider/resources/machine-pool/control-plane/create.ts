// Creating a cluster with `kubeadm init`, or finding the one that an earlier run or another stack created.
import { connectEmbedded } from "../../../clients/kubernetes/nodes/cluster-secret";
import { ownerOf } from "../../../clients/kubernetes/annotations";
import { FleetError } from "../../../common/errors";
import { listOf, quote } from "../../../common/text";
import { throwErrors } from "../../../framework/diagnostics";
import type { Live } from "../../../framework/types";
import { namesOwner } from "../../../framework/urn";
import { addressOf } from "../addresses";
import { isUnfinishedRestore } from "../backup/plan";
import { dropFormerMasters, restoreCluster } from "../backup/restore";
import { activeHosts, hostsOf, routeTo, declaredEndpoint, virtualAddressOf } from "../hosts";
import { listNodes } from "../hosts-cluster";
import { endpointOf, renderInitFile } from "../kubeadm";
import { observeManifests } from "../manifests/observe";
import { checkAdoptedManifests } from "../manifests/plan";
import { membershipOn, saveMembership } from "../membership";
import { onEachHost, type PoolOperation } from "../operation";
import { checkAdoptedCluster } from "../plan/adoption";
import { compareWithNodes } from "../plan/changes";
import { checkAdoptedConfiguration } from "../plan/reconfigure";
import { type InspectedHost, preflight } from "../preflight";
import { gatherFacts } from "../preflight/facts";
import { MACHINE_POOL, type PoolTypes } from "../schema";
import { joinRecordOf, prepareHost } from "../steps/host";
import { addMembers } from "../steps/join";
import { INIT } from "../steps/scripts";
import { fetchKubeconfig } from "./certificates";
import { readClusterConfiguration } from "./configuration";
import { readOwnSecret } from "./kubeconfig-secret";
import { observeConfiguration } from "./stored-configuration";

/** A load balancer with no backend accepts connections, but completes no TLS handshake. */
const ANSWERS = `! curl -gsk -m 10 -o /dev/null --noproxy '*' "https://$in_endpoint/version" || echo yes`;

/** Leaves the kubeconfig in `secrets`: that of a new cluster, of a killed run's, or of one that is adopted. */
export async function createCluster(
  operation: PoolOperation,
  { selfHosted, restores }: { selfHosted: boolean; restores: boolean },
): Promise<void> {
  const { args, context } = operation;
  // The Secret's name must be free before a cluster is made that could not be published under it.
  if (!selfHosted) await readOwnSecret(operation);
  else if (args.adopt && !context.secrets.kubeconfig && (await adoptCluster(operation))) return;
  const join = activeHosts(args);
  const seen = await preflight(operation, { join }, { nodes: new Map() });
  const inspectedHosts = join.flatMap((host) => seen.get(addressOf(host)) ?? []);

  const initialized = inspectedHosts.find(
    ({ joinState, facts }) =>
      joinState === "joined" &&
      (!restores || isUnfinishedRestore(facts.joined?.restoredAt, context.privateState.restore)),
  );
  const firstMaster = initialized ?? (await chooseFirstMaster(operation, inspectedHosts, restores));
  if (restores) await dropFormerMasters(operation);
  // After a kill the claims on the hosts are all that is left of the membership.
  addMembers(
    operation,
    inspectedHosts.filter(
      (inspected) => inspected === firstMaster || inspected.facts.claim === operation.membership.claim,
    ),
  );
  await saveMembership(context, operation.membership);
  if (!initialized) {
    const others = inspectedHosts.filter((inspected) => inspected !== firstMaster);
    await onEachHost(`${restores ? "restore" : "create"} the cluster on`, [firstMaster], { atOnce: 1 }, (inspected) =>
      restores ? restoreCluster(operation, inspected, { others, selfHosted }) : init(operation, inspected),
    );
  }
  await fetchKubeconfig(operation, firstMaster.remote);
}

/** Fetches the kubeconfig of a running cluster that holds this pool's object, if the program may adopt that. */
async function adoptCluster(operation: PoolOperation): Promise<boolean> {
  const { args, ssh, context } = operation;
  const [host] = activeHosts(args);
  // The preflight tells of a host that cannot be reached.
  const remote = host && (await ssh.open(addressOf(host), routeTo(host)).catch(() => undefined));
  const facts = remote && (await gatherFacts(remote));
  if (!remote || !facts?.joined || !facts.hasEtcdData || facts.claim === operation.membership.claim) return false;

  let isAdoptable = false;
  try {
    await fetchKubeconfig(operation, remote);
    const kube = await connectEmbedded(context.secrets.kubeconfig ?? "", "admin.conf");
    const pool = await kube.get<Live<PoolTypes>>(MACHINE_POOL, args.metadata);
    if (!pool) return false;
    const owner = ownerOf(pool);
    if (owner === undefined ? !args.adopt : !namesOwner(args.adopt, owner)) {
      throw new FleetError(
        `adopt is ${quote(args.adopt)}, but the pool that runs this cluster belongs to ${owner ?? "no stack"}. Set adopt: ${JSON.stringify(owner ?? true)} to take it.`,
      );
    }
    // No plan could see this cluster, so the adoption is judged here, before the object is taken.
    const changes = compareWithNodes(args, membershipOn(pool)?.hosts ?? {}, await listNodes(kube));
    throwErrors(
      checkAdoptedCluster(args, { spec: pool.spec, changes, configuration: await readClusterConfiguration(kube) }),
    );
    throwErrors(checkAdoptedManifests(await observeManifests(context, kube)));
    throwErrors([...checkAdoptedConfiguration(args, await observeConfiguration(context, kube))]);
    isAdoptable = true;
    return true;
  } finally {
    if (!isAdoptable) {
      delete context.secrets.kubeconfig;
      delete context.privateState.kubeconfigExpiry;
    }
  }
}

/** Throws unless it is certain that the cluster does not exist yet. */
async function chooseFirstMaster(
  { args, membership }: PoolOperation,
  inspectedHosts: InspectedHost[],
  restores: boolean,
): Promise<InspectedHost> {
  const refuse = (reason: string): never => {
    throw new FleetError(`No cluster is ${restores ? "restored" : "created"}, because ${reason}`);
  };
  const unfinished = inspectedHosts.find(({ facts }) => facts.initUnfinished);
  const firstMaster = unfinished ?? inspectedHosts[0];
  const holders = inspectedHosts
    .filter((inspected) => inspected.facts.hasEtcdData && inspected !== unfinished)
    .map(({ address }) => address);
  if (!firstMaster || inspectedHosts.length < hostsOf(args).length) {
    return refuse(
      "a host that is skipped or forgotten may hold one already. Bring it back, or take it out of spec.pool.",
    );
  }
  if (holders.length > 0)
    return refuse(`there is etcd data on ${listOf(holders)}. If that data can go, run "kubeadm reset" there.`);
  if (membership.cluster && !restores)
    return refuse(`this pool has created one before, at ${membership.cluster.server}. List its masters in spec.pool.`);
  // The preflight has found the virtual IP free.
  const isVirtual = declaredEndpoint(args)?.host === virtualAddressOf(args);
  if (!unfinished && !isVirtual && (await firstMaster.remote.read(ANSWERS, { endpoint: endpointOf(args) }))) {
    return refuse(
      `a server already answers at controlPlane.endpoint, ${endpointOf(args)}. Use another endpoint, or remove controlPlane to join that cluster.`,
    );
  }
  return firstMaster;
}

async function init(operation: PoolOperation, inspected: InspectedHost): Promise<void> {
  const config = renderInitFile(operation.args, await prepareHost(operation, inspected));
  await inspected.remote.change(INIT, { config, joined: JSON.stringify(joinRecordOf(operation, inspected)) });
}
