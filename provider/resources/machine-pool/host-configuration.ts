// What `setup.files` and `setup.configure` ask of a host, and how that differs from what it has run.
import { ifKnown } from "../../framework/unknown";
import type { PoolArgs } from "./schema";
import { slowDigest } from "./software";

type Setup = PoolArgs["setup"];
export type HostFile = NonNullable<NonNullable<Setup>["files"]>[number];

/** What a host has run, as digests. None depends on the pool, so they hold for a host that moves or is adopted. */
export interface HostConfiguration {
  /** By path. */
  files: Record<string, string>;
  /** Of the script and its revision. */
  script?: string;
  /** A rollout has begun on the host, and has not put it back in service. */
  unfinished?: boolean;
}

export interface ConfigurationChange {
  /** Paths. */
  written: string[];
  dropped: string[];
  runsScript: boolean;
  drains: boolean;
  reboots: boolean;
  /** The host has run all of it, and someone has edited its files since. They are written again, and that is all. */
  onlyRepairs?: boolean;
  /** The script and the reboot may be behind it. */
  isResumed?: boolean;
  /** It hangs on a value that is not known yet. */
  isUncertain?: boolean;
}

/** A script as Windows saves it would fail at its first line. */
export const unixText = (text: string): string => text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");

/** In four digits. */
export const modeOf = ({ mode = "0600" }: HostFile): string => mode.padStart(4, "0");

/** A plan asks once for each host, and even finding a large text among the known digests takes time. */
const fileDigests = new WeakMap<HostFile, string>();

function digestFile(file: HostFile): string {
  const digest =
    fileDigests.get(file) ?? slowDigest(file.content, JSON.stringify([file.path, modeOf(file), file.owner ?? ""]));
  fileDigests.set(file, digest);
  return digest;
}

function digestScript(setup: Setup): string | undefined {
  const { script = "", revision = "" } = setup?.configure ?? {};
  return script || revision ? slowDigest(JSON.stringify([unixText(script), revision]), "setup.configure") : undefined;
}

export function wantedConfiguration(setup: Setup): HostConfiguration {
  const files = (setup?.files ?? []).map((file) => [file.path, digestFile(file)] as const);
  return { files: Object.fromEntries(files), script: digestScript(setup) };
}

/** `undefined` if the host has nothing to do. A script that has left the program is not undone. */
export function findConfigurationChange(
  setup: Setup,
  running: HostConfiguration = { files: {} },
  editedFiles: string[] = [],
): ConfigurationChange | undefined {
  const paths = ifKnown(() => (setup?.files ?? []).map(({ path }) => path));
  // Each is `undefined` where that is not known.
  const fileChanges = paths?.map((path, at) =>
    path in running.files ? ifKnown(() => digestFile(setup?.files?.[at] as HostFile) !== running.files[path]) : true,
  );
  const scriptChanges = ifKnown(() => ![undefined, running.script].includes(digestScript(setup)));
  const dropped = Object.keys(running.files).filter((path) => paths?.includes(path) === false);
  const written = paths?.filter((path, at) => fileChanges?.[at] !== false || editedFiles.includes(path)) ?? [];
  const changes = [...(fileChanges ?? [undefined]), scriptChanges, dropped.length > 0, running.unfinished === true];

  if (changes.every((change) => change === false)) {
    const repair = { written, dropped, runsScript: false, drains: false, reboots: false, onlyRepairs: true };
    return written.length > 0 ? repair : undefined;
  }
  return {
    written,
    dropped,
    runsScript: ifKnown(() => Boolean(setup?.configure?.script)) ?? true,
    drains: ifKnown(() => setup?.configure?.drain) ?? true,
    reboots: ifKnown(() => setup?.configure?.reboot === true) ?? true,
    isResumed: running.unfinished,
    isUncertain: !changes.includes(true),
  };
}

/** For a host that may have run none of it. */
export function findPossibleChange(setup: Setup): ConfigurationChange | undefined {
  const change = findConfigurationChange(setup);
  return change && { ...change, isUncertain: true };
}

/** What a reset does. */
export function findDroppedFiles(running: HostConfiguration | undefined): ConfigurationChange | undefined {
  const dropped = Object.keys(running?.files ?? {});
  return dropped.length > 0 ? { written: [], dropped, runsScript: false, drains: false, reboots: false } : undefined;
}
