// How Pulumi's dynamic provider host calls, and what it takes back.
import { ApiError, Unreachable } from "../clients/kubernetes/errors";
import { qualifiedName } from "../clients/kubernetes/objects";
import { FleetError, messageOf } from "../common/errors";
import type { JsonObject } from "../common/json";
import { DiagnosticsError } from "../framework/diagnostics";
import { check } from "../framework/operations/check";
import { deleteResource } from "../framework/operations/delete";
import { deploy, PartialFailure } from "../framework/operations/deploy";
import { compare, previewChange } from "../framework/operations/diff";
import type { Hints } from "../framework/operations/program";
import { refresh } from "../framework/operations/refresh";
import { Call, Session } from "../framework/operations/session";
import { type Desired, refOf, type State } from "../framework/resource";
import type { AnyResourceType } from "../framework/resource-type";
import { secretPatterns, secretTexts } from "../framework/schema/secrets";
import { explainSaved } from "../framework/stores/clusters";
import { containsUnknown, UNKNOWN } from "../framework/unknown";
import { titleOf } from "../framework/urn";
import type { Logger } from "./engine-log";
import { decodeInputs, decodeOutputs, encodeInputs, encodeOutputs, findType, withEdits } from "./state";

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

/** The lines of a failure, each with the resource's name in front and with no secret. They are the row's refusals too. */
function describeFailure(call: Call, error: unknown): string[] {
  const { urn, redactor, session, row } = call;
  const describe = (): string[] => {
    if (error instanceof DiagnosticsError) return error.errors.map((diagnostic) => call.describe(diagnostic));
    if (error instanceof TypeError || error instanceof RangeError || error instanceof ReferenceError) {
      return [redactor.redactOutput(`This is a bug in pulumi-compute-fleet: ${error.stack}`)];
    }
    const isOwnSentence = error instanceof FleetError && !(error instanceof ApiError || error instanceof Unreachable);
    return [isOwnSentence ? redactor.redactMessage(error.message) : redactor.redactOutput(messageOf(error))];
  };
  row.refusals = [...new Set(describe())];
  const brief = isAboutCluster(error) ? "Its cluster cannot be reached." : undefined;
  return row.refusals.map((reason) => `${titleOf(urn)}: ${session.abridge(urn, reason, brief)}`);
}

function isAboutCluster(error: unknown): boolean {
  return error instanceof Unreachable || (error instanceof FleetError && error.cause instanceof Unreachable);
}

/** A host or a cloud that refuses a login advises to correct it, which the program may well have done already. */
async function withSavedCredentials<T>({ session }: Call, prior: State, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    const savesLogin = secretPatterns(prior.type.schema).some(
      (path) => /credentials/.test(path.join()) && secretTexts(prior.args, [path]).length > 0,
    );
    const isReplaced = session.registrations.get(prior.urn) !== undefined;
    if (
      error instanceof Error &&
      savesLogin &&
      !isReplaced &&
      !isAboutCluster(error) &&
      /credentials/.test(error.message)
    )
      error.message += `\n${explainSaved("credentials")}`;
    throw error;
  }
}

export function createProvider(types: readonly AnyResourceType[], logger: Logger): DynamicProvider {
  const session = new Session(types, (urn, severity, message) => logger.say(urn, severity, message));

  function readInputs(call: Call, { __provider, ...inputs }: JsonObject, owner = inputs.owner as string): Desired {
    const desired = decodeInputs({ ...inputs, owner }, findType(owner, types));
    call.hideSecretsOf(desired);
    return desired;
  }

  function readOutputs(call: Call, { __provider, ...outputs }: JsonObject): State {
    const state = decodeOutputs(outputs, findType(outputs.owner as string, types));
    call.hideSecretsOf(state);
    return state;
  }

  async function handleCall<T>(
    verb: string,
    { owner, __provider }: JsonObject,
    work: (call: Call) => Promise<T>,
  ): Promise<T> {
    const call = new Call(session, String(owner));
    try {
      return await work(call);
    } catch (error) {
      const reasons = describeFailure(call, error instanceof PartialFailure ? error.cause : error);
      // The host prints `${error}: ${error.stack}` beside the message, so these two make a short line of it.
      const failure = Object.assign(new FleetError(reasons.join("\n")), {
        toString: () => titleOf(call.urn),
        stack: `${verb} failed`,
      });
      if (!(error instanceof PartialFailure)) throw failure;
      const properties = { ...encodeOutputs(error.state), __provider };
      throw Object.assign(failure, { id: qualifiedName(refOf(error.state)), reasons, properties });
    } finally {
      if (verb === "check" || verb === "diff") call.logRow();
      await logger.flush(call.urn);
    }
  }

  /**
   * The engine also calls diff with no check: in a refresh, and to ask whether replacing a dependency replaces this
   * resource, which passes as unknown whatever might change. Those calls must not fail, so they are not previewed.
   */
  function followsCheck({ urn, args }: Desired): boolean {
    const registration = session.registrations.get(urn);
    if (!registration?.awaitsDiff) return false;
    registration.awaitsDiff = false;
    return containsUnknown(registration.desired.args) === containsUnknown(args);
  }

  return {
    check: (olds, news) => {
      const { __provider, owner, hints = {}, ...input } = news as JsonObject & { owner: string; hints?: Hints };
      // Under `ignoreChanges: ["*"]` the engine passes the stored inputs, which have the URN and no hints.
      const urn = hints.urn ?? owner;
      return handleCall("check", { owner: urn }, async (call) => {
        try {
          const before = olds.owner ? readInputs(call, olds) : undefined;
          return { inputs: encodeInputs(await check(call, { type: findType(urn, types), urn, input, hints }, before)) };
        } catch (error) {
          // With a property named, the engine would print its value, secrets and all.
          return { failures: describeFailure(call, error).map((reason) => ({ property: "", reason })) };
        }
      });
    },

    diff: (_id, olds, news) =>
      handleCall("diff", news.owner === UNKNOWN ? olds : news, async (call) => {
        const prior = readOutputs(call, olds);
        const desired = readInputs(call, news, call.urn);
        const { changed, changes } = compare(session, prior, desired);
        const replacing = followsCheck(desired)
          ? await previewChange(call, prior, desired)
          : changes.filter(({ onChange }) => onChange === "replace" && !containsUnknown(desired.args));
        const replaces = [...new Set(replacing.map(({ path }) => String(path[0] ?? "spec")))];
        return { changes: changed, replaces, deleteBeforeReplace: true };
      }),

    create: (inputs) =>
      handleCall("create", inputs, async (call) => {
        const state = await deploy(call, readInputs(call, inputs));
        return { id: qualifiedName(refOf(state)), outs: encodeOutputs(state) };
      }),

    update: (_id, olds, news) =>
      handleCall("update", news, async (call) => ({
        outs: encodeOutputs(await deploy(call, readInputs(call, news), readOutputs(call, olds))),
      })),

    read: (id, props) =>
      handleCall("refresh", props, async (call) => {
        const prior = readOutputs(call, props);
        const state = await withSavedCredentials(call, prior, refresh(call, prior));
        if (!state) return { id: "" };
        const inputs = state.edits || prior.edits ? encodeInputs(withEdits(state)) : undefined;
        return { id, props: encodeOutputs(state), inputs };
      }),

    delete: (_id, props) =>
      handleCall("delete", props, (call) => {
        const prior = readOutputs(call, props);
        return withSavedCredentials(call, prior, deleteResource(call, prior));
      }),
  };
}
