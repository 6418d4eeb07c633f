import { sameJson } from "../../../common/json";
import { quote } from "../../../common/text";
import { type Diagnostic, error, warning } from "../../../framework/diagnostics";
import type { Check } from "../../../framework/resource-type";
import { ifKnown } from "../../../framework/unknown";
import { cloudLabelsOf } from "../manifest";
import type { DeployCheck } from "../types";
import type { Args, TpuNodeTypes } from "./schema";

function* checkCidrOrServiceNetworking({ spec }: Args): Iterable<Diagnostic> {
  if (!spec.useServiceNetworking || !("cidrBlock" in spec)) return;
  yield error(
    ["spec", "cidrBlock"],
    `spec.cidrBlock is ${quote(ifKnown(() => spec.cidrBlock) ?? "set")}, but with spec.useServiceNetworking the peering chooses the range. Remove one of them.`,
  );
}

export const nodeChecks: Check<TpuNodeTypes>[] = [checkCidrOrServiceNetworking];

const warnOfRetiredArchitecture: DeployCheck<Args> = function* ({ args, prior }) {
  if (args.api !== "v1" || prior) return;
  yield warning(
    ["api"],
    'api is "v1", whose TPU Node architecture Google has retired, so it may refuse this node. Set api: "v2" to get a TPU VM from the same spec, or use TPUVirtualMachine.',
  );
};

const checkV2IsDirect: DeployCheck<Args> = function* ({ args, mode, store }) {
  if (args.api !== "v2" || (args.mode ?? mode) === "direct") return;
  const hint = store === "directory" ? ", or render a TPUVirtualMachine" : "";
  yield error(
    ["api"],
    `api is "v2", but in controller mode Config Connector does the work, and it speaks only v1. Set mode: "direct"${hint}.`,
  );
};

const warnOfServiceNetworkingInV2: DeployCheck<Args> = function* ({ args }) {
  if (args.api !== "v2" || !args.spec.useServiceNetworking) return;
  yield warning(
    ["spec", "useServiceNetworking"],
    'spec.useServiceNetworking is true, but with api: "v2" the VM is in the network itself. It is ignored.',
  );
};

const warnOfRelabelInV1: DeployCheck<Args> = function* ({ args, prior }) {
  if (args.api !== "v1" || !prior || sameJson(cloudLabelsOf(prior.args.metadata), cloudLabelsOf(args.metadata))) return;
  const aside = prior.mode === "controller" ? " Config Connector may report UpdateFailed until they are restored." : "";
  yield warning(
    ["metadata", "labels"],
    `metadata.labels change on the object only: API v1 cannot relabel, so the node keeps its labels.${aside}`,
  );
};

export const nodeDeployChecks = [
  warnOfRetiredArchitecture,
  checkV2IsDirect,
  warnOfServiceNetworkingInV2,
  warnOfRelabelInV1,
];
