// Google's own libraries against a token server, an API and a proxy on loopback. Only their addresses are replaced.
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createSecureServer } from "node:http2";
import { connect, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { chooseSignIn, findAmbientProject, type GcpAccess } from "../../../provider/clients/gcp/access";
import { connectTpuApi } from "../../../provider/clients/gcp/connect";
import { grpcProxyVariables } from "../../../provider/clients/gcp/proxy";
import { Deadline } from "../../../provider/common/wait";

const mockGoogle = { tokenUrl: "", api: {} as object, certificate: "", clients: [] as any[] };

jest.mock("google-auth-library", () => {
  const actual = jest.requireActual("google-auth-library");
  class Impersonated extends actual.Impersonated {
    constructor(options: object) {
      super({ ...options, endpoint: mockGoogle.tokenUrl });
    }
  }
  return { ...actual, Impersonated };
});
jest.mock("@google-cloud/tpu", () => {
  const actual = jest.requireActual("@google-cloud/tpu");
  class TpuClient extends actual.v2.TpuClient {
    constructor(options: object) {
      super({ ...options, ...mockGoogle.api });
      mockGoogle.clients.push(this);
    }
  }
  return { protos: actual.protos, v2: { TpuClient } };
});
jest.mock("@grpc/grpc-js/build/src/tls-helpers", () => ({
  getDefaultRootsData: () => Buffer.from(mockGoogle.certificate),
}));

/** A self-signed certificate for localhost. gRPC sends credentials over TLS only. */
function selfSigned() {
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const hex = (digits: string) => Buffer.from(digits, "hex");
  const der = (tag: number, ...parts: (Buffer | string)[]) => {
    const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
    const size = body.length;
    return Buffer.from([tag, ...(size < 128 ? [size] : size < 256 ? [0x81, size] : [0x82, size >> 8, size]), ...body]);
  };
  const algorithm = hex("300a06082a8648ce3d040302");
  const name = der(0x30, der(0x31, der(0x30, hex("0603550403"), der(0x0c, "localhost"))));
  const validity = der(0x30, der(0x17, "200101000000Z"), der(0x18, "99991231235959Z"));
  const body = der(
    0x30,
    hex("020101"),
    algorithm,
    name,
    validity,
    name,
    publicKey.export({ type: "spki", format: "der" }),
  );
  const whole = der(0x30, body, algorithm, der(0x03, hex("00"), sign("sha256", body, privateKey)));
  const cert = `-----BEGIN CERTIFICATE-----\n${whole.toString("base64")}\n-----END CERTIFICATE-----\n`;
  return { cert, key: privateKey.export({ type: "pkcs8", format: "pem" }) };
}

const home = mkdtempSync(join(tmpdir(), "sign-in-"));
const file = (name: string, content: string | Buffer) => {
  writeFileSync(join(home, name), content);
  return join(home, name);
};

let failures: number[];
let lifetime: number;
let tokenRequests: { url?: string; authorization?: string; body: string }[];
const tokenServer = createServer(async (request, response) => {
  const body = await text(request);
  tokenRequests.push({ url: request.url, authorization: request.headers.authorization, body });
  const status = failures.shift() ?? 200;
  const account = /serviceAccounts\/(.+):generateAccessToken/.exec(request.url!)?.[1];
  const granted = account
    ? { accessToken: `as-${account}`, expireTime: new Date(Date.now() + lifetime * 1000).toISOString() }
    : { access_token: `for-${new URLSearchParams(body).get("subject_token")}`, expires_in: lifetime };
  const refused = { error: account ? { status: "PERMISSION_DENIED", message: "Denied" } : "invalid_grant" };
  response.writeHead(status, { "content-type": "application/json" });
  response.end(JSON.stringify(status === 200 ? granted : refused));
});

let calls: Record<string, any>[];
const tls = selfSigned();
const api = createSecureServer(tls).on("stream", (stream, headers) => {
  calls.push(headers);
  stream
    .resume()
    .respond({ ":status": 200, "content-type": "application/grpc", "grpc-status": 5 }, { endStream: true });
});

let tunnels: string[];
const proxy = createServer().on("connect", (request, socket) => {
  tunnels.push(`${request.url} ${request.headers["proxy-authorization"]}`);
  const target = connect(Number(request.url!.split(":")[1]), "127.0.0.1", () =>
    socket.write("HTTP/1.1 200 OK\r\n\r\n"),
  );
  for (const end of [socket, target]) end.on("error", () => undefined);
  socket.pipe(target).pipe(socket);
});

const servers = [tokenServer, api, proxy];
const portOf = (server: (typeof servers)[number]) => (server.address() as any).port;
const sockets = new Set<Socket>();

beforeAll(async () => {
  for (const server of servers) {
    await once(server.listen(0, "127.0.0.1"), "listening");
    server.on("connection", (socket: Socket) => sockets.add(socket));
  }
  Object.assign(mockGoogle, { tokenUrl: `http://127.0.0.1:${portOf(tokenServer)}`, certificate: tls.cert });
});
beforeEach(() => {
  const settings = /^(google_|gcloud_|cloudsdk_|tpu_|user_project)|_proxy$/i;
  for (const name of Object.keys(process.env)) if (settings.test(name)) delete process.env[name];
  Object.assign(process.env, { HOME: home, APPDATA: home, METADATA_SERVER_DETECTION: "none" });
  mockGoogle.api = { servicePath: "127.0.0.1", port: portOf(api), "grpc.ssl_target_name_override": "localhost" };
  [failures, lifetime, tokenRequests, calls, tunnels] = [[], 3600, [], [], []];
});
afterAll(async () => {
  await Promise.all(mockGoogle.clients.map((client) => client.close()));
  for (const socket of sockets) socket.destroy();
  for (const server of servers) server.close();
  rmSync(home, { recursive: true });
});

/** What a CI system's sign-in step leaves behind: no key, but where to exchange the job's own identity for a token. */
const federated = (subject: string) =>
  JSON.stringify({
    type: "external_account",
    audience: "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/github",
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    token_url: `${mockGoogle.tokenUrl}/token`,
    credential_source: { file: file(`${subject}.jwt`, subject) },
  });

/** The headers with which a call reaches the API. */
async function call(access: GcpAccess = {}, isSaved = false, timeoutMs = 10_000) {
  const signIn = chooseSignIn(access, { project: "own", isSaved }, process.env);
  await (await connectTpuApi("v2", signIn, new Deadline(timeoutMs))).getNode("projects/own/locations/z/nodes/n");
  return calls.at(-1)!;
}
const bearer = async (...args: Parameters<typeof call>) => (await call(...args)).authorization.replace("Bearer ", "");

test("each way to sign in outranks the ones before it", async () => {
  process.env.GOOGLE_APPLICATION_CREDENTIALS = file("default.json", federated("default"));
  expect(await bearer()).toBe("for-default");
  for (const name of ["GCLOUD_KEYFILE_JSON", "GOOGLE_CLOUD_KEYFILE_JSON", "GOOGLE_CREDENTIALS"]) {
    process.env[name] = federated(name);
    expect(await bearer()).toBe(`for-${name}`);
  }
  process.env.GOOGLE_OAUTH_ACCESS_TOKEN = "ya29.shell\n";
  expect(await bearer()).toBe("ya29.shell");
  expect(await bearer({ credentials: federated("config") })).toBe("for-config");
  expect(await bearer({ accessToken: "ya29.config" })).toBe("ya29.config");
});

test("a token from the state is used only when there is nothing else", async () => {
  const saved = { accessToken: "ya29.saved" };
  expect(await bearer(saved, true)).toBe("ya29.saved");
  process.env.GOOGLE_APPLICATION_CREDENTIALS = file("present.json", federated("present"));
  expect(await bearer({ accessToken: "ya29.older" }, true)).toBe("for-present");
  process.env.GOOGLE_OAUTH_ACCESS_TOKEN = "ya29.fresh";
  expect(await bearer(saved, true)).toBe("ya29.fresh");
});

test.each([
  ["a line", "ya29.file\n"],
  ["a byte order mark and CRLF", "\ufeffya29.file\r\n"],
  ["UTF-16", Buffer.from("\ufeffya29.file\r\n", "utf16le")],
])("a token is read from a file with %s", async (name, content) => {
  expect(await bearer({ accessToken: file(name, content) })).toBe("ya29.file");
});

test.each(["/missing/MARKER", "Bearer MARKER", '{"private_key": "MARKER"}'])("%s is no token", async (accessToken) => {
  const { message } = await call({ accessToken }).catch((error) => error);
  expect([message.includes("MARKER"), message, calls]).toEqual([false, expect.stringMatching(/neither a token/), []]);
});

test("impersonation wraps whichever login won, through its delegates", async () => {
  Object.assign(process.env, { GOOGLE_OAUTH_ACCESS_TOKEN: "ya29.me", GOOGLE_IMPERSONATE_SERVICE_ACCOUNT: "shell@p" });
  expect(await bearer()).toBe("as-shell@p");
  expect(tokenRequests).toMatchObject([{ authorization: "Bearer ya29.me" }]);

  const access = { impersonateServiceAccount: "config@p", impersonateServiceAccountDelegates: ["via@p"] };
  expect(await bearer({ ...access, credentials: federated("job") })).toBe("as-config@p");
  const { authorization, body } = tokenRequests.at(-1)!;
  expect([authorization, JSON.parse(body).delegates]).toEqual(["Bearer for-job", ["projects/-/serviceAccounts/via@p"]]);
});

test("a refused impersonation names the role, and nobody acts in its place", async () => {
  failures = [403];
  await expect(call({ accessToken: "ya29.me", impersonateServiceAccount: "closed@p" })).rejects.toThrow(
    "roles/iam.serviceAccountTokenCreator on closed@p",
  );
  expect(calls).toEqual([]);
});

test.each([
  [{ billingProject: "payer" }, {}, undefined],
  [{ billingProject: "payer", userProjectOverride: true }, { GOOGLE_BILLING_PROJECT: "shell" }, "payer"],
  [{}, { GOOGLE_BILLING_PROJECT: "shell", USER_PROJECT_OVERRIDE: "True" }, "shell"],
  [{ userProjectOverride: false }, { GOOGLE_BILLING_PROJECT: "shell", USER_PROJECT_OVERRIDE: "1" }, undefined],
  [{ userProjectOverride: true, impersonateServiceAccount: "quota@p" }, {}, "own"],
])("with %j and %j the quota project is %s", async (access, env, project) => {
  Object.assign(process.env, env);
  expect((await call({ accessToken: "ya29.me", ...access }))["x-goog-user-project"]).toBe(project);
});

test.each([429, 503])("HTTP %i from the token server is waited out, also when a token is renewed", async (status) => {
  lifetime = 1;
  const access = { accessToken: "ya29.me", impersonateServiceAccount: `busy-${status}@p` };
  for (let token = 0; token < 2; token++) {
    failures = Array(4).fill(status);
    expect([await bearer(access), failures]).toEqual([`as-busy-${status}@p`, []]);
  }
});

test("a token server that stays down is not called bad credentials, and a bad grant is", async () => {
  failures = Array(50).fill(503);
  await expect(call({ credentials: federated("down") }, false, 1)).rejects.toMatchObject({ kind: "transient" });
  failures = [400];
  await expect(call({ credentials: federated("revoked") })).rejects.toThrow(/refuses the credentials.*invalid_grant/);
});

test("HTTPS_PROXY carries the token requests and the calls", async () => {
  // Nothing listens on this loopback address. Only the proxy gets through, since it goes by the port.
  mockGoogle.api = { ...mockGoogle.api, servicePath: "127.0.0.2" };
  Object.assign(process.env, { HTTPS_PROXY: `http://me:pw@127.0.0.1:${portOf(proxy)}`, NO_PROXY: "other.test," });
  expect(await bearer({ credentials: federated("proxied") })).toBe("for-proxied");
  const login = `Basic ${Buffer.from("me:pw").toString("base64")}`;
  expect(tunnels).toEqual([`127.0.0.1:${portOf(tokenServer)} ${login}`, `127.0.0.2:${portOf(api)} ${login}`]);
});

test.each([
  [{ NO_PROXY: "a" }, undefined],
  [{ HTTPS_PROXY: "http://p", NO_PROXY: "*.googleapis.com, a," }, ".googleapis.com,a,localhost,127.0.0.1,::1"],
  [{ https_proxy: "socks5://p", NO_PROXY: "*" }, "tpu.googleapis.com,localhost,127.0.0.1,::1"],
])("under %j gRPC goes directly to %s", (env, hosts) => {
  expect(grpcProxyVariables(env).no_grpc_proxy).toBe(hosts);
});

test("a proxy that gRPC would pass by is an error, which keeps its password", () => {
  expect(() => grpcProxyVariables({ HTTPS_PROXY: "https://me:MARKER@p" })).toThrow(/^HTTPS_PROXY does not(?!.*MARKER)/);
});

test("the project's variables have an order", () => {
  const env: NodeJS.ProcessEnv = { GOOGLE_PROJECT: "" };
  for (const name of ["CLOUDSDK_CORE_PROJECT", "GCLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT", "GOOGLE_PROJECT"]) {
    expect(findAmbientProject(Object.assign(env, { [name]: name }))).toBe(name);
  }
});
