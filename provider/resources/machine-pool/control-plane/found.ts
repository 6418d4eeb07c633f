import { FleetError } from "../../../common/errors";
import { listOf, quote } from "../../../common/text";
import { KEY_PREFIX, ownerOf } from "../../../clients/kubernetes/annotations";
import { qualifiedName, SECRET, type Secret, secretText } from "../../../clients/kubernetes/objects";
import { connectInline } from "../../../clients/kubernetes/nodes/cluster-secret";
import { isDueForRenewal } from "../guards";
import { addressOf, hostsOf, kubeconfigSecretOf, routeTo } from "../hosts";
import { type HostJob, onEachHost } from "../job";
import { endpointOf, initFile } from "../kubeadm";
import { saveLedger } from "../ledger";
import { activeHosts } from "../plan";
import { preflight, type Visit } from "../preflight";
import { gatherFacts } from "../preflight/facts";
import { MACHINE_POOL } from "../schema";
import { joinedNote, prepareHost } from "../steps/host";
import { enrol } from "../steps/join";
import { INIT } from "../steps/scripts";
import { fetchKubeconfig, renewCertificates } from "./certificates";

const POOL_MARK = `${KEY_PREFIX}kubeconfig-of`;

/** A load balancer with no backend accepts connections, but completes no TLS handshake. */
const ANSWERS = `! curl -gsk -m 10 -o /dev/null --noproxy '*' "https://$in_endpoint/version" || echo yes`;

/** Leaves a working kubeconfig in `secrets`: the one that is there, a renewed one, a killed run's, or a new cluster's. */
export async function ensureCluster(job: HostJob): Promise<void> {
  const { args, context } = job;
  if (context.secrets.kubeconfig) {
    if (isDueForRenewal(args, context.memory.kubeconfigExpiry)) await renewCertificates(job);
    return;
  }
  if (!context.rendering) await ownSecret(job);
  else if (args.adopt && (await adoptCluster(job))) return;
  const join = activeHosts(args);
  const seen = await preflight(job, { join, upgrade: [], remove: [] }, { nodes: new Map() });
  const visits = join.flatMap((host) => seen.get(addressOf(host)) ?? []);

  const founded = visits.find(({ standing }) => standing === "joined");
  const founder = founded ?? (await chooseFounder(job, visits));
  // After a kill the claims on the hosts are all that is left of the ledger.
  enrol(
    job,
    visits.filter((visit) => visit === founder || visit.facts.claim === job.ledger.claim),
  );
  await saveLedger(context, job.ledger);
  if (!founded) await onEachHost("found the cluster on", [founder], { atOnce: 1 }, (visit) => init(job, visit));
  await fetchKubeconfig(job, founder.remote);
}

/** Fetches the kubeconfig of a running cluster that holds this pool's object, where the ledger of its hosts is. */
async function adoptCluster(job: HostJob): Promise<boolean> {
  const { args, access, context } = job;
  const [host] = activeHosts(args);
  // The preflight tells of a host that cannot be reached.
  const remote = host && (await access.open(addressOf(host), routeTo(host)).catch(() => undefined));
  const facts = remote && (await gatherFacts(remote));
  if (!remote || !facts?.joined || !facts.hasEtcdData || facts.claim === job.ledger.claim) return false;

  let isAdoptable = false;
  try {
    await fetchKubeconfig(job, remote);
    const kube = await connectInline(context.secrets.kubeconfig ?? "", "admin.conf");
    const pool = await kube.get(MACHINE_POOL, args.metadata);
    isAdoptable = pool !== undefined && args.adopt === (ownerOf(pool) ?? true);
    if (pool && !isAdoptable) {
      const owner = ownerOf(pool);
      throw new FleetError(
        `adopt is ${quote(args.adopt)}, but the pool that runs this cluster belongs to ${owner ?? "no stack"}. Set adopt: ${JSON.stringify(owner ?? true)} to take it.`,
      );
    }
    return isAdoptable;
  } finally {
    if (!isAdoptable) {
      delete context.secrets.kubeconfig;
      delete context.memory.kubeconfigExpiry;
    }
  }
}

/** Throws unless it is certain that the cluster does not exist yet. */
async function chooseFounder({ args, ledger }: HostJob, visits: Visit[]): Promise<Visit> {
  const refuse = (reason: string): never => {
    throw new FleetError(`No cluster is founded, because ${reason}`);
  };
  const unfinished = visits.find(({ facts }) => facts.founding);
  const founder = unfinished ?? visits[0];
  const holders = visits
    .filter((visit) => visit.facts.hasEtcdData && visit !== unfinished)
    .map(({ address }) => address);
  if (!founder || visits.length < hostsOf(args).length) {
    return refuse(
      "a host that is skipped or forgotten may hold one already. Bring it back, or take it out of spec.pool.",
    );
  }
  if (holders.length > 0)
    return refuse(`there is etcd data on ${listOf(holders)}. If that data can go, run "kubeadm reset" there.`);
  if (ledger.cluster)
    return refuse(`this pool has founded one before, at ${ledger.cluster.server}. List its masters in spec.pool.`);
  if (!unfinished && (await founder.remote.read(ANSWERS, { endpoint: endpointOf(args) }))) {
    return refuse(
      `a server already answers at controlPlane.endpoint, ${endpointOf(args)}. Use another endpoint, or remove controlPlane to join that cluster.`,
    );
  }
  return founder;
}

async function init(job: HostJob, visit: Visit): Promise<void> {
  const config = initFile(job.args, await prepareHost(job, visit));
  await visit.remote.change(INIT, { config, joined: JSON.stringify(joinedNote(job, visit)) });
}

function secretRef({ args }: HostJob): { name: string; namespace?: string } {
  return { name: kubeconfigSecretOf(args) ?? "", namespace: args.metadata.namespace };
}

const isOwn = ({ args }: HostJob, secret: Secret): boolean =>
  secret.metadata.annotations?.[POOL_MARK] === args.metadata.name;

async function ownSecret(job: HostJob): Promise<Secret | undefined> {
  const secret = await job.context.kube.get<Secret>(SECRET, secretRef(job));
  if (!secret || isOwn(job, secret)) return secret;
  throw new FleetError(
    `spec.clusterName is ${quote(job.args.spec.clusterName)}, but the Secret ${qualifiedName(secret.metadata)} holds another's ` +
      "kubeconfig. Choose another name, or remove controlPlane to join that cluster.",
  );
}

/** Where the pools of a management cluster find the new one, in the form that Cluster API uses. */
export async function publishKubeconfig(job: HostJob): Promise<void> {
  const { args, context } = job;
  const existing = await ownSecret(job);
  const kubeconfig = context.secrets.kubeconfig ?? "";
  if (existing && secretText(existing, "value") === kubeconfig) return;
  const metadata = {
    ...secretRef(job),
    labels: { "cluster.x-k8s.io/cluster-name": args.spec.clusterName ?? "" },
    annotations: { [POOL_MARK]: args.metadata.name },
  };
  const data = { value: Buffer.from(kubeconfig).toString("base64") };
  await context.kube.apply(SECRET, { metadata, type: "cluster.x-k8s.io/secret", data });
}

export async function withdrawKubeconfig(job: HostJob): Promise<void> {
  const secret = await job.context.kube.get<Secret>(SECRET, secretRef(job));
  if (secret && isOwn(job, secret)) await job.context.kube.delete(SECRET, secret.metadata);
}
