import { FleetError } from "../common/errors";
import { listOf } from "../common/text";
import { notYet } from "../common/wait";
import type { Kube } from "../kubernetes/connect";
import { NAMESPACE, SECRET } from "../kubernetes/objects";
import { letGoOrThrow } from "../lifecycle/cluster";
import type { Context, Hooks } from "../lifecycle/definition";
import { connectInline } from "../nodes/cluster-secret";
import { revokeTokens } from "../nodes/tokens";
import { Access, keepLogins } from "./access";
import { revokeDescribed } from "./control-plane/configuration";
import { ensureCluster, publishKubeconfig, withdrawKubeconfig } from "./control-plane/found";
import { converge, report } from "./converge";
import { addressOf, founds, isListed, isMaster, kubeconfigSecretOf } from "./hosts";
import { Installer } from "./install";
import { HOSTS_AT_ONCE, type HostJob } from "./job";
import { INIT_TOKEN } from "./kubeadm";
import { noteSoftware, readLedger, saveLedger } from "./ledger";
import { planWork } from "./plan";
import { holdsControlPlane } from "./plan-rules";
import { preflight } from "./preflight";
import type { Ledger, PoolShape } from "./schema";
import { describeCluster, operatorProgress, statusOf } from "./status";
import { tokenHolder } from "./steps/join";
import { forgetHosts, removeHosts, resetHosts } from "./steps/remove";
import { listNodes, targetCluster } from "./target";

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

/** The hosts' cluster, or `undefined` if it does not answer and `deleteUnreachable` lets it go. */
async function clusterOrNone(context: PoolContext, ledger: Ledger): Promise<Kube | undefined> {
  try {
    return await targetCluster(context, ledger);
  } catch (error) {
    letGoOrThrow(error, context);
    return undefined;
  }
}

export const hooks: Hooks<PoolShape> = {
  // Only a pool that brings its own cluster comes here without one.
  async prepare(context) {
    if (!context.rendering) return;
    await withHosts(context, ensureCluster);
    context.memory.selfHosted = true;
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
        await publishKubeconfig(job);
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
    if (founds(args) && !(await context.kube.get(SECRET, secret))) drift.push(`The Secret ${secret.name} is gone.`);
    if (unfinished) drift.push(unfinished);
    return { gone: false, drift: drift.join(" ") || undefined };
  },

  guardDelete(context) {
    const { args, mode, memory } = context;
    const ledger = readLedger(context);
    const isPrecious =
      holdsControlPlane({ args, mode, memory: { ...memory, ledger } }) || (founds(args) && ledger.cluster);
    if (isPrecious && !args.controlPlane?.allowDestroy) {
      const loss = founds(args) ? "ends the cluster and all its data" : "takes masters out of a control plane";
      throw new FleetError(
        `Deleting this pool ${loss}. If that is meant, set controlPlane.allowDestroy to true, run "pulumi up", and delete it then.`,
      );
    }
    const skipped = Object.keys(ledger.hosts).filter((address) => isListed(args.skipHosts, address));
    if (mode === "direct" && skipped.length > 0) {
      throw new FleetError(
        `skipHosts has ${listOf(skipped)}, which a delete would have to reset. Take it off that list, or move it to forgetHosts, and run "pulumi up".`,
      );
    }
    return Promise.resolve();
  },

  teardown: (context) =>
    withHosts(context, async (job) => {
      const { args, ledger } = job;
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
    }),
};
