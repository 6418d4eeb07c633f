import { GoogleAuth, type JWTInput, OAuth2Client } from "google-auth-library";
import { readFileSync } from "node:fs";
import { codeOf, messageOf } from "../../common/errors";
import { isPlainObject } from "../../common/json";
import { decodeText, expandHome } from "../../common/text";
import { CREDENTIALS_HINT, TpuError } from "./errors";

const SCOPES = ["https://www.googleapis.com/auth/cloud-platform"];
const ARGUMENT = "gcp.credentials (the gcp:credentials stack config)";

const isContent = (credentials: string): boolean => credentials.trimStart().startsWith("{");

/** No message repeats the value: what looks like a path may be a key that lost its shape. */
function unusableKeyError(source: string, problem: string): TpuError {
  const saving = source === ARGUMENT ? " Refresh and destroy use the value that the last `pulumi up` saved." : "";
  return new TpuError(
    `${source} ${problem}. Give the JSON of a Google key file, or that file's path.${saving}`,
    "credentials",
  );
}

function readKey(credentials: string, source: string): JWTInput {
  let key: unknown;
  try {
    const text = isContent(credentials) ? credentials : decodeText(readFileSync(expandHome(credentials.trim())));
    key = JSON.parse(text.trim());
  } catch (error) {
    const code = codeOf(error);
    if (typeof code === "string")
      throw unusableKeyError(source, `is neither JSON nor a file that can be read (${code})`);
  }
  if (!isPlainObject(key)) throw unusableKeyError(source, "is not valid JSON");
  return key;
}

/** The given credentials, else `GOOGLE_CREDENTIALS`, else Application Default Credentials. */
export async function authenticate(given: string | undefined): Promise<GoogleAuth> {
  const source = given ? ARGUMENT : "GOOGLE_CREDENTIALS";
  const credentials = given || process.env.GOOGLE_CREDENTIALS;
  // With a project id the library does not go looking for one. Each request names its own.
  const options = {
    scopes: SCOPES,
    projectId: "-",
    credentials: credentials ? readKey(credentials, source) : undefined,
  };
  const auth = new GoogleAuth(options);
  try {
    await auth.getClient();
    return auth;
  } catch (error) {
    if (credentials) throw unusableKeyError(source, `is not a Google key (${messageOf(error)})`);
    const why = /Could not load the default/.test(messageOf(error)) ? "" : ` ${messageOf(error)}`;
    throw new TpuError(`No Google credentials were found. ${CREDENTIALS_HINT}${why}`, "credentials");
  }
}

/** For an emulator. Without an `auth` of some kind, the client would search for credentials. */
export function anonymousAuth(): GoogleAuth {
  const authClient = new OAuth2Client();
  authClient.setCredentials({ access_token: "none", expiry_date: Number.MAX_SAFE_INTEGER });
  return new GoogleAuth({ authClient: authClient as never, projectId: "-" });
}
