// What a kubeconfig can lead to, all on loopback: an API server that tells what it saw, proxies and an OIDC issuer.
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { text } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";
import type { makeCertificates } from "./certificates";

export const PROXY_LOGIN = "me:p%40ss-planted";

export function idToken(name: string, exp: number) {
  const parts = [{ alg: "none" }, { sub: name, exp }].map((part) => Buffer.from(JSON.stringify(part)));
  return `${parts.map((part) => part.toString("base64url")).join(".")}.planted`;
}

export const FRESH_ID_TOKEN = idToken("fresh", 9_000_000_000);

export async function startServers(pki: ReturnType<typeof makeCertificates>) {
  const identity = { key: pki.server.key, cert: pki.server.cert + pki.intermediate.cert };
  const servers: net.Server[] = [];
  const sockets = new Set<net.Socket>();
  /** What each proxy was asked for, by the port of its connection to the server. */
  const tunnels = new Map<number | undefined, string>();
  const counts = { connections: 0, refreshes: 0 };
  const login = decodeURIComponent(PROXY_LOGIN);

  const track = (socket: net.Socket) => void sockets.add(socket.on("error", () => undefined));
  async function listen(server: net.Server) {
    servers.push(server.on("connection", track));
    await once(server.listen(0, "127.0.0.1"), "listening");
    return (server.address() as net.AddressInfo).port;
  }

  /** Answers as to `kubectl auth whoami`, with all that the request showed as the user's name. */
  function tell({ headers, headersDistinct, socket, url }: http.IncomingMessage, response: http.ServerResponse) {
    if (headers.authorization === "Bearer revoked") return void response.writeHead(401).end();
    const impersonation = Object.entries(headersDistinct)
      .filter(([name]) => name.startsWith("impersonate-"))
      .map(([name, values]) => [decodeURIComponent(name.slice(12)), Buffer.from(values!.join(), "latin1").toString()]);
    const seen = {
      authorization: headers.authorization ?? null,
      certificate: (socket as TLSSocket).getPeerCertificate?.().subject?.CN ?? null,
      serverName: (socket as TLSSocket).servername || null,
      host: headers.host,
      prefix: url!.split("/apis/")[0],
      via: tunnels.get(socket.remotePort) ?? headers.via ?? null,
      gzip: headers["accept-encoding"] === "gzip",
      as: Object.fromEntries(impersonation.sort()),
    };
    const review = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
    response.writeHead(201, { "Content-Type": "application/json" });
    response.end(JSON.stringify({ ...review, status: { userInfo: { username: JSON.stringify(seen) } } }));
  }

  /** Whatever the name, a tunnel ends on loopback. */
  function tunnel(
    client: net.Socket,
    kind: string,
    host: string,
    port: number,
    reply: (ok: boolean) => Buffer | string,
  ) {
    const upstream = net.connect(port, "127.0.0.1", () => {
      const { localPort } = upstream;
      tunnels.set(localPort, `${kind} to ${host}`);
      upstream.on("close", () => tunnels.delete(localPort));
      client.write(reply(true));
      upstream.pipe(client).pipe(upstream);
    });
    track(upstream.once("error", () => client.writable && client.end(reply(false))));
  }

  function proxy(server: http.Server, kind: string, needsLogin = false) {
    const admits = ({ headers }: http.IncomingMessage) =>
      !needsLogin || headers["proxy-authorization"] === `Basic ${btoa(login)}`;
    server.on("connect", (request, client: net.Socket) => {
      if (!admits(request)) return void client.end("HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n");
      const [host, port] = request.url!.split(":");
      tunnel(client, kind, host!, Number(port), (ok) => `HTTP/1.1 ${ok ? "200 OK" : "503 No"}\r\n\r\n`);
    });
    return server.on("request", (request, response) => {
      if (!admits(request)) return void response.writeHead(407).end();
      const { hostname, port, pathname: path } = new URL(request.url!);
      const headers = { ...request.headers, via: `forwarded to ${hostname}` };
      const options = { host: "127.0.0.1", port, path, headers, method: request.method, agent: false };
      request.pipe(http.request(options, (reply) => reply.pipe(response.writeHead(reply.statusCode!, reply.headers))));
    });
  }

  async function socks(client: net.Socket) {
    const read = async () => ((await once(client, "data")) as Buffer[])[0]!;
    const hasLogin = (await read()).subarray(2).includes(2);
    client.write(Buffer.of(5, hasLogin ? 2 : 0));
    if (hasLogin) {
      const message = await read();
      const end = 2 + message[1]!;
      if (`${message.subarray(2, end)}:${message.subarray(end + 1)}` !== login) return void client.end(Buffer.of(1, 1));
      client.write(Buffer.of(1, 0));
    }
    const request = await read();
    const host = request[3] === 3 ? request.subarray(5, -2).toString() : request.subarray(4, -2).join(".");
    const port = request.readUInt16BE(request.length - 2);
    const reply = (ok: boolean) => Buffer.of(5, ok ? 0 : 5, 0, 1, 0, 0, 0, 0, 0, 0);
    tunnel(client, hasLogin ? "socks with login" : "socks", host, port, reply);
  }

  /** The client `header` logs in with Basic, and the client `form` in the form. */
  async function issue(request: http.IncomingMessage, response: http.ServerResponse) {
    const answer = (status: number, body: object) =>
      void response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
    if (request.method === "GET") return answer(200, { token_endpoint: `https://${request.headers.host}/token` });
    const form = new URLSearchParams(await text(request));
    const isKnown =
      request.headers.authorization === `Basic ${btoa("header:planted")}` ||
      (form.get("client_id") === "form" && form.get("client_secret") === "planted");
    if (!isKnown) return answer(401, { error: "invalid_client" });
    if (form.get("refresh_token") !== "planted-first") return answer(400, { error: "invalid_grant" });
    counts.refreshes++;
    answer(200, { access_token: "a", token_type: "Bearer", id_token: FRESH_ID_TOKEN, refresh_token: "planted-second" });
  }

  const api = https.createServer(
    { ...identity, ca: pki.root.cert, requestCert: true, rejectUnauthorized: false },
    tell,
  );
  const ports = {
    api: await listen(api.on("connection", () => counts.connections++)),
    plainApi: await listen(http.createServer(tell)),
    proxy: await listen(proxy(http.createServer(), "http")),
    lockedProxy: await listen(proxy(http.createServer(), "http with login", true)),
    secureProxy: await listen(proxy(https.createServer(identity), "https")),
    socks: await listen(net.createServer((client) => void socks(client).catch(() => undefined))),
    issuer: await listen(https.createServer(identity, issue)),
  };
  function stop() {
    for (const socket of sockets) socket.destroy();
    for (const server of servers) server.close();
  }
  return { ports, counts, stop };
}
