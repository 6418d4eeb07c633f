// A kubeconfig's `auth-provider` named `oidc`: an ID token, and a refresh token that buys the next one.
import { accessSync, constants, rmSync, writeFileSync } from "node:fs";
import type { OutgoingHttpHeaders } from "node:http";
import pLimit from "p-limit";
import { type Document, isMap, isSeq, parseAllDocuments, type YAMLMap } from "yaml";
import { codeOf, messageOf } from "../../common/errors";
import { type JsonObject, parseObject } from "../../common/json";
import { quote } from "../../common/text";
import { Endpoint } from "./endpoint";
import { type KubeTarget, readCredentialFile, readPem, YAML_OPTIONS } from "./kubeconfig";
import type { OidcConfig } from "./kubeconfig-entries";
import { basicAuth, findProxy } from "./proxy";

type Tokens = Pick<OidcConfig, "id-token" | "refresh-token">;
type TokenStore = NonNullable<KubeTarget["tokenStore"]>;

const EXPIRY_MARGIN_MS = 10_000;
const REQUEST_TIMEOUT_MS = 30_000;

/** Two connections may have the same user. */
const oneAtATime = pLimit(1);

/**
 * An issuer may take each refresh token only once. So, as kubectl does, this keeps the new tokens in the kubeconfig's
 * file, and it starts from those that are there now. With no file they last as long as `config`.
 */
export async function obtainIdToken(
  config: OidcConfig,
  store?: TokenStore,
): Promise<{ token: string; expiresAt: number }> {
  const hasExpired = (): boolean => Date.now() >= expiryOf(config["id-token"]);
  await oneAtATime(async () => {
    if (store && hasExpired()) Object.assign(config, loadTokens(store));
    if (!hasExpired()) return;
    if (store) assertWritable(store.path);
    const tokens = await refreshTokens(config);
    Object.assign(config, tokens);
    if (store) saveTokens(store, tokens);
  });
  return { token: config["id-token"] ?? "", expiresAt: expiryOf(config["id-token"]) };
}

function expiryOf(token = ""): number {
  const { exp } = parseObject(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()) ?? {};
  return typeof exp === "number" ? exp * 1000 - EXPIRY_MARGIN_MS : 0;
}

async function refreshTokens(config: OidcConfig): Promise<Tokens> {
  const { "client-id": id, "client-secret": secret = "", "refresh-token": refreshToken } = config;
  if (!refreshToken) throw new Error("The auth-provider has no valid id-token, and no refresh-token. Log in again.");
  const issuer = config["idp-issuer-url"].replace(/\/$/, "");
  const ca = readPem(config, "idp-certificate-authority");

  const { token_endpoint: url } = await ask(`${issuer}/.well-known/openid-configuration`, ca);
  if (typeof url !== "string" || !URL.canParse(url))
    throw new Error(`${issuer} names no token endpoint. Check the idp-issuer-url.`);
  const grant = { grant_type: "refresh_token", refresh_token: refreshToken };
  // An issuer takes the client's login either in a header or in the form, and Go's client tries them in this order.
  let answer = await ask(url, ca, grant, {
    Authorization: basicAuth(encodeURIComponent(id), encodeURIComponent(secret)),
  });
  if (!answer.access_token)
    answer = await ask(url, ca, { ...grant, client_id: id, ...(secret && { client_secret: secret }) });

  const { id_token: idToken, refresh_token: next, error } = answer;
  if (typeof idToken !== "string") {
    throw new Error(
      `${issuer} gives no id-token for the refresh-token${error ? ` (${quote(error)})` : ""}. Log in again.`,
    );
  }
  return { "id-token": idToken, "refresh-token": typeof next === "string" && next ? next : refreshToken };
}

async function ask(
  address: string,
  ca?: string,
  form?: Record<string, string>,
  headers?: OutgoingHttpHeaders,
): Promise<JsonObject> {
  const url = new URL(address);
  try {
    const endpoint = new Endpoint(url.origin, { ca, rejectUnauthorized: true }, findProxy(url.origin));
    const { text } = await endpoint.exchange({
      method: form ? "POST" : "GET",
      path: url.pathname + url.search,
      headers: { ...headers, ...(form && { "Content-Type": "application/x-www-form-urlencoded" }) },
      body: form && new URLSearchParams(form).toString(),
      timeoutMs: REQUEST_TIMEOUT_MS,
    });
    return parseObject(text) ?? {};
  } catch (error) {
    throw new Error(`Cannot reach the auth-provider's issuer at ${url.origin}: ${messageOf(error)}.`, { cause: error });
  }
}

function openStore({ path, user }: TokenStore): { documents: Document[]; config: YAMLMap } {
  const documents: Document[] = parseAllDocuments(readCredentialFile(path), YAML_OPTIONS);
  const users = documents[0]?.get("users");
  const entry = isSeq(users) ? users.items.find((item) => isMap(item) && item.get("name") === user) : undefined;
  const config = isMap(entry) ? entry.getIn(["user", "auth-provider", "config"]) : undefined;
  if (isMap(config)) return { documents, config };
  throw new Error(
    `"${path}" has no auth-provider under the user ${quote(user)} to keep new tokens in. Run kubectl once.`,
  );
}

function loadTokens(store: TokenStore): Tokens {
  const { config } = openStore(store);
  const entries = ["id-token", "refresh-token"].map((key) => [key, config.get(key)] as const);
  return Object.fromEntries(entries.filter(([, value]) => typeof value === "string"));
}

function assertWritable(path: string): void {
  try {
    accessSync(path, constants.W_OK);
    withLock(path, () => undefined);
  } catch (error) {
    const hint = codeOf(error) === "EEXIST" ? `Remove "${path}.lock"` : "Make it and its folder writable";
    throw new Error(
      `The id-token has expired, and "${path}" cannot take a new one (${String(codeOf(error))}). ${hint}.`,
      { cause: error },
    );
  }
}

function saveTokens(store: TokenStore, tokens: Tokens): void {
  withLock(store.path, () => {
    const { documents, config } = openStore(store);
    for (const [key, value] of Object.entries(tokens)) config.set(key, value);
    const style = { lineWidth: 0, defaultStringType: "QUOTE_DOUBLE" } as const;
    writeFileSync(store.path, documents.map((document) => document.toString(style)).join(""));
  });
}

/** The lock that kubectl takes to change a kubeconfig. */
function withLock(path: string, work: () => void): void {
  writeFileSync(`${path}.lock`, "", { flag: "wx" });
  try {
    work();
  } finally {
    rmSync(`${path}.lock`);
  }
}
