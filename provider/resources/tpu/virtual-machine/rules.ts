import { listOf, quote } from "../../../common/text";
import { regionOf } from "../../../clients/gcp/names";
import { type Finding, type Plan, refusal, type Rule, warning } from "../../../framework/definition";
import { ifKnown } from "../../../framework/unknown";
import { topologyProblem, typeOfConfig } from "../accelerators";
import { checkReference, expiryProblem } from "../rules";
import type { Args, TpuVirtualMachineShape } from "./schema";

type Network = NonNullable<Args["spec"]["networkConfig"]>;

function networksOf({ spec }: Args): [string, Network][] {
  const single = ifKnown(() => spec.networkConfig);
  const several = ifKnown(() => spec.networkConfigs?.map((config) => config)) ?? [];
  return [
    ...(single ? [["spec.networkConfig", single] satisfies [string, Network]] : []),
    ...several.map((config, index): [string, Network] => [`spec.networkConfigs[${index}]`, config]),
  ];
}

function* someHardware({ spec }: Args): Iterable<Finding> {
  if (spec.acceleratorType || spec.acceleratorConfig) return;
  yield refusal('spec.acceleratorType is missing. Set it, as in "v5litepod-8", or set spec.acceleratorConfig.');
}

function* topology({ spec }: Args): Iterable<Finding> {
  const config = spec.acceleratorConfig;
  if (!config) return;
  const problem = topologyProblem(config.type, config.topology);
  const implied = typeOfConfig(config);
  if (problem) {
    yield refusal(`spec.acceleratorConfig.topology is ${quote(config.topology)}, but ${problem}`);
  } else if (spec.acceleratorType && spec.acceleratorType !== implied) {
    yield refusal(
      `spec.acceleratorType is ${quote(spec.acceleratorType)}, but spec.acceleratorConfig (${config.type}, topology ${config.topology}) is a ${implied}. Remove one of them.`,
    );
  }
}

function* oneNetworkField({ spec }: Args): Iterable<Finding> {
  if (!spec.networkConfig || !spec.networkConfigs?.length) return;
  yield refusal(
    "spec.networkConfig and spec.networkConfigs are both set. Move the one network into the list, or remove the list.",
  );
}

function* references(args: Args): Iterable<Finding> {
  for (const [field, config] of networksOf(args)) {
    for (const key of ["networkRef", "subnetworkRef"] as const) {
      yield* checkReference(
        `${field}.${key}`,
        ifKnown(() => config[key]),
        args,
      );
    }
  }
  yield* checkReference("spec.serviceAccount.serviceAccountRef", args.spec.serviceAccount?.serviceAccountRef, args);
}

function* reservedOrCheap(args: Args): Iterable<Finding> {
  const { spec } = args;
  const setFields = (fields: Record<string, () => unknown>): string[] =>
    Object.entries(fields).flatMap(([field, read]) => (ifKnown(read) ? [field] : []));
  const [reserved] = setFields({
    "spec.schedulingConfig.reserved": () => spec.schedulingConfig?.reserved,
    "queued.reservationName": () => args.queued?.reservationName,
  });
  const cheap = setFields({
    "spec.schedulingConfig.preemptible": () => spec.schedulingConfig?.preemptible,
    "spec.schedulingConfig.spot": () => spec.schedulingConfig?.spot,
    "queued.spot": () => args.queued?.spot,
  });
  if (!reserved || cheap.length === 0) return;
  yield refusal(
    `${reserved} is set together with ${listOf(cheap)}, but reserved capacity is never preempted. Keep one of them.`,
  );
}

/** A disk and a reservation are in one zone, and a subnetwork is in one region. */
function* sameZone(args: Args): Iterable<Finding> {
  const { spec } = args;
  const bound: [string, string | undefined][] = [
    ...(ifKnown(() => spec.dataDisks?.map((disk) => ifKnown(() => disk.sourceDisk))) ?? []).map(
      (path, index): [string, string | undefined] => [`spec.dataDisks[${index}].sourceDisk`, path],
    ),
    ...networksOf(args).map(([field, config]): [string, string | undefined] => [
      `${field}.subnetworkRef.external`,
      ifKnown(() => config.subnetworkRef?.external),
    ]),
    ["queued.reservationName", ifKnown(() => args.queued?.reservationName)],
  ];
  const zones = [spec.location, ...(ifKnown(() => [...(args.fallbackZones ?? [])]) ?? [])];
  for (const [field, path] of bound) {
    const [, place] = /\/(?:zones|locations|regions)\/([^/]+)\//.exec(path ?? "") ?? [];
    const elsewhere = place && zones.find((zone) => zone !== place && regionOf(zone) !== place);
    if (!elsewhere) continue;
    const source = elsewhere === spec.location ? "spec.location is" : "fallbackZones has";
    yield refusal(
      `${field} is in ${place}, but ${source} ${quote(elsewhere)}, where it cannot be used. Change one of them.`,
    );
  }
}

export const rules: Rule<TpuVirtualMachineShape>[] = [
  someHardware,
  topology,
  oneNetworkField,
  references,
  reservedOrCheap,
  sameZone,
];

function* directOnly(args: Args, { previous }: Plan<TpuVirtualMachineShape>): Iterable<Finding> {
  const mode = args.mode ?? previous?.mode ?? (args.cluster?.renderYamlToDirectory ? "controller" : "direct");
  const ignored = (["queued", "fallbackZones"] as const).filter((field) => args[field] !== undefined);
  if (mode === "direct" || ignored.length === 0) return;
  yield refusal(
    `${listOf(ignored)} cannot be written in the object, so a controller would make another node than is asked for. Set mode: "direct", or remove that.`,
  );
}

function* queueWaits({ queued, fallbackZones }: Args): Iterable<Finding> {
  if (!queued || !fallbackZones?.length) return;
  yield warning(
    "fallbackZones is set together with queued, which waits out a stockout. Another zone is tried only if Google fails the request for lack of capacity.",
  );
}

function* expiredAlready({ queued }: Args, { previous }: Plan<TpuVirtualMachineShape>): Iterable<Finding> {
  const problem = !previous && queued?.validUntil && expiryProblem(queued.validUntil);
  if (problem) yield refusal(problem);
}

export const planRules: Rule<TpuVirtualMachineShape, Plan<TpuVirtualMachineShape>>[] = [
  directOnly,
  queueWaits,
  expiredAlready,
];
