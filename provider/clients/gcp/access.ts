// Choosing how to sign in, in the order of Pulumi's Google Cloud provider. All of it is pure.

/** What a program says of how to sign in. */
export interface GcpAccess {
  /** A key file's content or path. */
  credentials?: string;
  /** A token, or the path of a file that holds one. */
  accessToken?: string;
  impersonateServiceAccount?: string;
  impersonateServiceAccountDelegates?: string[];
  billingProject?: string;
  userProjectOverride?: boolean;
}

export interface AccessContext {
  /** The project that is asked about. */
  project?: string;
  /** The settings come from the state and not from a running program, so a token in them has probably expired. */
  isSaved?: boolean;
}

export interface Login {
  kind: "key" | "token";
  /** The setting that it comes from, for messages. */
  source: string;
  value: string;
}

export interface SignIn {
  /** Absent for Application Default Credentials. */
  login?: Login;
  /** For when there are no Application Default Credentials either. */
  lastResort?: Login;
  impersonate?: { account: string; delegates: string[] };
  quotaProject?: string;
}

export const KEY_ARGUMENT = "gcp.credentials (the gcp:credentials stack config)";
const TOKEN_ARGUMENT = "gcp.accessToken (the gcp:accessToken stack config)";
const KEY_VARIABLES = ["GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON"];
const PROJECT_VARIABLES = ["GOOGLE_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"];

export function findAmbientProject(env: NodeJS.ProcessEnv): string | undefined {
  return PROJECT_VARIABLES.map((name) => env[name]?.trim()).find(Boolean);
}

/** The spellings that Go takes for true. */
export const isTrue = (text: string = ""): boolean => /^(1|t|true)$/i.test(text.trim());

const loginOf = (kind: Login["kind"], source: string, value: string | undefined): Login | undefined =>
  value ? { kind, source, value } : undefined;

export function chooseSignIn(access: GcpAccess, { project, isSaved }: AccessContext, env: NodeJS.ProcessEnv): SignIn {
  const token = loginOf("token", TOKEN_ARGUMENT, access.accessToken);
  const logins = [
    isSaved ? undefined : token,
    loginOf("key", KEY_ARGUMENT, access.credentials),
    loginOf("token", "GOOGLE_OAUTH_ACCESS_TOKEN", env.GOOGLE_OAUTH_ACCESS_TOKEN),
    ...KEY_VARIABLES.map((name) => loginOf("key", name, env[name])),
  ];
  const account = access.impersonateServiceAccount || env.GOOGLE_IMPERSONATE_SERVICE_ACCOUNT?.trim();
  const delegates = (access.impersonateServiceAccountDelegates ?? []).map((delegate) =>
    delegate.includes("/") ? delegate : `projects/-/serviceAccounts/${delegate}`,
  );
  const overrides = access.userProjectOverride ?? isTrue(env.USER_PROJECT_OVERRIDE);
  return {
    login: logins.find(Boolean),
    lastResort: isSaved ? token : undefined,
    impersonate: account ? { account, delegates } : undefined,
    quotaProject: overrides ? access.billingProject || env.GOOGLE_BILLING_PROJECT?.trim() || project : undefined,
  };
}
