import { nodeIdOf, projectOf } from "../desired-node";
import type { TpuKind } from "../types";
import { nodeDeployChecks } from "./checks";
import { runtimeOf } from "./runtime";
import { type Args, crd, type Status } from "./schema";

export const tpuNodeKind: TpuKind<Args> = {
  crd,
  runtimePath: ["spec", "tensorflowVersion"],
  deployChecks: nodeDeployChecks,
  defaultApi: "v2",

  apiOf({ api }) {
    return api ?? this.defaultApi;
  },

  toDesiredNode(args, resolve) {
    const { spec } = args;
    const api = this.apiOf(args);
    return {
      api,
      project: projectOf(args, resolve),
      zone: spec.zone,
      fallbackZones: [],
      id: nodeIdOf(args),
      settings: {
        acceleratorType: spec.acceleratorType,
        runtimeVersion: api === "v1" ? spec.tensorflowVersion : runtimeOf(spec),
        description: spec.description ?? "",
        cidrBlock: spec.cidrBlock,
        schedulingConfig: spec.schedulingConfig,
        networkConfig: { network: spec.network },
        useServiceNetworking: api === "v1" ? spec.useServiceNetworking : undefined,
      },
    };
  },

  toStatus: ({ networkEndpoints, serviceAccount }): Status => ({
    networkEndpoints: networkEndpoints?.map(({ ipAddress, port }) => ({ ipAddress, port })),
    serviceAccount: serviceAccount?.email || undefined,
  }),
};
