import { sameJson } from "../../../common/json";
import { quote } from "../../../common/text";
import {
  type Change,
  type Finding,
  type LiveRule,
  note,
  type Plan,
  refusal,
  type Rule,
  warning,
} from "../../../framework/definition";
import { SECRET_PLACEHOLDER } from "../../../framework/schema/secrets";
import { ifKnown } from "../../../framework/unknown";
import { refuseAdoptingReimage } from "../adoption";
import { judge } from "../changes";
import { cloudLabelsOf } from "../manifest";
import { checkReimage, describeReportedNode } from "../wipe";
import { flavor } from "./flavor";
import type { Args, TpuNodeShape } from "./schema";

const V2_NEEDS_DIRECT = 'api is "v2", but in controller mode Config Connector does the work, and it speaks only v1.';

function* cidrOrServiceNetworking({ spec }: Args): Iterable<Finding> {
  if (!spec.useServiceNetworking || !("cidrBlock" in spec)) return;
  yield refusal(
    `spec.cidrBlock is ${quote(ifKnown(() => spec.cidrBlock) ?? "set")}, but with spec.useServiceNetworking the peering chooses the range. Remove one of them.`,
  );
}

export const rules: Rule<TpuNodeShape>[] = [cidrOrServiceNetworking];

function* retiredArchitecture({ api }: Args, { previous }: Plan<TpuNodeShape>): Iterable<Finding> {
  if (api !== "v1" || previous) return;
  yield warning(
    'api is "v1", whose TPU Node architecture Google has retired, so it may refuse this node. Set api: "v2" to get a TPU VM from the same spec, or use TPUVirtualMachine.',
  );
}

function* ignoredInV2(args: Args, { previous }: Plan<TpuNodeShape>): Iterable<Finding> {
  if (args.api !== "v2") return;
  if (args.cluster?.renderYamlToDirectory && (args.mode ?? previous?.mode) !== "direct") {
    yield refusal(`${V2_NEEDS_DIRECT} Set mode: "direct", or render a TPUVirtualMachine.`);
  }
  if (args.spec.useServiceNetworking) {
    yield warning(
      'spec.useServiceNetworking is true, but with api: "v2" the VM is in the network itself. It is ignored.',
    );
  }
}

function* effectsInV1(args: Args, { previous }: Plan<TpuNodeShape>): Iterable<Finding> {
  if (args.api !== "v1" || previous?.args.api !== "v1" || ifKnown(() => judge(flavor, args, previous)) === "replace")
    return;
  const [before, after] = [previous.args.spec.tensorflowVersion, ifKnown(() => args.spec.tensorflowVersion)];
  if (after !== undefined && after !== before) {
    // Without a cluster a preview asks nothing, so the state has to tell.
    if (previous.args.cluster?.renderYamlToDirectory)
      yield* checkReimage(describeReportedNode(previous.status), args, { wanted: after, actual: before });
    yield note(
      `spec.tensorflowVersion changes to ${quote(after)}, so the node is reimaged, which ends the work on it.`,
    );
  }
  if (sameJson(cloudLabelsOf(previous.args.metadata), cloudLabelsOf(args.metadata))) return;
  const aside =
    previous.mode === "controller" ? " Config Connector may report UpdateFailed until they are restored." : "";
  yield warning(
    `metadata.labels change on the object only: API v1 cannot relabel, so the node keeps its labels.${aside}`,
  );
}

export const planRules: Rule<TpuNodeShape, Plan<TpuNodeShape>>[] = [retiredArchitecture, ignoredInV2, effectsInV1];

export const v2NeedsDirect: LiveRule<TpuNodeShape> = async function* ({ api }, { mode }) {
  if (api === "v2" && mode === "controller")
    yield await Promise.resolve(refusal(`${V2_NEEDS_DIRECT} Set mode: "direct".`));
};

/** Config Connector reimages the node whenever the object's version changes. */
export const reimageByController: LiveRule<TpuNodeShape> = function* (args, { mode, object, previous, adopting }) {
  if (mode !== "controller" || !object) return;
  const [wanted, written] = [args.spec.tensorflowVersion, object.spec?.tensorflowVersion];
  if (adopting && wanted !== written) yield refuseAdoptingReimage(wanted, written);
  else if (previous) {
    const actual = written === SECRET_PLACEHOLDER ? previous.args.spec.tensorflowVersion : written;
    yield* checkReimage(describeReportedNode(object.status), args, { wanted, actual });
  }
};

/** The schema describes v1. This holds for an unknown value too, which cannot be judged by what it asks for. */
export function inTermsOfApi(changes: Change[], { api }: Args): Change[] {
  const inV2: Record<string, Change["effect"]> = { "spec.tensorflowVersion": "replace", "spec.description": "update" };
  return api === "v2" ? changes.map((change) => ({ ...change, effect: inV2[change.path] ?? change.effect })) : changes;
}
