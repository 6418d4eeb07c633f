/** A Kubernetes version. A vendor's suffix, as in `v1.33.7-2`, has no say in which of two is newer. */
export interface Version {
  major: number;
  minor: number;
  patch: number;
}

const VERSION = /^v?(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})(?:[-+~][0-9A-Za-z][-+~.0-9A-Za-z]*)?$/;

export function parseVersion(text: string | undefined): Version | undefined {
  const match = VERSION.exec(text ?? "");
  return match ? { major: Number(match[1]), minor: Number(match[2]), patch: Number(match[3]) } : undefined;
}

/** `1.33.7`, for `v1.33.7-2` too. Text that is no version is returned as it is. */
export function plainVersion(text: string): string {
  const version = parseVersion(text);
  return version ? `${version.major}.${version.minor}.${version.patch}` : text;
}

/** The same text, with or without the `v`. */
export function sameVersion(a: string, b: string): boolean {
  return a.replace(/^v/, "") === b.replace(/^v/, "");
}

/** Negative if `a` is the older. */
export function compareVersions(a: Version, b: Version): number {
  return a.major - b.major || a.minor - b.minor || a.patch - b.patch;
}

/** The first three numbers in what a program or a package calls its version, such as `1:1.7.24~ds1-6`. */
export function findVersionIn(text: string | undefined): string | undefined {
  return /\d+\.\d+\.\d+/.exec(text ?? "")?.[0];
}

/** Whether the text names a minor version, such as `2.1`, and so any of its patches. */
export function isMinorVersion(text: string): boolean {
  return /^v?\d+\.\d+$/.test(text) && parseVersion(`${text}.0`) !== undefined;
}

/** Both are plain. `wanted` may be a minor version. */
export function matchesVersion(version: string | undefined, wanted: string): boolean {
  return `${version}.`.startsWith(`${wanted}.`);
}

/** A minor version counts as its newest patch. */
export function isAtLeast(version: string, least: string): boolean {
  const [a, b] = [parseVersion(isMinorVersion(version) ? `${version}.9999` : version), parseVersion(least)];
  return a !== undefined && b !== undefined && compareVersions(a, b) >= 0;
}
