import { listOf, quote } from "../../../common/text";
import type { Mode } from "../../../framework/schema/arguments";
import { type Finding, type Plan, refusal, type Replacement, type Rule, warning } from "../../../framework/definition";
import { ifKnown } from "../../../framework/unknown";
import { findRecipeChanges, trimUserData } from "./recipe";
import type { Args, MachineTypes } from "./schema";

/** In base64 and with the rest of the plan, it stays well below the 1 MiB that a Secret holds. */
const MAX_USER_DATA_BYTES = 256 * 1024;
const DIRECT_ONLY = ["version", "image", "imageCatalog", "bootstrap", "forgetHost"] as const;

/** A value that is not known yet may turn out to be absent, so it counts as neither. */
const isGiven = (read: () => unknown): boolean => ifKnown(() => read() !== undefined && read() !== false) === true;

/** What is wrong with user data, as far as that shows without parsing it. It follows the name of the text. */
export function findUserDataProblem(userData: string): string | undefined {
  const kib = Math.ceil(Buffer.byteLength(userData) / 1024);
  if (kib * 1024 > MAX_USER_DATA_BYTES) {
    return `takes ${kib} KiB, above the limit of ${MAX_USER_DATA_BYTES / 1024} KiB. Put large files in the image, or fetch them at boot.`;
  }
  if (/^(## ?template: ?jinja *\n)?#cloud-config *(\n|$)/.test(trimUserData(userData))) return undefined;
  return 'does not begin with the line "#cloud-config". Give a cloud-config as plain text, and put any script in its runcmd.';
}

export function* argumentsOfMode(args: Args, mode: Mode): Iterable<Finding> {
  if (mode === "controller") {
    const given = DIRECT_ONLY.filter((name) => isGiven(() => args[name]));
    if (given.length === 0) return;
    yield refusal(
      `${listOf(given)} ${given.length === 1 ? "is" : "are"} set, but in controller mode the operator takes its ` +
        `instructions from the owning Machine. Remove ${given.length === 1 ? "it" : "them"}, or use direct mode on a cluster with no operator.`,
    );
    return;
  }
  if (isGiven(() => args.metadata.ownerReferences)) {
    yield refusal(
      'metadata.ownerReferences is set, but in direct mode an owner could delete the machine and leave its host claimed. Remove it, or set mode to "controller".',
    );
  }
  if (args.version === undefined && args.image === undefined) {
    yield refusal("version is missing, and direct mode must know what to install. Set version, or image.");
  }
}

/** The mode, where the arguments alone decide it. */
export function statedMode({ mode, cluster }: Args): Mode | undefined {
  return mode ?? (cluster?.renderYamlToDirectory ? "controller" : undefined);
}

function* suitStatedMode(args: Args): Iterable<Finding> {
  const mode = statedMode(args);
  if (mode) yield* argumentsOfMode(args, mode);
}

function* noProviderId({ spec }: Args): Iterable<Finding> {
  if (spec.providerID === undefined) return;
  yield refusal(
    `spec.providerID is ${quote(spec.providerID)}, but it is written once a host is claimed. Remove it. To get one particular host, use a pool of that host alone.`,
  );
}

function* oneImage(args: Args): Iterable<Finding> {
  if (args.image === undefined) return;
  for (const other of (["version", "imageCatalog"] as const).filter((name) => isGiven(() => args[name]))) {
    yield refusal(`image and ${other} are both set, but an image that is named is not looked up. Remove one of them.`);
  }
}

function* oneBootstrap({ bootstrap }: Args): Iterable<Finding> {
  if (bootstrap?.userData === undefined || bootstrap.secretName === undefined) return;
  yield refusal("bootstrap has both userData and secretName. Remove one of them.");
}

function* usableUserData({ bootstrap }: Args): Iterable<Finding> {
  const problem = bootstrap?.userData === undefined ? undefined : findUserDataProblem(bootstrap.userData);
  if (problem) yield refusal(`bootstrap.userData ${problem}`);
}

export function wipeRefusal(changes: string[], host: string): string {
  return `${listOf(changes)}, which wipes the host ${quote(host)}. Set allowWipe to true, or undo the change.`;
}

/** The changes that replace the machine. */
function moves(args: Args, before: Args): string[] {
  const fields: Record<string, (args: Args) => string | undefined> = {
    "spec.machineInventoryPoolRef.name": ({ spec }) => spec.machineInventoryPoolRef.name,
    "metadata.name": ({ metadata }) => metadata.name,
    "metadata.namespace": ({ metadata }) => metadata.namespace,
    "cluster.renderYamlToDirectory": ({ cluster }) => cluster?.renderYamlToDirectory,
  };
  return Object.entries(fields).flatMap(
    ([path, read]) =>
      ifKnown(() =>
        read(args) === read(before) ? [] : `${path} changes from ${quote(read(before))} to ${quote(read(args))}`,
      ) ?? [],
  );
}

function* guardWipe(args: Args, { previous }: Plan<MachineTypes>): Iterable<Finding> {
  const host = previous?.status?.machineInventoryRef?.name;
  if (!previous || host === undefined || moves(args, previous.args).length > 0) return;
  const installed = ifKnown(() => args.mode ?? previous.mode) === "direct" ? previous.memory.installed : undefined;
  const edited = findRecipeChanges(args, installed);
  if (edited.length === 0) return;
  yield args.allowWipe
    ? warning(`${listOf(edited)}, so the host ${quote(host)} is drained, wiped and installed again.`)
    : refusal(wipeRefusal(edited, host));
}

/** What a replacement does to the old machine's host. It follows "so". */
export function describeGivingUp(host: string): string {
  return `the host ${quote(host)} is drained and given up, and wiped by the next machine that takes it`;
}

function* guardReplacement(args: Args, { previous, forced }: Replacement<MachineTypes>): Iterable<Finding> {
  const host = previous.status?.machineInventoryRef?.name;
  if (host === undefined) return;
  const moved = moves(args, previous.args);
  const causes = moved.length > 0 ? moved : ["It is replaced"];
  yield forced || args.allowWipe
    ? warning(`${listOf(causes)}, so ${describeGivingUp(host)}.`)
    : refusal(wipeRefusal(causes, host));
}

export const rules: Rule<MachineTypes>[] = [suitStatedMode, noProviderId, oneImage, oneBootstrap, usableUserData];
export const planRules: Rule<MachineTypes, Plan<MachineTypes>>[] = [guardWipe];
export const replaceRules: Rule<MachineTypes, Replacement<MachineTypes>>[] = [guardReplacement];
