import { listOf } from "../../common/text";

/** What a program says of how to sign in. */
export interface GcpAccess {
  /** A key file's content or path. */
  credentials?: string;
  /** The keys of the stack config that choose an identity in a way that this package cannot follow. */
  unsupportedConfig?: string[];
}

const IMPERSONATION =
  "To impersonate, run `gcloud auth application-default login --impersonate-service-account EMAIL`.";
const KEY =
  "Give a key in the gcp:credentials stack config or in GOOGLE_CREDENTIALS, or use Application Default Credentials.";

/**
 * Why signing in would give another identity than the one that Pulumi's Google Cloud provider would use, with the way
 * out. There the stack config comes first, then a token, then a key from the environment, and impersonation wraps any
 * of them. A setting that is outranked does no harm.
 */
export function findUnsupportedCredentials(
  { credentials, unsupportedConfig = [] }: GcpAccess,
  env: NodeJS.ProcessEnv,
): string | undefined {
  const variables = [
    "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT",
    ...(credentials ? [] : ["GOOGLE_OAUTH_ACCESS_TOKEN"]),
    ...(credentials || env.GOOGLE_CREDENTIALS ? [] : ["GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON"]),
  ].filter((name) => env[name]);
  const settings = [...unsupportedConfig, ...variables];
  if (settings.length === 0) return undefined;
  const [verb, pronoun] = settings.length > 1 ? ["are", "them"] : ["is", "it"];
  const remove =
    unsupportedConfig.length > 0
      ? `Remove ${pronoun}, or give this resource a key in gcp.credentials, and run \`pulumi up\`, which saves that for refresh and destroy.`
      : `Unset ${pronoun}.`;
  const instead = settings.some((name) => /impersonate/i.test(name)) ? IMPERSONATION : KEY;
  return `${listOf(settings)} ${verb} set, but this package cannot sign in that way, and will not act as another identity. ${remove} ${instead}`;
}
