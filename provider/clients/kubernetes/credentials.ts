import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import type { Agent, OutgoingHttpHeaders } from "node:http";
import type { RequestOptions } from "node:https";
import { messageOf } from "../../common/errors";
import { withTimeout } from "../../common/wait";
import { Unreachable } from "./errors";
import { readCredentialFile, type KubeTarget } from "./kubeconfig";

/** What an HTTP request needs in order to authenticate. */
export interface RequestAuth {
  agent: Agent;
  headers: OutgoingHttpHeaders;
  auth?: string | null;
}

const REUSE_MS = 60_000;
const PLUGIN_TIMEOUT_MS = 120_000;
const MAX_SOCKETS = 32;

/** A target's credentials and pooled sockets, renewed every minute so that rotated files and expiring tokens work. */
export class Credentials {
  private current?: { access: Promise<RequestAuth>; since: number };
  private config?: KubeConfig;

  constructor(private readonly target: KubeTarget) {}

  /** A failure reaches those who were waiting for it, and the next caller tries again. */
  get(): Promise<RequestAuth> {
    if (!this.current || performance.now() - this.current.since > REUSE_MS) {
      const access = this.obtain();
      this.current = { access, since: performance.now() };
      access.catch(() => this.current?.access === access && this.forget());
    }
    return this.current.access;
  }

  /** Makes the next `get` start afresh. After a 401, a plugin's token may have been revoked before its expiry. */
  forget(): void {
    this.current = undefined;
    this.config = undefined;
  }

  private async obtain(): Promise<RequestAuth> {
    const { user, server } = this.target;
    const options: RequestOptions = { headers: {} };
    try {
      this.config ??= this.load();
      const tooSlow = (): Error => new Error("the credential plugin did not finish");
      await withTimeout(this.config.applyToHTTPSOptions(options), PLUGIN_TIMEOUT_MS, tooSlow);
    } catch (error) {
      throw new Unreachable(
        `Cannot get credentials for ${server}: ${messageOf(error).trim()}. Check the kubeconfig's user.`,
      );
    }
    const headers = options.headers as OutgoingHttpHeaders;
    if (typeof user.tokenFile === "string" && user.tokenFile) {
      headers.Authorization = `Bearer ${readCredentialFile(user.tokenFile).trim()}`;
    }
    const agent = Object.assign(options.agent as Agent, { keepAlive: true, maxSockets: MAX_SOCKETS });
    return { agent, headers, auth: options.auth };
  }

  private load(): KubeConfig {
    const { cluster, user, server } = this.target;
    // The library wants this flag before it speaks plain HTTP, as to `kubectl proxy`.
    const plainHttp = server.startsWith("http:") ? { "insecure-skip-tls-verify": true } : {};
    const config = new KubeConfig();
    config.loadFromString(
      JSON.stringify({
        clusters: [{ name: "only", cluster: { ...cluster, ...plainHttp } }],
        users: [{ name: "only", user }],
        contexts: [{ name: "only", context: { cluster: "only", user: "only" } }],
        "current-context": "only",
      }),
    );
    return config;
  }
}
