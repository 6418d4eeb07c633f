import { bareProject } from "../../../clients/gcp/names";
import { type Flavor, nodeIdOf } from "../flavor";
import { type Args, type Status, TPU_NODE } from "./schema";

/** `2.13.0` is `tpu-vm-tf-2.13.0` to a TPU VM. Anything else is taken to be a runtime's name already. */
const runtimeOf = (tensorflowVersion: string): string => tensorflowVersion.replace(/^(?=\d)/, "tpu-vm-tf-");

export const flavor: Flavor<Args> = {
  kind: TPU_NODE,
  hasController: true,
  runtimeField: "spec.tensorflowVersion",
  apiOf: ({ api }) => api,

  orderOf(args, resolve) {
    const { api, spec } = args;
    return {
      api,
      project: bareProject(resolve("Project", "spec.projectRef", spec.projectRef) ?? ""),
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

  describe: ({ networkEndpoints, serviceAccount }): Status => ({
    networkEndpoints: networkEndpoints?.map(({ ipAddress, port }) => ({ ipAddress, port })),
    serviceAccount: serviceAccount?.email || undefined,
  }),
};
