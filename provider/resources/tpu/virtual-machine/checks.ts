import { regionOf } from "../../../clients/gcp/names";
import { formatPath, type Path, valueAt } from "../../../common/json";
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error, warning } from "../../../framework/diagnostics";
import type { Check } from "../../../framework/resource-type";
import { ifKnown } from "../../../framework/unknown";
import { acceleratorTypeOfConfig, findTopologyProblem, sizeOf } from "../accelerators";
import { checkReference } from "../checks";
import type { DeployCheck, Reference } from "../types";
import type { Args, TpuVirtualMachineTypes } from "./schema";
import { sliceChecks } from "./slice-checks";

/** The value at `path`, or `undefined` if it is not known yet. */
const knownValueAt = (args: Args, path: Path): unknown => ifKnown(() => valueAt(args, path));

function itemPaths(args: Args, list: Path): Path[] {
  const items = (knownValueAt(args, list) ?? []) as unknown[];
  return [...items.keys()].map((index) => [...list, index]);
}

const networkPaths = (args: Args): Path[] => [
  ["spec", "networkConfig"],
  ...itemPaths(args, ["spec", "networkConfigs"]),
];

function* checkHasHardware({ spec }: Args): Iterable<Diagnostic> {
  if (spec.acceleratorType || spec.acceleratorConfig) return;
  yield error(
    ["spec", "acceleratorType"],
    'spec.acceleratorType is missing. Set it, as in "v5litepod-8", or set spec.acceleratorConfig.',
  );
}

function* checkTopology({ spec }: Args): Iterable<Diagnostic> {
  const config = spec.acceleratorConfig;
  if (!config) return;
  const problem = findTopologyProblem(config.type, config.topology);
  const implied = acceleratorTypeOfConfig(config);
  if (problem) {
    yield error(
      ["spec", "acceleratorConfig", "topology"],
      `spec.acceleratorConfig.topology is ${quote(config.topology)}, but ${problem}`,
    );
  } else if (spec.acceleratorType && spec.acceleratorType !== implied) {
    yield error(
      ["spec", "acceleratorType"],
      `spec.acceleratorType is ${quote(spec.acceleratorType)}, but spec.acceleratorConfig (${config.type}, topology ${config.topology}) is a ${implied}. Remove one of them.`,
    );
  }
}

function* checkOneNetworkField({ spec }: Args): Iterable<Diagnostic> {
  if (!spec.networkConfig || !spec.networkConfigs?.length) return;
  yield error(
    ["spec", "networkConfigs"],
    "spec.networkConfig and spec.networkConfigs are both set. Move the one network into the list, or remove the list.",
  );
}

function* checkReferences(args: Args): Iterable<Diagnostic> {
  const paths = [
    ...networkPaths(args).flatMap((path) => ["networkRef", "subnetworkRef"].map((key) => [...path, key])),
    ["spec", "serviceAccount", "serviceAccountRef"],
  ];
  for (const path of paths) yield* checkReference(path, knownValueAt(args, path) as Reference | undefined, args);
}

const RESERVED: Path[] = [
  ["spec", "schedulingConfig", "reserved"],
  ["queued", "reservationName"],
];
const PREEMPTIBLE: Path[] = [
  ["spec", "schedulingConfig", "preemptible"],
  ["spec", "schedulingConfig", "spot"],
  ["queued", "spot"],
];

function* checkReservedIsNotPreemptible(args: Args): Iterable<Diagnostic> {
  const reserved = RESERVED.find((path) => knownValueAt(args, path));
  const preemptible = PREEMPTIBLE.filter((path) => knownValueAt(args, path)).map(formatPath);
  if (!reserved || preemptible.length === 0) return;
  yield error(
    reserved,
    `${formatPath(reserved)} is set together with ${listOf(preemptible)}, but reserved capacity is never preempted. Keep one of them.`,
  );
}

/** A disk and a reservation are in one zone, and a subnetwork is in one region. */
function* checkSameLocation(args: Args): Iterable<Diagnostic> {
  const { spec } = args;
  const paths = [
    ...itemPaths(args, ["spec", "dataDisks"]).map((path) => [...path, "sourceDisk"]),
    ...networkPaths(args).map((path) => [...path, "subnetworkRef", "external"]),
    ["queued", "reservationName"],
  ];
  const zones = [spec.location, ...(ifKnown(() => [...(args.fallbackZones ?? [])]) ?? [])];
  for (const path of paths) {
    const name = knownValueAt(args, path) as string | undefined;
    const [, location] = /\/(?:zones|locations|regions)\/([^/]+)\//.exec(name ?? "") ?? [];
    const elsewhere = location && zones.find((zone) => zone !== location && regionOf(zone) !== location);
    if (!elsewhere) continue;
    const source = elsewhere === spec.location ? "spec.location is" : "fallbackZones has";
    yield error(
      path,
      `${formatPath(path)} is in ${location}, but ${source} ${quote(elsewhere)}, where it cannot be used. Change one of them.`,
    );
  }
}

function* checkDisksCanBeShared({ spec, slices = 1 }: Args): Iterable<Diagnostic> {
  const workers = (sizeOf(spec)?.workers ?? 1) * slices;
  for (const [index, { mode }] of (workers > 1 ? (spec.dataDisks ?? []) : []).entries()) {
    if (mode !== "READ_WRITE") continue;
    yield error(
      ["spec", "dataDisks", index, "mode"],
      `spec.dataDisks[${index}].mode is "READ_WRITE", which Google allows on one worker only, and this slice has ${workers}. Write "READ_ONLY".`,
    );
  }
}

/** The value is not quoted, since it may be the private key. */
function* checkPublicKeys({ sshKeys = [] }: Args): Iterable<Diagnostic> {
  for (const [index, { publicKey }] of sshKeys.entries()) {
    if (/^(ssh|ecdsa|sk)-\S+ +[A-Za-z0-9+/]+=*( .*)?$/.test(publicKey.trim())) continue;
    yield error(
      ["sshKeys", index, "publicKey"],
      `sshKeys[${index}].publicKey is not one public key. Give the content of a .pub file, as in "ssh-ed25519 AAAA…".`,
    );
  }
}

export const virtualMachineChecks: Check<TpuVirtualMachineTypes>[] = [
  checkHasHardware,
  checkTopology,
  checkOneNetworkField,
  checkReferences,
  checkReservedIsNotPreemptible,
  checkSameLocation,
  checkDisksCanBeShared,
  checkPublicKeys,
  ...sliceChecks,
];

const checkDirectOnlyFields: DeployCheck<Args> = function* ({ args, mode }) {
  const defaults: Partial<Args> = { slices: 1, replacement: "deleteFirst" };
  const fields = ["queued", "fallbackZones", "sshKeys", "slices", "replacement"] as const;
  const ignored = fields.filter((field) => args[field] !== undefined && args[field] !== defaults[field]);
  if ((args.mode ?? mode) === "direct" || ignored.length === 0) return;
  yield error(
    ignored.slice(0, 1),
    `${listOf(ignored)} cannot be written in the object, so a controller would make another node than is asked for. Set mode: "direct", or remove that.`,
  );
};

const warnOfQueuedFallback: DeployCheck<Args> = function* ({ args: { queued, slices = 1, fallbackZones } }) {
  if ((!queued && slices === 1) || !fallbackZones?.length) return;
  yield warning(
    ["fallbackZones"],
    `fallbackZones is set together with ${queued ? "queued" : "slices"}, which waits out a stockout. Another zone is tried only if Google refuses or fails the request.`,
  );
};

const warnOfOsLogin: DeployCheck<Args> = function* ({ args: { spec, sshKeys } }) {
  if (!sshKeys?.length || spec.metadata?.["enable-oslogin"]?.toUpperCase() !== "TRUE") return;
  yield warning(["sshKeys"], "sshKeys has no effect while spec.metadata has enable-oslogin: TRUE. Remove one of them.");
};

export const virtualMachineDeployChecks = [checkDirectOnlyFields, warnOfOsLogin, warnOfQueuedFallback];
