import { nodeIdOf, projectOf } from "../desired-node";
import type { TpuKind } from "../types";
import { nodeDeployChecks } from "./checks";
import { type Args, crd, type Status } from "./schema";

/** `2.13.0` is `tpu-vm-tf-2.13.0` to a TPU VM. Anything else is taken to be a runtime's name already. */
const runtimeOf = (tensorflowVersion: string): string => tensorflowVersion.replace(/^(?=\d)/, "tpu-vm-tf-");

export const tpuNodeKind: TpuKind<Args> = {
  crd,
  runtimePath: ["spec", "tensorflowVersion"],
  deployChecks: nodeDeployChecks,
  apiOf: ({ api }) => api,

  toDesiredNode(args, resolve) {
    const { api, spec } = args;
    return {
      api,
      project: projectOf(args, resolve),
      zone: spec.zone,
      fallbackZones: [],
      id: nodeIdOf(args),
      settings: {
        acceleratorType: spec.acceleratorType,
        runtimeVersion: api === "v1" ? spec.tensorflowVersion : runtimeOf(spec.tensorflowVersion),
        description: spec.description,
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
