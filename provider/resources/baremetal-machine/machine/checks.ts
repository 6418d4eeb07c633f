// The checks of a machine's own arguments.
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import type { Check } from "../../../framework/resource-type";
import type { Mode } from "../../../framework/schema/arguments";
import { ifKnown } from "../../../framework/unknown";
import { trimUserData } from "./recipe";
import type { Args, MachineTypes } from "./schema";

/** In base64 and with the rest of the plan, it stays well below the 1 MiB that a Secret holds. */
const MAX_USER_DATA_BYTES = 256 * 1024;
const DIRECT_ONLY = ["version", "image", "imageCatalog", "bootstrap", "forgetHost"] as const;

/** A value that is not known yet may turn out to be absent, so it counts as neither. */
const isGiven = (read: () => unknown): boolean => ifKnown(() => read() !== undefined && read() !== false) === true;

/** What is wrong with user data, as far as that shows without a YAML parser. A clause that follows the text's name. */
export function findUserDataProblem(userData: string): string | undefined {
  const kib = Math.ceil(Buffer.byteLength(userData) / 1024);
  if (kib * 1024 > MAX_USER_DATA_BYTES) {
    return `takes ${kib} KiB, above the limit of ${MAX_USER_DATA_BYTES / 1024} KiB. Put large files in the image, or fetch them at boot.`;
  }
  if (/^(## ?template: ?jinja *\n)?#cloud-config *(\n|$)/.test(trimUserData(userData))) return undefined;
  return 'does not begin with the line "#cloud-config". Give a cloud-config as plain text, and put any script in its runcmd.';
}

export function* checkArgumentsOfMode(args: Args, mode: Mode): Iterable<Diagnostic> {
  if (mode === "controller") {
    const given = DIRECT_ONLY.filter((name) => isGiven(() => args[name]));
    if (given.length === 0) return;
    yield error(
      given.slice(0, 1),
      `${listOf(given)} ${given.length === 1 ? "is" : "are"} set, but in controller mode the operator takes its ` +
        `instructions from the owning Machine. Remove ${given.length === 1 ? "it" : "them"}, or use direct mode on a cluster with no operator.`,
    );
    return;
  }
  if (isGiven(() => args.metadata.ownerReferences)) {
    yield error(
      ["metadata", "ownerReferences"],
      'metadata.ownerReferences is set, but in direct mode an owner could delete the machine and leave its host claimed. Remove it, or set mode to "controller".',
    );
  }
  if (args.version === undefined && args.image === undefined) {
    yield error(["version"], "version is missing, and direct mode must know what to install. Set version, or image.");
  }
}

/** The mode, where the arguments alone decide it. */
export function statedModeOf({ mode, cluster }: Args): Mode | undefined {
  return mode ?? (cluster?.renderYamlToDirectory ? "controller" : undefined);
}

function* checkStatedMode(args: Args): Iterable<Diagnostic> {
  const mode = statedModeOf(args);
  if (mode) yield* checkArgumentsOfMode(args, mode);
}

function* checkNoProviderId({ spec }: Args): Iterable<Diagnostic> {
  if (spec.providerID === undefined) return;
  yield error(
    ["spec", "providerID"],
    `spec.providerID is ${quote(spec.providerID)}, but it is written once a host is claimed. Remove it. To get one particular host, use a pool of that host alone.`,
  );
}

function* checkOneImage(args: Args): Iterable<Diagnostic> {
  if (args.image === undefined) return;
  for (const other of (["version", "imageCatalog"] as const).filter((name) => isGiven(() => args[name]))) {
    yield error(
      [other],
      `image and ${other} are both set, but an image that is named is not looked up. Remove one of them.`,
    );
  }
}

function* checkOneBootstrap({ bootstrap }: Args): Iterable<Diagnostic> {
  if (bootstrap?.userData === undefined || bootstrap.secretName === undefined) return;
  yield error(["bootstrap"], "bootstrap has both userData and secretName. Remove one of them.");
}

function* checkUserDataFormat({ bootstrap }: Args): Iterable<Diagnostic> {
  const problem = bootstrap?.userData === undefined ? undefined : findUserDataProblem(bootstrap.userData);
  if (problem) yield error(["bootstrap", "userData"], `bootstrap.userData ${problem}`);
}

export const checks: Check<MachineTypes>[] = [
  checkStatedMode,
  checkNoProviderId,
  checkOneImage,
  checkOneBootstrap,
  checkUserDataFormat,
];
