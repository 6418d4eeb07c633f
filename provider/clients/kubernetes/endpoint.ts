import type { X509Certificate } from "node:crypto";
import { once } from "node:events";
import http, { type ClientRequest, type IncomingHttpHeaders, type OutgoingHttpHeaders } from "node:http";
import net, { type Socket } from "node:net";
import tls, { type SecureContext, TLSSocket } from "node:tls";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import pLimit from "p-limit";
import { codeOf, messageOf } from "../../common/errors";
import { withTimeout } from "../../common/wait";
import { Unreachable } from "./errors";
import { addressOf, isSocks, NoAnswerBehindProxy, openTunnel, type Proxy, proxyHeaders } from "./proxy";
import { readSystemRoots } from "./system-roots";

/** Certificates and the key are in PEM. With no `ca`, the machine's authorities are trusted. */
export interface TlsSettings {
  ca?: string;
  cert?: string;
  key?: string;
  servername?: string;
  rejectUnauthorized: boolean;
}

export interface HttpRequest {
  method: string;
  /** With the query. It follows the path of the endpoint's own URL. */
  path: string;
  headers: OutgoingHttpHeaders;
  body?: string;
  timeoutMs: number;
  onCertificate?: (certificate: X509Certificate | undefined) => void;
}

export interface HttpReply {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
}

/** The proxy is down or refuses, which says nothing about the server. */
export class ProxyFailed extends Error {}

const MAX_SOCKETS = 32;
const IDLE_TIMEOUT_MS = 50_000;
const PROXY_TIMEOUT_MS = 10_000;

/** The pooled connections to one server, direct or through a proxy. */
export class Endpoint {
  private readonly url: URL;
  private readonly agent = new http.Agent({ keepAlive: true, timeout: IDLE_TIMEOUT_MS });
  /** An agent's own limit does not count the tunnels that are still being opened. */
  private readonly limit = pLimit(MAX_SOCKETS);
  private readonly secureContext?: SecureContext;
  private proxyContext?: SecureContext;
  /** Plain HTTP goes to an HTTP proxy as it is, with the whole URL and no tunnel. */
  private readonly isForwarded: boolean;
  private readonly pathPrefix: string;
  private readonly headers: OutgoingHttpHeaders;

  constructor(
    server: string,
    readonly settings: TlsSettings,
    private readonly proxy?: Proxy,
  ) {
    this.url = new URL(server);
    this.secureContext = this.url.protocol === "https:" ? createSecureContext(settings) : undefined;
    this.isForwarded = !this.secureContext && proxy !== undefined && !isSocks(proxy);
    this.pathPrefix = (this.isForwarded ? this.url.href : this.url.pathname).replace(/\/$/, "");
    this.headers = {
      Host: this.url.host,
      "User-Agent": "pulumi-compute-fleet",
      ...(proxy && this.isForwarded && proxyHeaders(proxy)),
    };
    const createConnection = (_: unknown, done: (error: unknown, socket?: Socket) => void): void =>
      void this.connect().then((socket) => done(null, socket), done);
    Object.assign(this.agent, { createConnection });
  }

  /** One attempt. The time-out includes the wait for a free connection. */
  async exchange(request: HttpRequest): Promise<HttpReply> {
    let outgoing: ClientRequest | undefined;
    let timedOut: Error | undefined;
    const reply = this.limit(() => {
      if (timedOut) throw timedOut;
      // After a string, Node would encode the headers a second time.
      const body = request.body === undefined ? undefined : Buffer.from(request.body);
      outgoing = http.request({
        agent: this.agent,
        method: request.method,
        path: this.pathPrefix + request.path,
        headers: { ...this.headers, ...request.headers, ...(body && { "Content-Length": body.length }) },
      });
      return receive(outgoing.end(body), request);
    });
    return withTimeout(reply, request.timeoutMs, () => {
      outgoing?.destroy();
      return (timedOut = new Error("it does not answer"));
    });
  }

  private async connect(): Promise<Socket> {
    const { secureContext, settings, proxy } = this;
    const address = addressOf(this.url);
    const socket = proxy ? await this.connectThrough(proxy) : undefined;
    if (!secureContext) return (socket ?? net.connect(address)).setNoDelay();
    const { servername = address.host, rejectUnauthorized } = settings;
    return tls
      .connect({ ...address, ...expectName(servername), socket, secureContext, rejectUnauthorized })
      .setNoDelay();
  }

  private async connectThrough(proxy: Proxy): Promise<Socket> {
    const isSecure = proxy.url.protocol === "https:";
    const socket = isSecure ? this.connectToSecureProxy(proxy) : net.connect(addressOf(proxy.url));
    const open = async (): Promise<void> => {
      await once(socket, isSecure ? "secureConnect" : "connect");
      // Whoever uses the socket next learns of a failure when it closes.
      socket.setNoDelay().on("error", () => undefined);
      if (!this.isForwarded) await openTunnel(socket, proxy, this.url);
    };
    try {
      await withTimeout(open(), PROXY_TIMEOUT_MS, () => new Error("it does not answer"));
      return socket;
    } catch (error) {
      socket.destroy();
      const Failure = error instanceof NoAnswerBehindProxy ? NoAnswerBehindProxy : ProxyFailed;
      const { protocol, host } = proxy.url;
      const hint = /_proxy$/i.test(proxy.source)
        ? `. To go around it, add ${addressOf(this.url).host} to NO_PROXY`
        : "";
      const cause = messageOf(error) || String(codeOf(error));
      throw new Failure(
        `the proxy ${protocol}//${host}, from ${proxy.source}, does not connect to it: ${cause}${hint}`,
      );
    }
  }

  /** kubectl holds a proxy to the cluster's TLS settings. One that the machine trusts is taken too. */
  private connectToSecureProxy({ url }: Proxy): Socket {
    const { ca, cert, key, rejectUnauthorized } = this.settings;
    const trusted = (): string[] => [...readSystemRoots(), ...(ca ? [ca] : [])];
    this.proxyContext ??= tls.createSecureContext({ ca: trusted(), cert, key, allowPartialTrustChain: true });
    const address = addressOf(url);
    return tls.connect({
      ...address,
      ...expectName(address.host),
      secureContext: this.proxyContext,
      rejectUnauthorized,
    });
  }
}

/** Through a tunnel Node does not know the name, and it sends no address as one. */
function expectName(name: string): tls.ConnectionOptions {
  return {
    servername: net.isIP(name) ? undefined : name,
    checkServerIdentity: (_, certificate) => tls.checkServerIdentity(name, certificate),
  };
}

function createSecureContext({ ca, cert, key, rejectUnauthorized }: TlsSettings): SecureContext {
  if (ca !== undefined && !ca.includes("-----BEGIN CERTIFICATE-----")) {
    throw new Unreachable("The kubeconfig's certificate-authority holds no certificate in PEM. Correct it.");
  }
  try {
    // Go ends a chain at any certificate that it was given, also at one that is no root.
    return tls.createSecureContext({
      ca: ca ?? (rejectUnauthorized ? readSystemRoots() : []),
      cert,
      key,
      allowPartialTrustChain: true,
    });
  } catch (error) {
    throw new Unreachable(
      `The kubeconfig's client-certificate and client-key cannot be used (${String(codeOf(error))}). ` +
        "They must belong together, and be in PEM with no passphrase.",
    );
  }
}

function receive(outgoing: ClientRequest, { onCertificate }: HttpRequest): Promise<HttpReply> {
  return new Promise((resolve, reject) => {
    outgoing.on("error", reject).on("response", (incoming) => {
      const { statusCode: status = 0, headers, socket } = incoming;
      if (socket instanceof TLSSocket) onCertificate?.(socket.getPeerX509Certificate());
      const chunks: Buffer[] = [];
      const finish = (body: Buffer): void => resolve({ status, headers, text: body.toString() });
      incoming.on("error", reject).on("data", (chunk: Buffer) => chunks.push(chunk));
      incoming.on("end", () => {
        if (headers["content-encoding"] !== "gzip") finish(Buffer.concat(chunks));
        else promisify(gunzip)(Buffer.concat(chunks)).then(finish, reject);
      });
    });
  });
}
