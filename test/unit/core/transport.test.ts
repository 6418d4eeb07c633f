// What takes more than one request to see. `test/lifecycle/core/kubectl-parity.test.ts` has the rest.
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { stringify } from "yaml";
import { Kube } from "../../../provider/clients/kubernetes/client";
import { connect } from "../../../provider/clients/kubernetes/connect";
import { connectEmbedded } from "../../../provider/clients/kubernetes/nodes/cluster-secret";
import { findProxy } from "../../../provider/clients/kubernetes/proxy";
import { makeCertificates } from "../../support/kubeconfig/certificates";
import { FRESH_ID_TOKEN, startServers } from "../../support/kubeconfig/servers";
import { kubeconfigOf } from "../../support/proxy";

const V1 = "client.authentication.k8s.io/v1";
const directory = mkdtempSync(join(tmpdir(), "transport-"));
const pki = makeCertificates();
let servers: Awaited<ReturnType<typeof startServers>>;
beforeAll(async () => void (servers = await startServers(pki)));
afterEach(() => jest.restoreAllMocks());
afterAll(() => {
  servers.stop();
  rmSync(directory, { recursive: true });
});

const configOf = (user: object, cluster: object = {}) =>
  kubeconfigOf(
    { server: `https://127.0.0.1:${servers.ports.api}`, "certificate-authority-data": btoa(pki.root.cert), ...cluster },
    user,
  );
const whoami = async (kube: Kube) =>
  JSON.parse((await kube.request<any>({ method: "GET", path: "/apis/" })).status.userInfo.username);
const many = (count: number, kube: Kube) => Promise.all(Array.from({ length: count }, () => whoami(kube)));
const skip = (ms: number) => jest.spyOn(Date, "now").mockReturnValue(Date.now() + ms);

function file(name: string, text: string) {
  writeFileSync(join(directory, name), text);
  return join(directory, name);
}

/** A plugin that gives these in turn, and fails for `undefined`. */
function plugin(name: string, ...statuses: (object | undefined)[]) {
  const lines = statuses.map((status) =>
    status ? JSON.stringify({ apiVersion: V1, kind: "ExecCredential", status }) : "",
  );
  const [answers, log] = [file(name, lines.join("\n")), file(`${name}.log`, "")];
  const args = ["-c", 'echo >> "$1"; sed -n "$(grep -c "" "$1")p" "$0" | grep .', answers, log];
  return { user: { exec: { apiVersion: V1, command: "sh", args } }, runs: () => readFileSync(log, "utf8").length };
}

describe("an exec plugin", () => {
  test("that fails once is run again, and then serves every client of the connection", async () => {
    const { user, runs } = plugin("flaky", undefined, { token: "fresh" });
    const kube = await connect({ kubeconfig: configOf(user) });
    await expect(many(3, kube)).rejects.toThrow("Cannot get credentials");
    await many(3, kube);
    skip(3_600_000);
    expect([(await whoami(new Kube(kube.target))).authorization, runs()]).toEqual(["Bearer fresh", 2]);
  });

  test("is run once more when many requests are refused", async () => {
    const { user, runs } = plugin("revoked", { token: "revoked" }, { token: "next" });
    const seen = await many(50, await connect({ kubeconfig: configOf(user) }));
    expect([new Set(seen.map(({ authorization }) => authorization)), runs()]).toEqual([new Set(["Bearer next"]), 2]);
  });

  test("is run again at the expiry, and its new certificate gets new connections", async () => {
    const expirationTimestamp = new Date(Date.now() + 600_000).toISOString();
    const [first, second] = [pki.alice, pki.bob].map(({ cert, key }) => ({
      clientCertificateData: cert,
      clientKeyData: key,
    }));
    const kube = await connect({
      kubeconfig: configOf(plugin("expiring", { ...first, expirationTimestamp }, second).user),
    });
    expect([await whoami(kube), await whoami(kube)]).toMatchObject([
      { certificate: "alice" },
      { certificate: "alice" },
    ]);
    skip(601_000);
    expect((await whoami(kube)).certificate).toBe("bob");
  });
});

test.each([undefined, "proxy", "socks"] as const)(
  "connections are few, and outlast a new token (proxy: %s)",
  async (proxy) => {
    const tokenFile = file("token", "old");
    const cluster = proxy && {
      "proxy-url": `${proxy === "socks" ? "socks5" : "http"}://127.0.0.1:${servers.ports[proxy]}`,
    };
    const kube = await connect({ kubeconfig: configOf({ tokenFile }, cluster) });
    const before = servers.counts.connections;
    await many(100, kube);
    file("token", "new");
    skip(61_000);
    expect((await many(100, kube))[0].authorization).toBe("Bearer new");
    expect(servers.counts.connections - before).toBeLessThanOrEqual(32);
  },
);

test("a compressed reply is read", async () => {
  const server = http.createServer((_, response) =>
    response.writeHead(200, { "Content-Encoding": "gzip" }).end(gzipSync('["é"]')),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const kube = await connect({
    kubeconfig: kubeconfigOf({ server: `127.0.0.1:${(server.address() as AddressInfo).port}` }, {}),
  });
  expect(await kube.request({ method: "GET", path: "/" }).finally(() => server.close())).toEqual(["é"]);
});

describe("an OIDC refresh token", () => {
  function oidcConfig() {
    const config = {
      "idp-issuer-url": `https://127.0.0.1:${servers.ports.issuer}`,
      "idp-certificate-authority": file("issuer.crt", pki.root.cert),
      "client-id": "header",
      "client-secret": "planted",
      "refresh-token": "planted-first",
      "id-token": "old",
    };
    return `# Mine\n${stringify(JSON.parse(configOf({ "auth-provider": { name: "oidc", config } })), { lineWidth: 0 })}`;
  }
  beforeEach(() => void (servers.counts.refreshes = 0));

  test("is spent once by connections that share its file, in which nothing else changes", async () => {
    const kubeconfig = file("oidc", oidcConfig());
    const [first, second] = [await connect({ kubeconfig }), await connect({ kubeconfig })];
    const seen = await Promise.all([whoami(first), whoami(second)]);
    expect(seen).toMatchObject(Array(2).fill({ authorization: `Bearer ${FRESH_ID_TOKEN}` }));
    expect(servers.counts.refreshes).toBe(1);
    expect(readFileSync(kubeconfig, "utf8")).toBe(
      oidcConfig().replace("planted-first", "planted-second").replace("id-token: old", `id-token: ${FRESH_ID_TOKEN}`),
    );
    expect(existsSync(`${kubeconfig}.lock`)).toBe(false);
  });

  test("is not spent when its successor could not be kept", async () => {
    const kubeconfig = file("locked", oidcConfig());
    file("locked.lock", "");
    await expect(whoami(await connect({ kubeconfig }))).rejects.toThrow(`Remove "${kubeconfig}.lock"`);
    expect(servers.counts.refreshes).toBe(0);
  });

  test("works in a kubeconfig that is given as text", async () => {
    expect((await whoami(await connect({ kubeconfig: oidcConfig() }))).authorization).toBe(`Bearer ${FRESH_ID_TOKEN}`);
  });
});

describe("a kubeconfig from a Secret", () => {
  const marker = join(directory, "ran");
  const missing = join(directory, "missing");
  const exec = { apiVersion: V1, command: "touch", args: [marker] };
  const config = { "idp-issuer-url": "https://127.0.0.1:1", "client-id": "a", "idp-certificate-authority": missing };

  test.each([
    ["exec", { exec }, {}],
    ["auth-provider", { "auth-provider": { name: "oidc", config } }, {}],
    ["tokenFile", { tokenFile: missing }, {}],
    ["client-key", { "client-certificate-data": "a", "client-key": missing }, {}],
    ["client-certificate", { "client-certificate": missing, "client-key-data": "a" }, {}],
    ["certificate-authority", {}, { "certificate-authority-data": null, "certificate-authority": missing }],
  ])("may not have %s", async (field, user, cluster) => {
    await expect(connectEmbedded(configOf(user, cluster), "it")).rejects.toThrow(`has "${field}", which would run`);
    expect(existsSync(marker)).toBe(false);
  });

  test("may have them empty", async () => {
    const kube = await connectEmbedded(configOf({ token: "a", tokenFile: "", exec: null }), "it");
    expect((await whoami(kube)).authorization).toBe("Bearer a");
  });
});

test.each([
  ["example.test", "api.example.test", false],
  ["example.test", "example.test", false],
  ["a.test, .Example.test", "API.example.test:6443", false],
  ["*.example.test", "a.b.example.test", false],
  [".example.test", "example.test", true],
  ["example.test", "anexample.test", true],
  ["example.test:443", "example.test", false],
  ["example.test:443", "example.test:6443", true],
  ["*", "192.0.2.1", false],
  ["192.0.2.1:6443", "192.0.2.1:6443", false],
  ["192.0.2.0/24", "192.0.2.1", false],
  ["192.0.2.0/33,2.1,::/0,", "192.0.2.1", true],
  ["2001:db8::/32", "[2001:db8::1]", false],
  ["[2001:db8:0::1]:443", "[2001:db8::1]", false],
  ["", "[::1]", false],
  ["", "localhost", false],
])("with NO_PROXY=%s, is %s proxied? %s", (NO_PROXY, host, isProxied) => {
  expect(findProxy(`https://${host}`, undefined, { HTTPS_PROXY: "proxy.test", NO_PROXY }) !== undefined).toBe(
    isProxied,
  );
});
