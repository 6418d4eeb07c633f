import fc from "fast-check";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import { parse } from "yaml";

export interface Seen {
  method: string;
  url: string;
  /** Changes the cluster: no GET and no dry run. */
  isWrite: boolean;
}

/** What becomes of one request. `lose-reply` lets it through and then resets the connection. */
export type Fault = number | "reset" | "lose-reply" | undefined;

/** Stands between a client and the API server, on loopback, to count requests and to make them fail. */
export class FaultyProxy {
  readonly requests: Seen[] = [];
  fault: (request: Seen) => Fault = () => undefined;
  /** Called when the API server has answered, before the client hears of it. */
  answered: (request: Seen, status: number) => void | Promise<void> = () => undefined;

  private readonly server = http.createServer((request, response) => this.handle(request, response));
  private readonly upstream: { url: string; agent: https.Agent; token?: string };

  private constructor(kubeconfigPath: string) {
    const { clusters, users } = parse(readFileSync(kubeconfigPath, "utf8"));
    const [{ cluster }, { user }] = [clusters[0], users[0]];
    const bytes = (text?: string) => (text ? Buffer.from(text, "base64") : undefined);
    const tls = {
      ca: bytes(cluster["certificate-authority-data"]),
      cert: bytes(user["client-certificate-data"]),
      key: bytes(user["client-key-data"]),
    };
    this.upstream = { url: cluster.server, agent: new https.Agent({ ...tls, keepAlive: true }), token: user.token };
  }

  static async start(kubeconfigPath: string) {
    const proxy = new FaultyProxy(kubeconfigPath);
    await new Promise<void>((resolve) => proxy.server.listen(0, "127.0.0.1", resolve));
    return proxy;
  }

  /** A kubeconfig's content, for reaching the cluster through this proxy. */
  get kubeconfig() {
    return kubeconfigOf({ server: `http://127.0.0.1:${(this.server.address() as AddressInfo).port}` }, {});
  }

  get writes() {
    return this.requests.filter((request) => request.isWrite);
  }

  /** Returns the fault of each request in turn. */
  spoilAQuarter(seed: number) {
    const oneInFour = fc.constantFrom<Fault>(
      429,
      500,
      "reset",
      "lose-reply",
      "lose-reply",
      ...Array(15).fill(undefined),
    );
    const faults = fc.sample(oneInFour, { seed, numRuns: 997, unbiased: true });
    this.fault = () => faults[this.requests.length % faults.length];
    return faults;
  }

  async stop() {
    this.upstream.agent.destroy();
    this.server.closeAllConnections();
    await new Promise((resolve) => this.server.close(resolve));
  }

  private handle(request: http.IncomingMessage, response: http.ServerResponse) {
    const { method = "", url = "" } = request;
    const seen = { method, url, isWrite: method !== "GET" && !url.includes("dryRun") };
    this.requests.push(seen);
    const fault = this.fault(seen);
    if (fault === "reset") return void request.socket.resetAndDestroy();
    if (typeof fault === "number") {
      response.writeHead(fault, { "Content-Type": "application/json", ...(fault === 429 && { "Retry-After": "1" }) });
      return void response.end(JSON.stringify({ kind: "Status", code: fault, message: `injected ${fault}` }));
    }

    const { url: base, agent, token } = this.upstream;
    const { host, ...headers } = request.headers;
    if (token) headers.authorization = `Bearer ${token}`;
    const forwarded = https.request(base + url, { method, headers, agent }, async (reply) => {
      await this.answered(seen, reply.statusCode!);
      if (fault === "lose-reply") return void (reply.resume(), request.socket.resetAndDestroy());
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers));
    });
    request.pipe(forwarded.on("error", () => request.socket.destroy()));
  }
}

export function kubeconfigOf(cluster: object, user: object, context: object = {}) {
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "test", cluster }],
    users: [{ name: "test", user }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test", ...context } }],
    "current-context": "test",
  });
}
