// An installation joins the host with the image's own kubeadm and kubelet, so its version has to suit the control plane.
import { type ControlPlaneVersions, findWorkerSkew, type Skew } from "../../../clients/kubernetes/nodes/skew";
import { quote } from "../../../common/text";
import { type Diagnostic, error, warning } from "../../../framework/diagnostics";
import type { CommonArgs } from "../../../framework/schema/arguments";
import { ifKnown } from "../../../framework/unknown";
import type { MachineDeployRequest, ObservedMachine } from "./observe";

type PoolArgs = CommonArgs & { spec: { role?: string; version: string } };

/** Whether the program has masters that would suit the version once they are deployed. One that is not known yet may. */
function declaresSuitableMasters({ program }: MachineDeployRequest, version: string): boolean {
  const suits = ({ spec }: PoolArgs): boolean => {
    if (spec.role !== "master") return false;
    const controlPlane: ControlPlaneVersions = { server: spec.version, nodes: [] };
    return !findWorkerSkew(version, controlPlane, true);
  };
  return program.anywhere<PoolArgs>("MachinePool").some((pool) => ifKnown(() => suits(pool)) ?? true);
}

function describeWayOut({ kind, allowed }: Skew): string {
  return kind === "kubeletAhead"
    ? `Use ${allowed}, or upgrade the control plane first; if this program does, make this machine depend on its pool.`
    : "Use the control plane's minor version.";
}

/** For a machine that installs a host. An `image` does not tell its version, so it passes. */
export function* checkVersionSkew(request: MachineDeployRequest, observed: ObservedMachine): Iterable<Diagnostic> {
  const { version } = request.args;
  const skew = version && observed.controlPlane && findWorkerSkew(version, observed.controlPlane, true);
  if (!skew) return;
  const problem = `version is ${quote(version)}, ${skew.cause}.`;
  const mayPass =
    observed.stage === "preview" && skew.kind === "kubeletAhead" && declaresSuitableMasters(request, version);
  yield mayPass
    ? warning(["version"], `${problem} The machine is refused unless it depends on the pool that upgrades the masters.`)
    : error(["version"], `${problem} ${describeWayOut(skew)}`);
}
