import type { OutgoingHttpHeaders } from "node:http";
import { messageOf } from "../../common/errors";
import { basicAuth } from "./proxy";
import type { TlsSettings } from "./endpoint";
import { Unreachable } from "./errors";
import { runExecPlugin } from "./exec-plugin";
import { type KubeTarget, readCredentialFile, readPem } from "./kubeconfig";
import type { UserEntry } from "./kubeconfig-entries";
import { obtainIdToken } from "./oidc";

/** What a request needs in order to trust the server and to authenticate. */
export interface RequestAuth {
  tls: TlsSettings;
  headers: OutgoingHttpHeaders;
  /** In milliseconds since 1970. */
  expiresAt: number;
}

/** How long a file is taken to be unchanged, as in client-go. */
const FILE_REUSE_MS = 60_000;

const shared = new WeakMap<KubeTarget, Credentials>();

/** A target's credentials, renewed when they expire and when the server refuses them. */
export class Credentials {
  private current?: RequestAuth;
  private pending?: Promise<RequestAuth>;

  private constructor(private readonly target: KubeTarget) {}

  /** All clients of one target share a login, which may have needed a person. */
  static of(target: KubeTarget): Credentials {
    const credentials = shared.get(target) ?? new Credentials(target);
    shared.set(target, credentials);
    return credentials;
  }

  /** A failure reaches those who were waiting for it, and the next caller tries again. */
  async get(): Promise<RequestAuth> {
    if (this.current && Date.now() < this.current.expiresAt) return this.current;
    this.pending ??= obtain(this.target)
      .then(
        (auth) => (this.current = auth),
        (error: unknown) => {
          throw new Unreachable(`Cannot get credentials for ${this.target.server}. ${messageOf(error)}`);
        },
      )
      .finally(() => (this.pending = undefined));
    return this.pending;
  }

  /** Many requests may report the same refusal, and only the first leads to a new login. */
  forget(refused: RequestAuth): void {
    if (this.current === refused) this.current = undefined;
  }
}

async function obtain(target: KubeTarget): Promise<RequestAuth> {
  const { cluster, user } = target;
  const cert = readPem(user, "client-certificate");
  const tls: TlsSettings = {
    ca: target.server.toLowerCase().startsWith("https:") ? readPem(cluster, "certificate-authority") : undefined,
    cert,
    key: cert && readPem(user, "client-key"),
    servername: cluster["tls-server-name"],
    rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
  };
  const headers = impersonationHeaders(user);
  const expiresAt = Date.now() + FILE_REUSE_MS;

  // As in kubectl, credentials that the kubeconfig holds leave its plugin unused.
  const authorization = readAuthorization(user);
  if (authorization) return { tls, headers: { ...headers, Authorization: authorization }, expiresAt };
  if (user["auth-provider"]) {
    const { token, expiresAt } = await obtainIdToken(user["auth-provider"].config, target.tokenStore);
    return { tls, headers: { ...headers, Authorization: `Bearer ${token}` }, expiresAt };
  }
  if (!user.exec || cert) return { tls, headers, expiresAt };

  const status = await runExecPlugin(user.exec, target, tls.ca);
  return {
    tls: { ...tls, cert: status.clientCertificateData || undefined, key: status.clientKeyData || undefined },
    headers: status.token ? { ...headers, Authorization: `Bearer ${status.token}` } : headers,
    expiresAt: status.expirationTimestamp ? Date.parse(status.expirationTimestamp) : Infinity,
  };
}

function readAuthorization({ username, password, token, tokenFile }: UserEntry): string | undefined {
  if (username) return basicAuth(username, password ?? "");
  if (!tokenFile) return token && `Bearer ${token}`;
  try {
    const stored = readCredentialFile(tokenFile).trim();
    if (stored) return `Bearer ${stored}`;
    throw new Error(`The tokenFile "${tokenFile}" is empty. Put a token there.`);
  } catch (error) {
    if (!token) throw error;
    return `Bearer ${token}`;
  }
}

function impersonationHeaders(user: UserEntry): OutgoingHttpHeaders {
  // Node writes each character of a header as one byte.
  const asBytes = (text: string): string => Buffer.from(text).toString("latin1");
  const escape = (key: string): string => encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
  const headers: [string, string[]][] = [
    ["User", user.as ? [user.as] : []],
    ["Uid", user["as-uid"] ? [user["as-uid"]] : []],
    ["Group", user["as-groups"] ?? []],
  ];
  for (const [key, values] of Object.entries(user["as-user-extra"] ?? {})) {
    headers.push([`Extra-${escape(key)}`, values ?? []]);
  }
  return Object.fromEntries(
    headers
      .filter(([, values]) => values.length > 0)
      .map(([name, values]) => [`Impersonate-${name}`, values.map(asBytes)]),
  );
}
