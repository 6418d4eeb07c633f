// The one file that knows how Pulumi's dynamic provider host calls and what it takes back.
import { FleetError, messageOf } from "../common/errors";
import type { JsonObject } from "../common/json";
import { qualifiedName } from "../clients/kubernetes/objects";
import { check, type Hints } from "../framework/operations/check";
import type { AnyDefinition, Change } from "../framework/definition";
import { deploy, HalfDone } from "../framework/operations/deploy";
import { destroy } from "../framework/operations/destroy";
import { compare, overrulesOperator, planChange } from "../framework/operations/diff";
import type { Logger } from "./engine-log";
import { refresh } from "../framework/operations/refresh";
import { refOf, type Resource, type Saved } from "../framework/resource";
import { Refused } from "../framework/rules";
import { Run } from "../framework/operations/run";
import { decodeInputs, decodeOutputs, definitionOf, encodeInputs, encodeOutputs, withEdits } from "./state";
import { containsUnknown, UNKNOWN } from "../framework/unknown";
import { titleOf } from "../framework/urn";

export interface DynamicProvider {
  check(
    olds: JsonObject,
    news: JsonObject,
  ): Promise<{ inputs?: JsonObject; failures?: { property: string; reason: string }[] }>;
  diff(
    id: string,
    olds: JsonObject,
    news: JsonObject,
  ): Promise<{ changes: boolean; replaces: string[]; deleteBeforeReplace: boolean }>;
  create(inputs: JsonObject): Promise<{ id: string; outs: JsonObject }>;
  update(id: string, olds: JsonObject, news: JsonObject): Promise<{ outs: JsonObject }>;
  read(id: string, props: JsonObject): Promise<{ id: string; props?: JsonObject; inputs?: JsonObject }>;
  delete(id: string, props: JsonObject): Promise<void>;
}

export function createProvider(definitions: readonly AnyDefinition[], logger: Logger): DynamicProvider {
  const run = new Run(definitions, (owner, severity, message) => logger.say(owner, severity, message));
  /** Resources that have been checked and not yet diffed, and whether they had unknowns. */
  const awaitingDiff = new Map<string, boolean>();

  function declared({ __provider, ...inputs }: JsonObject, owner = inputs.owner as string): Resource {
    const resource = decodeInputs({ ...inputs, owner }, definitionOf(owner, definitions));
    run.concealSecretsOf(resource);
    return resource;
  }

  function stored({ __provider, ...outputs }: JsonObject): Saved {
    const saved = decodeOutputs(outputs, definitionOf(outputs.owner as string, definitions));
    run.concealSecretsOf(saved);
    for (const secret of Object.values(saved.secrets)) run.concealer.add(secret);
    return saved;
  }

  function reasonsOf(owner: unknown, error: unknown): string[] {
    const isOurBug = error instanceof TypeError || error instanceof RangeError || error instanceof ReferenceError;
    const bug = isOurBug ? `This is a bug in pulumi-compute-fleet: ${error.stack}` : undefined;
    const reasons = error instanceof Refused ? error.reasons : [bug ?? messageOf(error)];
    return reasons.map((reason) => run.concealer.apply(`${titleOf(String(owner))}: ${reason}`));
  }

  async function answer<T>(verb: string, { owner, __provider }: JsonObject, call: () => Promise<T>): Promise<T> {
    try {
      return await call();
    } catch (error) {
      const reasons = reasonsOf(owner, error instanceof HalfDone ? error.cause : error);
      // The host prints `${error}: ${error.stack}` beside the message, so these two make a short line of it.
      const failure = Object.assign(new FleetError(reasons.join("\n")), {
        toString: () => titleOf(String(owner)),
        stack: `${verb} failed`,
      });
      if (!(error instanceof HalfDone)) throw failure;
      const properties = { ...encodeOutputs(error.saved), __provider };
      throw Object.assign(failure, { id: qualifiedName(refOf(error.saved)), reasons, properties });
    } finally {
      await logger.flush();
    }
  }

  return {
    check: (olds, news) =>
      answer("check", news, async () => {
        const { __provider, owner, hints, ...input } = news as JsonObject & { owner: string; hints?: Hints };
        try {
          const declaration = { definition: definitionOf(owner, definitions), owner, input, hints: hints ?? {} };
          const resource = await check(run, declaration, olds.owner ? declared(olds) : undefined);
          awaitingDiff.set(owner, containsUnknown(resource.args));
          return { inputs: encodeInputs(resource) };
        } catch (error) {
          // With a property named, the engine would print its value, secrets and all.
          return { failures: reasonsOf(owner, error).map((reason) => ({ property: "", reason })) };
        }
      }),

    diff: (_id, olds, news) =>
      answer("diff", olds, async () => {
        const saved = stored(olds);
        const resource = declared(news, news.owner === UNKNOWN ? saved.owner : (news.owner as string));
        const { changed, changes } = compare(run, saved, resource);
        // With no check before it, this is a refresh, or the engine asking what a replacement elsewhere drags along.
        // Neither may be refused, and the second passes as unknown whatever might change, which mostly will not.
        const planning = awaitingDiff.get(resource.owner) === containsUnknown(resource.args);
        awaitingDiff.delete(resource.owner);
        const replacing = planning
          ? await planChange(run, saved, resource)
          : changes.filter((change) => change.effect === "replace" && !containsUnknown(resource.args));
        return {
          changes: changed || (await overrulesOperator(run, saved, resource)),
          replaces: [...new Set(replacing.map(topLevelKey))],
          deleteBeforeReplace: true,
        };
      }),

    create: (inputs) =>
      answer("create", inputs, async () => {
        const saved = await deploy(run, declared(inputs));
        return { id: qualifiedName(refOf(saved)), outs: encodeOutputs(saved) };
      }),

    update: (_id, olds, news) =>
      answer("update", news, async () => ({ outs: encodeOutputs(await deploy(run, declared(news), stored(olds))) })),

    read: (id, props) =>
      answer("refresh", props, async () => {
        const before = stored(props);
        const saved = await refresh(run, before);
        if (!saved) return { id: "" };
        const inputs = saved.edits || before.edits ? encodeInputs(withEdits(saved)) : undefined;
        return { id, props: encodeOutputs(saved), inputs };
      }),

    delete: (_id, props) => answer("delete", props, () => destroy(run, stored(props))),
  };
}

function topLevelKey({ path }: Change): string {
  return path.split(/[.[]/)[0] ?? path;
}
