import { FleetError } from "../../common/errors";
import { listOf } from "../../common/text";
import { notYet } from "../../common/wait";
import { NAMESPACE, SECRET } from "../../clients/kubernetes/objects";
import type { Context, Hooks } from "../../framework/definition";
import { connectInline } from "../../clients/kubernetes/nodes/cluster-secret";
import { revokeTokens } from "../../clients/kubernetes/nodes/tokens";
import { Access, keepLogins } from "./access";
import { checkAdoptedPool } from "./adoption";
import { checkCreate } from "./check-create";
import { revokeDescribed } from "./control-plane/configuration";
import { ensureCluster, publishKubeconfig, withdrawKubeconfig } from "./control-plane/found";
import { converge, report } from "./converge";
import { guardDelete } from "./guard-delete";
import { addressOf, founds, isListed, isMaster, kubeconfigSecretOf } from "./hosts";
import { Installer } from "./install";
import { HOSTS_AT_ONCE, type HostJob } from "./job";
import { INIT_TOKEN } from "./kubeadm";
import { noteSoftware, readLedger, saveLedger } from "./ledger";
import { planWork } from "./plan";
import { preflight } from "./preflight";
import type { PoolShape } from "./schema";
import { describeCluster, operatorProgress, statusOf } from "./status";
import { tokenHolder } from "./steps/join";
import { releaseNames } from "./steps/names";
import { forgetHosts, removeHosts, resetHosts } from "./steps/remove";
import { clusterOrNone, listNodes, targetCluster } from "./target";

type PoolContext = Context<PoolShape>;

async function withHosts(context: PoolContext, work: (job: HostJob) => Promise<void>): Promise<void> {
  const ledger = readLedger(context);
  const access = new Access(context, ledger);
  try {
    await work({ context, args: context.args, ledger, access, installer: new Installer(context.args) });
  } finally {
    keepLogins(context, ledger);
    await access.close();
  }
}

/** The preview has gone by the ledger, which may be behind the Nodes. */
async function assertAdoptable(context: PoolContext): Promise<void> {
  const { args, object } = context;
  const ledger = readLedger(context);
  if (!object?.spec || Object.keys(ledger.hosts).length === 0 || founds(args)) return;
  noteSoftware(args, ledger, await listNodes(await targetCluster(context, ledger)));
  const refusals = checkAdoptedPool(args, object.spec, ledger.hosts);
  if (refusals.length > 0) throw new FleetError(refusals.join("\n"));
}

export const hooks: Hooks<PoolShape> = {
  async prepare(context) {
    if (context.adopting) await assertAdoptable(context);
    // Only a pool that brings its own cluster comes here without one.
    if (!context.rendering) return;
    await withHosts(context, ensureCluster);
    context.memory.selfHosted = true;
    if (!context.previous) context.memory.secretWithdrawn = true;
    const kube = await connectInline(context.secrets.kubeconfig ?? "", "the state");
    const metadata = { name: context.args.metadata.namespace ?? "default" };
    if (!(await kube.get(NAMESPACE, metadata))) await kube.apply(NAMESPACE, { metadata });
  },

  provision: (context) =>
    withHosts(context, async (job) => {
      const { args, ledger } = job;
      const chosenBefore = ledger.cluster?.id;
      if (founds(args) && !context.memory.selfHosted) await ensureCluster(job);
      const kube = await targetCluster(context, ledger);
      if (ledger.cluster && ledger.cluster.id !== chosenBefore) context.log.info(describeCluster(ledger.cluster));
      if (founds(args)) {
        await revokeDescribed(kube, INIT_TOKEN);
        // In the cluster itself, the Secret would make an administrator of anyone who may read it.
        await (context.memory.selfHosted ? withdrawKubeconfig(job) : publishKubeconfig(job));
        context.memory.secretWithdrawn = context.memory.selfHosted;
      }
      await converge({ ...job, kube });
    }),

  async awaitController(context) {
    await context.waitFor("the operator to bring the pool up", async () => {
      const status = (await context.reload())?.status;
      const missing = operatorProgress(context.args, status);
      // In an update, the phase may still be about the spec before.
      if (status?.phase === "Failed" && !context.previous)
        throw new FleetError(`The operator has given up: ${missing}.`);
      return missing && notYet(missing);
    });
  },

  async observe(context) {
    const { args, mode, object } = context;
    const ledger = readLedger(context);
    if (mode !== "direct") return undefined;
    const unfinished = object && object.status?.phase !== "Running" ? "An operation on it did not finish." : undefined;
    if (Object.keys(ledger.hosts).length === 0) {
      if (context.memory.ledger) context.memory.ledger = ledger;
      return { drift: unfinished };
    }
    // The hosts outlive the CR, and the state is then all that knows them.
    if (founds(args) && !context.secrets.kubeconfig) return { gone: false };
    const kube = await clusterOrNone(context, ledger);
    if (!kube) return { gone: false };

    const nodes = await listNodes(kube);
    noteSoftware(args, ledger, nodes);
    context.memory.ledger = ledger;
    context.status = statusOf(
      args,
      ledger,
      nodes,
      object?.status?.phase === "Failed" ? "Failed" : "Running",
      object?.status,
    );
    const { join, relabel, upgrade } = planWork(args, ledger.hosts, nodes);
    const findings = [
      ["has no complete Node for", join],
      ["has edited labels, annotations or taints on", relabel],
      ["has other software on", upgrade],
    ] as const;
    const drift = findings.flatMap(([what, hosts]) =>
      hosts.length > 0 ? `The cluster ${what} ${listOf(hosts.map(addressOf))}.` : [],
    );
    const secret = { name: kubeconfigSecretOf(args) ?? "", namespace: args.metadata.namespace };
    const publishes = founds(args) && !context.memory.selfHosted;
    if (publishes && !(await context.kube.get(SECRET, secret))) drift.push(`The Secret ${secret.name} is gone.`);
    if (unfinished) drift.push(unfinished);
    return { gone: false, drift: drift.join(" ") || undefined };
  },

  guardDelete,

  checkCreate: (context) => (context.mode === "direct" ? withHosts(context, checkCreate) : Promise.resolve()),

  teardown: (context) =>
    withHosts(context, async (given) => {
      const { forgetHosts: forgotten, allowPodLoss, onDelete } = context.switches;
      const args = { ...given.args, forgetHosts: forgotten, allowPodLoss: allowPodLoss || onDelete === "delete" };
      const job = { ...given, args };
      const { ledger } = job;
      const addresses = Object.keys(ledger.hosts);
      const forget = addresses.filter((address) => isListed(args.forgetHosts, address));
      const remove = addresses.filter((address) => !forget.includes(address));
      const kube = addresses.length > 0 && !founds(args) ? await clusterOrNone(context, ledger) : undefined;
      await preflight(job, { join: [], upgrade: [], remove }, { nodes: new Map() });

      if (!kube) {
        await resetHosts(job, remove);
        if (founds(args) && !context.rendering && !context.memory.selfHosted) await withdrawKubeconfig(job);
        return;
      }
      await report({ ...job, kube }, await listNodes(kube), "Terminating");
      await revokeTokens(kube, tokenHolder(args));
      try {
        await forgetHosts({ ...job, kube }, forget);
        await removeHosts({ ...job, kube }, remove, isMaster(args) ? 1 : HOSTS_AT_ONCE);
      } finally {
        await saveLedger(context, ledger);
      }
      await releaseNames({ ...job, kube }, new Map());
    }),
};
