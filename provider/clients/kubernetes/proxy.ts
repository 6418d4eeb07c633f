// Which proxy a server is reached through, by Go's rules, and a tunnel through it.
import { once } from "node:events";
import http, { type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import { BlockList, isIP, type Socket } from "node:net";
import { unescape } from "node:querystring";
import { messageOf } from "../../common/errors";
import { Unreachable } from "./errors";
import { withScheme } from "./kubeconfig";

export interface Proxy {
  url: URL;
  /** The field or variable that names it. */
  source: string;
}

/** The proxy's own word that nothing answers at the server's address. */
export class NoAnswerBehindProxy extends Error {}

const DEFAULT_PORTS: Record<string, number> = { "http:": 80, "https:": 443, "socks5:": 1080, "socks5h:": 1080 };

export function addressOf(url: URL): { host: string; port: number } {
  return { host: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port || DEFAULT_PORTS[url.protocol]) };
}

export function basicAuth(user: string, password: string): string {
  return `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;
}

/** `proxyUrl` holds for every server. The variables do not hold for loopback, nor for what `NO_PROXY` lists. */
export function findProxy(server: string, proxyUrl?: string, env: NodeJS.ProcessEnv = process.env): Proxy | undefined {
  if (proxyUrl) return parseProxy(proxyUrl, "the kubeconfig's proxy-url");
  const url = new URL(server);
  const name = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const variable = [name, name.toLowerCase()].find((candidate) => env[candidate]);
  if (!variable) return undefined;
  const { host, port } = addressOf(url);
  const exempt = `127.0.0.0/8,::1,${env.NO_PROXY || env.no_proxy || ""}`.toLowerCase().split(",");
  if (host === "localhost" || exempt.some((entry) => matchesNoProxy(entry.trim(), host, port))) return undefined;
  return parseProxy(withScheme(env[variable] ?? ""), variable);
}

/** The error does not quote the address, which may hold a password. */
function parseProxy(address: string, source: string): Proxy {
  const url = URL.parse(address);
  if (url?.hostname && url.protocol in DEFAULT_PORTS) return { url, source };
  throw new Unreachable(
    `The proxy in ${source} is not a URL that begins with http://, https:// or socks5://. Correct it.`,
  );
}

function matchesNoProxy(entry: string, host: string, port: number): boolean {
  if (entry === "*") return true;
  const [, name = entry, onlyPort] = /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (!name || (onlyPort && Number(onlyPort) !== port)) return false;
  if (isIP(host)) return isInNetwork(host, name);
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

/** `network` is an address or a CIDR block. Anything else holds no address. */
function isInNetwork(address: string, network: string): boolean {
  const [, base = "", bits] = /^([^/]+)(?:\/(\d+))?$/.exec(network) ?? [];
  const [family, width] = isIP(base) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  if (isIP(base) !== isIP(address) || Number(bits) > width) return false;
  const list = new BlockList();
  list.addSubnet(base, Number(bits ?? width), family);
  return list.check(address, family);
}

export function isSocks({ url }: Proxy): boolean {
  return url.protocol.startsWith("socks");
}

export function proxyHeaders({ url: { username, password } }: Proxy): OutgoingHttpHeaders {
  return username || password ? { "Proxy-Authorization": basicAuth(unescape(username), unescape(password)) } : {};
}

/** Makes `socket`, which is connected to the proxy, lead to `server`. It is the proxy that resolves the server's name. */
export function openTunnel(socket: Socket, proxy: Proxy, server: URL): Promise<void> {
  return isSocks(proxy) ? openSocksTunnel(socket, proxy, server) : openHttpTunnel(socket, proxy, server);
}

async function openHttpTunnel(socket: Socket, proxy: Proxy, server: URL): Promise<void> {
  const path = `${server.hostname}:${addressOf(server).port}`;
  const headers = { Host: path, Connection: "keep-alive", ...proxyHeaders(proxy) };
  const request = http.request({ method: "CONNECT", path, headers, createConnection: () => socket }).end();
  const [{ statusCode = 0 }] = (await once(request, "connect")) as [IncomingMessage];
  if (statusCode === 200) return;
  const Failure = [502, 503, 504].includes(statusCode) ? NoAnswerBehindProxy : Error;
  throw new Failure(`it answers ${statusCode} (${http.STATUS_CODES[statusCode]})`);
}

async function openSocksTunnel(socket: Socket, { url }: Proxy, server: URL): Promise<void> {
  const { SocksClient } = await import("socks");
  await SocksClient.createConnection({
    command: "connect",
    existing_socket: socket,
    proxy: { ...addressOf(url), type: 5, userId: unescape(url.username), password: unescape(url.password) },
    destination: addressOf(server),
  }).catch((error: unknown) => {
    // The library's error carries the proxy's password, so only its message is passed on.
    const Failure = /Unreachable|ConnectionRefused|TTLExpired/.test(messageOf(error)) ? NoAnswerBehindProxy : Error;
    throw new Failure(messageOf(error));
  });
}
