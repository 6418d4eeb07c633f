import { withoutHost } from "../../../clients/gcp/names";
import type { NetworkSettings } from "../../../clients/gcp/nodes";
import { timestamp } from "../../../clients/kubernetes/conditions";
import type { Path } from "../../../common/json";
import { sizeOf } from "../accelerators";
import { alternateIdOf, nodeIdOf, projectOf } from "../desired-node";
import { SSH_KEYS } from "../in-place";
import type { ResolveReference, TpuKind } from "../types";
import { virtualMachineDeployChecks } from "./checks";
import { type Args, crd, type Status } from "./schema";

function toNetworkSettings(
  config: NonNullable<Args["spec"]["networkConfig"]>,
  path: Path,
  resolve: ResolveReference,
): NetworkSettings {
  const network = resolve("ComputeNetwork", [...path, "networkRef"], config.networkRef);
  const subnetwork = resolve("ComputeSubnetwork", [...path, "subnetworkRef"], config.subnetworkRef);
  return {
    network: network && withoutHost(network),
    subnetwork: subnetwork && withoutHost(subnetwork),
    enableExternalIps: config.enableExternalIPs ?? false,
    canIpForward: config.canIPForward,
    queueCount: config.queueCount,
  };
}

function toMetadata({ spec: { metadata }, sshKeys = [] }: Args): Record<string, string> | undefined {
  if (sshKeys.length === 0) return metadata;
  const lines = [metadata?.[SSH_KEYS]?.trim(), ...sshKeys.map(({ user, publicKey }) => `${user}:${publicKey.trim()}`)];
  return { ...metadata, [SSH_KEYS]: lines.filter(Boolean).join("\n") };
}

export const tpuVirtualMachineKind: TpuKind<Args> = {
  crd,
  runtimePath: ["spec", "runtimeVersion"],
  deployChecks: virtualMachineDeployChecks,
  defaultApi: "v2",
  apiOf: () => "v2",

  toDesiredNode(args, resolve) {
    const { spec, slices = 1, fallbackZones = [] } = args;
    // Google makes a group only through the queue.
    const queued: Args["queued"] = args.queued ?? (slices > 1 ? {} : undefined);
    const { preemptible, spot = false, reserved = false } = spec.schedulingConfig ?? {};
    const schedulingConfig = {
      // The queue has only Spot for both.
      preemptible: queued ? undefined : preemptible,
      spot: spot || (queued && (queued.spot || preemptible)),
      reserved: reserved || queued?.reservationName !== undefined,
    };
    const account = spec.serviceAccount;
    const usualMode = (sizeOf(spec)?.workers ?? 1) * slices > 1 ? "READ_ONLY" : "READ_WRITE";
    const several = spec.networkConfigs ?? [];
    return {
      api: "v2",
      project: projectOf(args, resolve),
      zone: spec.location,
      fallbackZones: [...new Set(fallbackZones)].filter((zone) => zone !== spec.location),
      id: nodeIdOf(args),
      alternateId: args.replacement === "createFirst" ? alternateIdOf(nodeIdOf(args)) : undefined,
      slices: slices > 1 ? slices : undefined,
      queued: queued && { ...queued, spot: schedulingConfig.spot },
      settings: {
        // The API takes one of the two, and a check has made sure that they agree.
        acceleratorType: spec.acceleratorConfig ? undefined : spec.acceleratorType,
        acceleratorConfig: spec.acceleratorConfig,
        runtimeVersion: spec.runtimeVersion,
        description: spec.description ?? "",
        tags: spec.tags ?? [],
        metadata: toMetadata(args),
        cidrBlock: spec.cidrBlock,
        networkConfig:
          several.length > 0
            ? undefined
            : toNetworkSettings(spec.networkConfig ?? {}, ["spec", "networkConfig"], resolve),
        networkConfigs: several.map((config, index) =>
          toNetworkSettings(config, ["spec", "networkConfigs", index], resolve),
        ),
        dataDisks: spec.dataDisks?.map(({ sourceDisk, mode = usualMode }) => ({
          sourceDisk: withoutHost(sourceDisk),
          mode,
        })),
        schedulingConfig,
        serviceAccount: account && {
          email: resolve(
            "IAMServiceAccount",
            ["spec", "serviceAccount", "serviceAccountRef"],
            account.serviceAccountRef,
          ),
          scope: account.scope,
        },
        shieldedInstanceConfig: spec.shieldedInstanceConfig,
      },
    };
  },

  toStatus: (node): Status => ({
    externalRef: node.name,
    observedState: {
      state: node.state,
      health: node.health === "HEALTH_UNSPECIFIED" ? undefined : node.health,
      healthDescription: node.healthDescription || undefined,
      multisliceNode: node.multisliceNode || undefined,
      queuedResource: node.queuedResource || undefined,
      networkEndpoints: node.networkEndpoints?.map(({ accessConfig }) =>
        accessConfig?.externalIp ? { accessConfig: { externalIP: accessConfig.externalIp } } : {},
      ),
      symptoms: node.symptoms?.map(({ createTime, symptomType, details, workerId }) => ({
        createTime: createTime && timestamp(new Date(Number(createTime.seconds ?? 0) * 1000)),
        symptomType,
        details,
        workerID: workerId,
      })),
    },
  }),
};
