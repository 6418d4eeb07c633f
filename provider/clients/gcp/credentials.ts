import { type AuthClient, GoogleAuth, Impersonated, type JWTInput, OAuth2Client } from "google-auth-library";
import { existsSync, readFileSync } from "node:fs";
import { codeOf, messageOf } from "../../common/errors";
import { isPlainObject } from "../../common/json";
import { decodeText, expandHome } from "../../common/text";
import { withTimeout } from "../../common/wait";
import { KEY_ARGUMENT, type Login, type SignIn } from "./access";
import { CREDENTIALS_HINT, TpuError } from "./errors";

const SCOPES = ["https://www.googleapis.com/auth/cloud-platform"];
/** With a project id the library does not go looking for one. Each request names its own. */
const NO_PROJECT = "-";
const REQUEST_TIMEOUT_MS = 20_000;

const isContent = (credentials: string): boolean => credentials.trimStart().startsWith("{");
const readText = (path: string): string => decodeText(readFileSync(expandHome(path.trim())));

/** No message repeats the value: what looks like a path may be a key that lost its shape. */
function unusableKeyError(source: string, problem: string): TpuError {
  const saving = source === KEY_ARGUMENT ? " Refresh and destroy use the value that the last `pulumi up` saved." : "";
  return new TpuError(
    `${source} ${problem}. Give the JSON of a Google key file, or that file's path.${saving}`,
    "credentials",
  );
}

function readKey({ value, source }: Login): JWTInput {
  let key: unknown;
  try {
    key = JSON.parse((isContent(value) ? value : readText(value)).trim());
  } catch (error) {
    const code = codeOf(error);
    if (typeof code === "string")
      throw unusableKeyError(source, `is neither JSON nor a file that can be read (${code})`);
  }
  if (!isPlainObject(key)) throw unusableKeyError(source, "is not valid JSON");
  return key;
}

function readToken({ value, source }: Login): string {
  const unusable = new TpuError(
    `${source} is neither a token nor a readable file that holds one. Give what \`gcloud auth print-access-token\` prints.`,
    "credentials",
  );
  let token = value.trim();
  try {
    if (existsSync(expandHome(token))) token = readText(token).trim();
  } catch {
    throw unusable;
  }
  if (!/^\w[\w.~+/=-]*$/.test(token)) throw unusable;
  return token;
}

function tokenClient(token: string): AuthClient {
  const client = new OAuth2Client();
  client.setCredentials({ access_token: token });
  return client;
}

function keyClient(credentials: JWTInput | undefined): Promise<AuthClient> {
  const clientOptions = { transporterOptions: { timeout: REQUEST_TIMEOUT_MS } };
  return new GoogleAuth({ scopes: SCOPES, projectId: NO_PROJECT, credentials, clientOptions }).getClient();
}

async function openLogin({ login, lastResort }: SignIn): Promise<AuthClient> {
  if (login?.kind === "token") return tokenClient(readToken(login));
  const key = login && readKey(login);
  try {
    return await keyClient(key);
  } catch (error) {
    if (login) throw unusableKeyError(login.source, `is not a Google key (${messageOf(error)})`);
    const areAbsent = /Could not load the default/.test(messageOf(error));
    if (areAbsent && lastResort) return tokenClient(readToken(lastResort));
    const why = areAbsent ? "" : ` ${messageOf(error)}`;
    throw new TpuError(`No Google credentials were found. ${CREDENTIALS_HINT}${why}`, "credentials");
  }
}

const authOf = (client: AuthClient): GoogleAuth =>
  new GoogleAuth({ authClient: client as never, projectId: NO_PROJECT });

/** Reads the credentials. It asks for no token yet. */
export async function authenticate(signIn: SignIn): Promise<GoogleAuth> {
  const { impersonate, quotaProject } = signIn;
  const sourceClient = await openLogin(signIn);
  const client = impersonate
    ? new Impersonated({
        sourceClient,
        targetPrincipal: impersonate.account,
        delegates: impersonate.delegates,
        targetScopes: SCOPES,
      })
    : sourceClient;
  if (quotaProject) client.quotaProjectId = quotaProject;
  return authOf(client);
}

/** For an emulator. Without an `auth` of some kind, the client would search for credentials. */
export const anonymousAuth = (): GoogleAuth => authOf(tokenClient("none"));

/**
 * Gets a token, unless the last one is still good. Left to gRPC, a failure would lose its HTTP status, which alone
 * tells a busy token server from bad credentials.
 */
export async function renewToken(auth: GoogleAuth, { impersonate }: SignIn, timeoutMs: number): Promise<void> {
  const silence = (): Error => Object.assign(new Error("no answer"), { code: "ETIMEDOUT" });
  try {
    await withTimeout(auth.getAccessToken(), timeoutMs, silence);
  } catch (error) {
    const { status = 0 } = error as { status?: number };
    const text = messageOf(error);
    const isCutOff = /\bE(CONN|NOTFOUND|TIMEDOUT|AI_AGAIN|PIPE|\w+UNREACH)|network timeout/.test(
      `${String(codeOf(error))} ${text}`,
    );
    if (isCutOff || status === 408 || status === 429 || status >= 500) {
      const cause = status ? `HTTP ${status}` : text;
      throw new TpuError(`Google gives no token now (${cause}). Check the connection, and try again.`, "transient");
    }
    const nextStep =
      impersonate && status === 403
        ? `Grant the account that signs in roles/iam.serviceAccountTokenCreator on ${impersonate.account}.`
        : CREDENTIALS_HINT;
    throw new TpuError(`Google refuses the credentials. ${nextStep} Google says: ${text}`, "credentials");
  }
}
