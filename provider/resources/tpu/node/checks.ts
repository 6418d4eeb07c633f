import { sameJson } from "../../../common/json";
import { quote } from "../../../common/text";
import { type Diagnostic, error, warning } from "../../../framework/diagnostics";
import type { Check } from "../../../framework/resource-type";
import { ifKnown } from "../../../framework/unknown";
import { cloudLabelsOf } from "../manifest";
import type { DeployCheck } from "../types";
import { isTooOldForChips } from "./runtime";
import type { Args, TpuNodeTypes } from "./schema";

function* checkCidrOrServiceNetworking({ spec }: Args): Iterable<Diagnostic> {
  if (!spec.useServiceNetworking || !("cidrBlock" in spec)) return;
  yield error(
    ["spec", "cidrBlock"],
    `spec.cidrBlock is ${quote(ifKnown(() => spec.cidrBlock) ?? "set")}, but with spec.useServiceNetworking the peering chooses the range. Remove one of them.`,
  );
}

export const nodeChecks: Check<TpuNodeTypes>[] = [checkCidrOrServiceNetworking];

const warnOfRetiredArchitecture: DeployCheck<Args> = function* ({ args, prior }, kind) {
  if (kind.apiOf(args) !== "v1" || prior) return;
  yield warning(
    ["api"],
    'This asks for API v1, whose TPU Node architecture Google has retired, so expect it to deny this node. Set api: "v2" in direct mode to get a TPU VM from the same spec, or use TPUVirtualMachine.',
  );
};

const warnOfNewArchitecture: DeployCheck<Args> = function* ({ args, replaces }, kind) {
  if (!replaces || args.api || kind.apiOf(args) !== "v2") return;
  if ((replaces.args.api ?? replaces.privateState.api) === "v2") return;
  yield warning(["api"], "The old node is of API v1, which Google has retired, so the new one is a TPU VM of API v2.");
};

const checkRuntimeSuitsChips: DeployCheck<Args> = function* ({ args, prior }, kind) {
  const { spec } = args;
  if (prior || kind.apiOf(args) !== "v2" || !isTooOldForChips(spec)) return;
  yield error(
    ["spec", "tensorflowVersion"],
    `spec.tensorflowVersion is ${quote(spec.tensorflowVersion)}, which does not run on a ${spec.acceleratorType}. Use 2.15.0 or later.`,
  );
};

const checkV2IsDirect: DeployCheck<Args> = function* ({ args, mode, store }, kind) {
  if (kind.apiOf(args) !== "v2" || (args.mode ?? mode) === "direct") return;
  const hint = store === "directory" ? ", or render a TPUVirtualMachine" : "";
  yield error(
    ["api"],
    `api is "v2", but in controller mode Config Connector does the work, and it speaks only v1. Set mode: "direct"${hint}.`,
  );
};

const warnOfServiceNetworkingInV2: DeployCheck<Args> = function* ({ args }, kind) {
  if (kind.apiOf(args) !== "v2" || !args.spec.useServiceNetworking) return;
  yield warning(
    ["spec", "useServiceNetworking"],
    "spec.useServiceNetworking is true, but with API v2 the VM is in the network itself. It is ignored.",
  );
};

const warnOfRelabelInV1: DeployCheck<Args> = function* ({ args, prior }, kind) {
  if (kind.apiOf(args) !== "v1" || !prior || sameJson(cloudLabelsOf(prior.args.metadata), cloudLabelsOf(args.metadata)))
    return;
  const aside = prior.mode === "controller" ? " Config Connector may report UpdateFailed until they are restored." : "";
  yield warning(
    ["metadata", "labels"],
    `metadata.labels change on the object only: API v1 cannot relabel, so the node keeps its labels.${aside}`,
  );
};

export const nodeDeployChecks = [
  warnOfRetiredArchitecture,
  warnOfNewArchitecture,
  checkRuntimeSuitsChips,
  checkV2IsDirect,
  warnOfServiceNetworkingInV2,
  warnOfRelabelInV1,
];
