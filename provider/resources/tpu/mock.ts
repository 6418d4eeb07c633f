import { nodeName } from "../../clients/gcp/names";
import type { CloudNode } from "../../clients/gcp/nodes";
import { type Mock, mockReady } from "../../framework/mock";
import { sizeOf } from "./accelerators";
import { resolveOffline } from "./desired-node";
import { tpuNodeKind } from "./node/kind";
import { sliceNamesOf } from "./slices";
import { mergeSlices, withObservedNode } from "./status";
import type { TpuArgs, TpuKind, TpuTypes } from "./types";
import { tpuVirtualMachineKind } from "./virtual-machine/kind";

const WORKER_PORT = 8470;

/** A READY node in its first zone. Its addresses are of the range for benchmarks, 198.18.0.0/15, which is not routed. */
function mockTpu<Args extends TpuArgs>(kind: TpuKind<Args>): Mock<TpuTypes<Args>> {
  return () => {
    let count = 0;
    return (args) => {
      const { api, settings, slices: size, ...address } = kind.toDesiredNode(args, resolveOffline(args));
      const isExternal = [settings.networkConfig, ...(settings.networkConfigs ?? [])].some(
        (one) => one?.enableExternalIps,
      );
      const makeEndpoints = (): CloudNode["networkEndpoints"] =>
        Array.from({ length: sizeOf(settings)?.workers ?? 1 }, () => {
          const host = `${++count >> 8}.${count & 255}`;
          const accessConfig = isExternal ? { externalIp: `198.19.${host}` } : undefined;
          return { ipAddress: `198.18.${host}`, port: WORKER_PORT, accessConfig };
        });
      const name = nodeName(address);
      const nodes = sliceNamesOf(name, size).map((slice): CloudNode => ({
        ...settings,
        api,
        name: slice,
        state: "READY",
        health: "HEALTHY",
        multisliceNode: size !== undefined,
        networkEndpoints: makeEndpoints(),
      }));
      return {
        status: { ...kind.toStatus(mergeSlices(nodes[0] as CloudNode, nodes)), conditions: [mockReady("UpToDate")] },
        privateState: withObservedNode({ node: name }, { node: nodes[0], slices: size ? nodes : undefined }),
      };
    };
  };
}

export const mockTpuNode = mockTpu(tpuNodeKind);
export const mockTpuVirtualMachine = mockTpu(tpuVirtualMachineKind);
