import { createHash } from "node:crypto";
import { z } from "zod";
import { sameVersion } from "../../../clients/kubernetes/nodes/versions";
import type { Path } from "../../../common/json";
import { quote } from "../../../common/text";
import { overlaps, SECRET_PLACEHOLDER } from "../../../framework/schema/secrets";
import { ifKnown } from "../../../framework/unknown";

export const recipeSchema = z.object({
  image: z.string(),
  /** Absent when the image was named. */
  version: z.string().optional(),
  secretName: z.string().optional(),
  /** Absent when we wrote the user data ourselves. */
  userData: z.string().optional(),
});

/** The image and user data of a host. It is stored in the clear, so user data and secret values are only digests. */
export type Recipe = z.output<typeof recipeSchema>;

/** The arguments of a machine that decide its recipe. */
interface RecipeArgs {
  image?: string;
  version?: string;
  bootstrap?: { userData?: string; secretName?: string };
}

/** An argument, and a clause such as `version changes from "v1.34.3" to "v1.34.4"`. */
export interface RecipeChange {
  path: Path;
  message: string;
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

export function findImageChange({ image, version }: RecipeArgs, installed: Recipe): RecipeChange | undefined {
  if (image !== undefined) {
    if (sameText(image, installed.image)) return undefined;
    return {
      path: ["image"],
      message: `image changes from ${quote(displayValue(installed.image))} to ${quote(image)}`,
    };
  }
  if (version === undefined || sameVersion(version, installed.version ?? "")) return undefined;
  const before = installed.version ?? displayValue(installed.image);
  return { path: ["version"], message: `version changes from ${quote(before)} to ${quote(version)}` };
}

export function findBootstrapChange({ bootstrap }: RecipeArgs, installed: Recipe): RecipeChange | undefined {
  const { secretName, userData } = bootstrap ?? {};
  if (secretName !== undefined) {
    if (sameText(secretName, installed.secretName)) return undefined;
    const before = installed.secretName && displayValue(installed.secretName);
    const message = `bootstrap.secretName changes from ${quote(before)} to ${quote(secretName)}`;
    return { path: ["bootstrap", "secretName"], message };
  }
  if (userData !== undefined) {
    if (userDataDigestOf(userData) === installed.userData) return undefined;
    return { path: ["bootstrap", "userData"], message: "bootstrap.userData changes" };
  }
  return installed.userData === undefined ? undefined : { path: ["bootstrap"], message: "bootstrap is removed" };
}

/** How the arguments differ from what a host has. One that is not known yet is left out. */
export function findRecipeChanges(args: RecipeArgs, installed: Recipe | undefined): RecipeChange[] {
  if (!installed) return [];
  return [findImageChange, findBootstrapChange].flatMap((find) => ifKnown(() => find(args, installed)) ?? []);
}

/** Whether two recipes come to the same image and user data, however they name them. */
export function sameContents(a: Recipe, b: Recipe): boolean {
  return sameText(a.image, b.image) && a.userData === b.userData;
}
