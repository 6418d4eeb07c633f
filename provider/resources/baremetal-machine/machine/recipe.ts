import { createHash } from "node:crypto";
import type { Path } from "../../../common/json";
import { quote } from "../../../common/text";
import { overlaps, SECRET_PLACEHOLDER } from "../../../framework/schema/secrets";
import { ifKnown } from "../../../framework/unknown";
import type { Args } from "./schema";

/** What decides the contents of a host. It is stored in the clear, so user data and secret values are only digests. */
export interface Recipe {
  image: string;
  /** Absent when the image was named. */
  version?: string;
  secretName?: string;
  /** Absent when we wrote the user data ourselves. */
  userData?: string;
}

export const BOOTSTRAP_TOKEN = /\b[a-z0-9]{6}\.[a-z0-9]{16}\b/g;

export function sha256(content: string | Buffer): string {
  return createHash("sha256").update(content).digest("hex");
}

const DIGEST_PREFIX = `${SECRET_PLACEHOLDER} sha256:`;

export const isSecretDigest = (text: string): boolean => text.startsWith(DIGEST_PREFIX);
const hide = (text: string): string => (isSecretDigest(text) ? text : DIGEST_PREFIX + sha256(text));

/** A value of a recipe as messages and the status tell it. */
export const displayValue = (text: string): string => (isSecretDigest(text) ? SECRET_PLACEHOLDER : text);

/** Compares values of which either may be a digest. */
export function sameText(a: string, b: string | undefined): boolean {
  return b !== undefined && hide(a) === hide(b);
}

/** The recipe with a digest in place of each value that the program passes as a secret. */
export function withoutSecrets(recipe: Recipe, secretPaths: readonly Path[]): Recipe {
  const isSecret = (...path: Path): boolean => secretPaths.some((secret) => overlaps(path, secret));
  const { image, version, secretName } = recipe;
  return {
    ...recipe,
    ...(version === undefined && isSecret("image") && { image: hide(image) }),
    ...(secretName !== undefined && isSecret("bootstrap", "secretName") && { secretName: hide(secretName) }),
  };
}

/** The text as cloud-init reads it, however it was saved. */
export function trimUserData(userData: string): string {
  return userData.replace(/\r\n?/g, "\n").trimStart();
}

/** A new token alone is no reason to reinstall a host, so it does not count. */
export function userDataDigestOf(userData: string): string {
  const tokenAfterItsName = new RegExp(`(?<=token["'\\\\]*[:= ]\\s*["'\\\\]*)${BOOTSTRAP_TOKEN.source}`, "gi");
  return sha256(trimUserData(userData).trimEnd().replace(tokenAfterItsName, "token"));
}

export function sameVersion(a: string, b: string): boolean {
  return a.replace(/^v/, "") === b.replace(/^v/, "");
}

/** A clause such as `version changes from "v1.34.3" to "v1.34.4"`, if the arguments ask for another image. */
export function describeImageChange({ image, version }: Args, installed: Recipe): string | undefined {
  if (image !== undefined) {
    if (sameText(image, installed.image)) return undefined;
    return `image changes from ${quote(displayValue(installed.image))} to ${quote(image)}`;
  }
  if (version === undefined || sameVersion(version, installed.version ?? "")) return undefined;
  return `version changes from ${quote(installed.version ?? displayValue(installed.image))} to ${quote(version)}`;
}

function describeBootstrapChange({ bootstrap }: Args, installed: Recipe): string | undefined {
  const { secretName, userData } = bootstrap ?? {};
  if (secretName !== undefined) {
    if (sameText(secretName, installed.secretName)) return undefined;
    return `bootstrap.secretName changes from ${quote(installed.secretName && displayValue(installed.secretName))} to ${quote(secretName)}`;
  }
  if (userData !== undefined)
    return userDataDigestOf(userData) === installed.userData ? undefined : "bootstrap.userData changes";
  return installed.userData === undefined ? undefined : "bootstrap is removed";
}

/** How the arguments differ from what a host has. One that is not known yet is left out. */
export function findRecipeChanges(args: Args, installed: Recipe | undefined): string[] {
  return [describeImageChange, describeBootstrapChange].flatMap(
    (find) => (installed && ifKnown(() => find(args, installed))) ?? [],
  );
}

/** Two ways of asking for the same contents. */
export function sameContents(a: Recipe, b: Recipe): boolean {
  return sameText(a.image, b.image) && a.userData === b.userData;
}
