import type { X509Certificate } from "node:crypto";
import { STATUS_CODES } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { codeOf, messageOf } from "../../common/errors";
import { parseObject } from "../../common/json";
import { backOffMs } from "../../common/wait";
import { type RequestAuth, Credentials } from "./credentials";
import { Endpoint, type HttpReply, type HttpRequest, ProxyFailed, type TlsSettings } from "./endpoint";
import { ApiError, NoAnswer, Unreachable } from "./errors";
import type { KubeTarget } from "./kubeconfig";
import { findProxy } from "./proxy";

export interface ApiRequest {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** Statuses that are not retried, since for this request they are an answer, as 429 is to an eviction. */
  noRetryOn?: number[];
  /** Receives the `Warning` header, in which admission reports on a request that it allows. */
  onWarning?: (header: string) => void;
  /** Receives the certificate that the server showed. */
  onCertificate?: (certificate: X509Certificate | undefined) => void;
}

/** A server that has answered before is given time to restart. One that never has is given up quickly. */
const RETRY_TIMEOUT_MS = { answered: 60_000, silent: 3_000 };
const GATEWAY_RETRY_TIMEOUT_MS = 15_000;
/**
 * The 500s that last, unless the cluster was changed a moment ago: an apply that does not fit the CRD, and a webhook
 * whose Service is gone. Any other webhook that fails may be restarting, perhaps because its Node is being drained.
 */
const LASTING_FAILURE = /failed to create typed patch object|failed calling webhook .*: service \S+ not found/;
const LASTING_FAILURE_TIMEOUT_MS = 2_000;
const REQUEST_TIMEOUT_MS = { answered: 65_000, silent: 15_000 };
const TRANSIENT_STATUSES = [429, 500, 502, 503, 504];
const PERMANENT_ERROR_CODE = /CERT|ERR_TLS|ERR_OSSL|ERR_SSL|EPROTO|UNABLE_TO|INVALID_|PATH_LENGTH|UNSPECIFIED/;

/**
 * Sends requests and retries transient failures. A write whose reply was lost is sent again. So a caller may see a 409
 * that its own first attempt caused, and a write that must not land late has to carry a `resourceVersion`.
 */
export class Transport {
  private readonly credentials: Credentials;
  private serverState: "answered" | "silent" = "silent";
  private endpoint?: Endpoint;

  constructor(private readonly target: KubeTarget) {
    this.credentials = Credentials.of(target);
  }

  async send<T>(request: ApiRequest): Promise<T> {
    let started: number | undefined;
    let renewed = false;
    for (let attempt = 0; ; attempt++) {
      const auth = await this.credentials.get();
      // The time that a person takes to log in is not the server's.
      started ??= performance.now();
      const reply = await this.endpointFor(auth.tls)
        .exchange(this.toHttp(request, auth))
        .then(
          (answer) => this.note(request, answer),
          (error: unknown) => ({ error }),
        );
      const waited = performance.now() - started;
      let pause = backOffMs(attempt, 100, 4000);

      if ("error" in reply) {
        const cause = messageOf(reply.error) || String(codeOf(reply.error));
        if (PERMANENT_ERROR_CODE.test(String(codeOf(reply.error)))) throw this.unreachable(cause);
        const Failure = reply.error instanceof ProxyFailed ? Unreachable : NoAnswer;
        if (waited > RETRY_TIMEOUT_MS[this.serverState]) throw this.unreachable(cause, Failure);
      } else if (reply.status < 300) {
        return this.decode<T>(reply);
      } else if (reply.status === 401) {
        if (renewed) throw this.unreachable(this.explainRefusal());
        renewed = true;
        this.credentials.forget(auth);
      } else {
        const isTransient = TRANSIENT_STATUSES.includes(reply.status) && !request.noRetryOn?.includes(reply.status);
        pause = Math.max(pause, retryAfterMs(reply));
        if (!isTransient || waited + pause > this.retryTimeoutMs(reply)) throw toApiError(request, reply);
      }
      await sleep(pause);
    }
  }

  private retryTimeoutMs({ text }: HttpReply): number {
    if (LASTING_FAILURE.test(text)) return LASTING_FAILURE_TIMEOUT_MS;
    return this.serverState === "answered" ? RETRY_TIMEOUT_MS.answered : GATEWAY_RETRY_TIMEOUT_MS;
  }

  /** Connections outlast a new token, but not a new certificate. Those that are left behind close when idle. */
  private endpointFor(tls: TlsSettings): Endpoint {
    const { server, cluster } = this.target;
    if (!this.endpoint || !isDeepStrictEqual(this.endpoint.settings, tls)) {
      this.endpoint = new Endpoint(server, tls, findProxy(server, cluster["proxy-url"]));
    }
    return this.endpoint;
  }

  private toHttp(request: ApiRequest, { headers }: RequestAuth): HttpRequest {
    const query = new URLSearchParams();
    for (const [key, value] of Object.entries(request.query ?? {})) if (value) query.set(key, value);
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    return {
      method: request.method,
      path: query.size > 0 ? `${request.path}?${query.toString()}` : request.path,
      headers: {
        ...headers,
        Accept: request.accept ?? "application/json",
        // The API server compresses only long replies.
        ...(!this.target.cluster["disable-compression"] && { "Accept-Encoding": "gzip" }),
        ...(body && { "Content-Type": request.contentType ?? "application/json" }),
      },
      body,
      timeoutMs: REQUEST_TIMEOUT_MS[this.serverState],
      onCertificate: request.onCertificate,
    };
  }

  private note({ onWarning }: ApiRequest, reply: HttpReply): HttpReply {
    // A gateway answers with 5xx for a cluster that is gone.
    if (reply.status < 500) this.serverState = "answered";
    if (reply.headers.warning) onWarning?.(reply.headers.warning);
    return reply;
  }

  private explainRefusal(): string {
    return /^https:/i.test(this.target.server)
      ? "it refuses the credentials (401)"
      : "it asks for credentials (401), which are not sent over plain HTTP. Use https://";
  }

  private decode<T>({ text }: HttpReply): T {
    try {
      return JSON.parse(text) as T;
    } catch {
      throw this.unreachable("what answers there is not a Kubernetes API server");
    }
  }

  private unreachable(cause: string, Failure = Unreachable): Unreachable {
    return new Failure(`Cannot reach the cluster at ${this.target.server}: ${cause}.`);
  }
}

function retryAfterMs({ headers }: HttpReply): number {
  return (Number(headers["retry-after"]) || 0) * 1000;
}

function toApiError({ method, path }: ApiRequest, reply: HttpReply): ApiError {
  const { status, text } = reply;
  // Proxies and unknown URLs answer in plain text or HTML, and the status says enough.
  const answer: { message?: string; details?: { kind?: string; causes?: ApiError["causes"] } } =
    parseObject(text) ?? {};
  const message = answer.message ?? `${STATUS_CODES[status] ?? "Error"} (${status}) for ${method} ${path}`;
  // The two kinds of 403 have the same reason and details, so only the authorizer's wording tells them apart.
  const lacksPermission = status === 403 && /User ".*" cannot /.test(message);
  const hint = lacksPermission ? " Grant that permission, or use other credentials." : "";
  return new ApiError(
    `The cluster says: ${message.replace(/\.$/, "")}.${hint}`,
    status,
    answer.details?.kind,
    lacksPermission,
    answer.details?.causes,
    retryAfterMs(reply),
  );
}
