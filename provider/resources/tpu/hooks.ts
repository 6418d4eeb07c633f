import { FleetError, messageOf } from "../../common/errors";
import { notYet } from "../../common/wait";
import type { Context, Hooks } from "../../framework/definition";
import { type Flavor, resolveOffline, type TpuShape } from "./flavor";
import { phaseOf } from "./holding";
import { controllerVerdict, notReady } from "./status";
import { awaitOrder, claim } from "./steps/claim";
import { type Job, look, openJob, recalled, reopenJob } from "./steps/job";
import { obtain } from "./steps/obtain";
import { isAbandoned, leaveRunning } from "./steps/release";
import { remove } from "./steps/remove";
import { assertCreatable, assertWipeAllowed } from "./steps/replace";
import { driftOf, report, warnIfUnusable, withReadiness } from "./steps/report";
import { update } from "./steps/update";

type TpuContext = Context<TpuShape>;

async function makeReady(job: Job): Promise<void> {
  const { context, flavor } = job;
  const order = await awaitOrder(flavor, context);
  try {
    const holding = await update(job, order, await obtain(job, order));
    warnIfUnusable(job, holding);
    await context.writeStatus(report(job, holding));
  } catch (error) {
    const failed = withReadiness(job, notReady("UpdateFailed", messageOf(error)));
    // The first failure is the one to tell of, also when the cluster cannot take the news.
    await context.writeStatus(failed).catch(() => undefined);
    throw error;
  }
}

async function letGo(flavor: Flavor, context: TpuContext): Promise<void> {
  if (isAbandoned(context)) await leaveRunning(flavor, context, "abandoned");
  else await remove(await reopenJob(flavor, context));
}

/**
 * An object that Config Connector may see comes after its node and goes before it, so that the two never make or
 * delete a node at once. Any other object comes first and goes last, as the record of what may exist.
 */
export function hooksOf(flavor: Flavor): Hooks<TpuShape> {
  return {
    async prepare(context) {
      const job = await openJob(flavor, context);
      await claim(job, await awaitOrder(flavor, context));
      if (context.memory.shared) await makeReady(job);
    },

    async provision(context) {
      const job = await openJob(flavor, context);
      if (context.memory.shared) await context.writeStatus(report(job, await look(job)));
      else await makeReady(job);
    },

    async awaitController(context) {
      await context.waitFor("Config Connector", async () => {
        const object = await context.reload();
        if (!object) throw new FleetError("Its object was deleted meanwhile. Run this again.");
        const { outcome, seen } = controllerVerdict(object);
        if (outcome === "failed") throw new FleetError(`Config Connector reports ${seen}`);
        return outcome === "ready" || notYet(seen);
      });
    },

    async observe(context) {
      if (context.mode !== "direct") return undefined;
      const job = await reopenJob(flavor, context);
      const holding = await look(job);
      const drift = driftOf(job, flavor.orderOf(context.args, resolveOffline(context.args)), holding);
      context.status = report(job, holding);
      warnIfUnusable(job, holding);
      if (drift && context.object) context.log.warn(drift);
      return { gone: !context.object && phaseOf(holding) === "absent", drift: drift && context.redact(drift) };
    },

    guardDelete: (context) => assertWipeAllowed(flavor, context),
    checkCreate: (context) => assertCreatable(flavor, context),

    async release(context) {
      if (context.mode !== "direct") return;
      await leaveRunning(flavor, context, "released");
      // The object goes on naming the node, so that whoever adopts it finds the node in a fallback zone too.
      if (context.object) await context.apply();
    },

    async teardown(context) {
      Object.assign(context.memory, recalled(context));
      if (!context.memory.shared) await letGo(flavor, context);
    },

    async finalize(context) {
      if (context.memory.shared) await letGo(flavor, context);
    },
  };
}
