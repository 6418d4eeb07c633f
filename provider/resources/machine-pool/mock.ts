import { type Mock, mockReady } from "../../framework/mock";
import { addressOf } from "./addresses";
import { activeHosts, initializesCluster } from "./hosts";
import type { PoolArgs, PoolTypes } from "./schema";

/** Its server is under a domain that never resolves, so that nothing dials the real endpoint. */
function mockKubeconfig({ spec, metadata }: PoolArgs): string {
  const name = spec.clusterName ?? metadata.name;
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server: `https://${name}.invalid:6443` } }],
    users: [{ name, user: { token: "mock" } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  });
}

/** Only a host knows its name, so each Node is named after its address. */
export const mockMachinePool: Mock<PoolTypes> = () => (args) => ({
  status: {
    phase: "Running",
    machines: activeHosts({ ...args, maintenance: undefined })
      .map((host) => `host-${addressOf(host).replace(/[.:]+/g, "-")}`)
      .sort(),
    conditions: [mockReady("Ready")],
  },
  secrets: initializesCluster(args) ? { kubeconfig: mockKubeconfig(args) } : undefined,
});
