import type { X509Certificate } from "node:crypto";
import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { TLSSocket } from "node:tls";
import { codeOf, messageOf } from "../../common/errors";
import { backOffMs, withTimeout } from "../../common/wait";
import { type RequestAuth, Credentials } from "./credentials";
import { ApiError, NoAnswer, Unreachable } from "./errors";
import type { KubeTarget } from "./kubeconfig";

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

interface Reply {
  status: number;
  retryAfterMs: number;
  text: string;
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
const PERMANENT_ERROR_CODE = /CERT|ERR_TLS|ERR_OSSL|ERR_SSL|UNABLE_TO|ERR_INVALID/;

/**
 * Sends requests and retries transient failures. A write whose reply was lost is sent again. So a caller may see a 409
 * that its own first attempt caused, and a write that must not land late has to carry a `resourceVersion`.
 */
export class Transport {
  private readonly credentials: Credentials;
  private serverState: "answered" | "silent" = "silent";

  constructor(private readonly target: KubeTarget) {
    this.credentials = new Credentials(target);
  }

  async send<T>(request: ApiRequest): Promise<T> {
    const started = performance.now();
    let renewed = false;
    for (let attempt = 0; ; attempt++) {
      const access = await this.credentials.get();
      const reply = await this.exchange(request, access).catch((error: unknown) => ({ error }));
      const waited = performance.now() - started;
      let pause = backOffMs(attempt, 100, 4000);

      if ("error" in reply) {
        const cause = messageOf(reply.error) || String(codeOf(reply.error));
        if (PERMANENT_ERROR_CODE.test(String(codeOf(reply.error)))) throw this.unreachable(cause);
        if (waited > RETRY_TIMEOUT_MS[this.serverState]) throw this.unreachable(cause, NoAnswer);
      } else if (reply.status < 300) {
        return this.decode<T>(reply);
      } else if (reply.status === 401) {
        if (renewed) throw this.unreachable("it refuses the credentials (401)");
        renewed = true;
        this.credentials.forget();
      } else {
        const isTransient = TRANSIENT_STATUSES.includes(reply.status) && !request.noRetryOn?.includes(reply.status);
        pause = Math.max(pause, reply.retryAfterMs);
        if (!isTransient || waited + pause > this.retryTimeoutMs(reply)) throw toApiError(request, reply);
      }
      await sleep(pause);
    }
  }

  private retryTimeoutMs({ text }: Reply): number {
    if (LASTING_FAILURE.test(text)) return LASTING_FAILURE_TIMEOUT_MS;
    return this.serverState === "answered" ? RETRY_TIMEOUT_MS.answered : GATEWAY_RETRY_TIMEOUT_MS;
  }

  private async exchange(request: ApiRequest, { agent, auth, headers }: RequestAuth): Promise<Reply> {
    const url = new URL(this.target.server + request.path);
    for (const [key, value] of Object.entries(request.query ?? {})) if (value) url.searchParams.set(key, value);
    const body = request.body === undefined ? "" : JSON.stringify(request.body);

    const outgoing = (url.protocol === "http:" ? http : https).request(url, {
      method: request.method,
      agent,
      auth,
      headers: {
        ...headers,
        "User-Agent": "pulumi-compute-fleet",
        Accept: request.accept ?? "application/json",
        ...(body && {
          "Content-Type": request.contentType ?? "application/json",
          "Content-Length": Buffer.byteLength(body),
        }),
      },
    });
    const reply = new Promise<Reply>((resolve, reject) => {
      outgoing.on("error", reject).on("response", (incoming) => {
        const chunks: Buffer[] = [];
        if (incoming.headers.warning) request.onWarning?.(incoming.headers.warning);
        if (incoming.socket instanceof TLSSocket) request.onCertificate?.(incoming.socket.getPeerX509Certificate());
        incoming.on("error", reject).on("data", (chunk: Buffer) => chunks.push(chunk));
        incoming.on("end", () => {
          // A gateway answers with 5xx for a cluster that is gone.
          if ((incoming.statusCode ?? 0) < 500) this.serverState = "answered";
          resolve({
            status: incoming.statusCode ?? 0,
            retryAfterMs: (Number(incoming.headers["retry-after"]) || 0) * 1000,
            text: Buffer.concat(chunks).toString(),
          });
        });
      });
    });
    outgoing.end(body);
    return withTimeout(reply, REQUEST_TIMEOUT_MS[this.serverState], () => {
      outgoing.destroy();
      return new Error("it does not answer");
    });
  }

  private decode<T>({ text }: Reply): T {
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

function toApiError({ method, path }: ApiRequest, { status, text, retryAfterMs }: Reply): ApiError {
  let answer: { message?: string; details?: { kind?: string; causes?: ApiError["causes"] } } = {};
  try {
    answer = (JSON.parse(text) as typeof answer | null) ?? {};
  } catch {
    // Proxies and unknown URLs answer in plain text or HTML, and the status says enough.
  }
  const message = answer.message ?? `${http.STATUS_CODES[status] ?? "Error"} (${status}) for ${method} ${path}`;
  // The two kinds of 403 have the same reason and details, so only the authorizer's wording tells them apart.
  const lacksPermission = status === 403 && /User ".*" cannot /.test(message);
  const hint = lacksPermission ? " Grant that permission, or use other credentials." : "";
  return new ApiError(
    `The cluster says: ${message.replace(/\.$/, "")}.${hint}`,
    status,
    answer.details?.kind,
    lacksPermission,
    answer.details?.causes,
    retryAfterMs,
  );
}
