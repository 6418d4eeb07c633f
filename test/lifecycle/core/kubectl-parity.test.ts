// Each kubeconfig goes to kubectl and to this package, which must show the server the same, or both refuse it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { parse, stringify } from "yaml";
import { makeCertificates } from "../../support/kubeconfig/certificates";
import { FRESH_ID_TOKEN, idToken, PROXY_LOGIN, startServers } from "../../support/kubeconfig/servers";
import { kubeconfigOf } from "../../support/proxy";
import { ROOT } from "../../support/stack";
import { useSandbox } from "../../support/world";

interface Case {
  /** Laid over a cluster and a user that work. */
  cluster?: object;
  user?: object;
  /** Rewrites the file `kube/config`. */
  edit?: (config: any) => string | Buffer;
  /** By path from the working directory, which is also HOME. */
  files?: Record<string, string>;
  env?: Record<string, string>;
  context?: string;
  /** Part of what the server sees. */
  seen?: object;
  /** Part of our error. */
  refused?: string | RegExp;
  /** Part of what both print on standard error. */
  prints?: string;
  /** Something that both leave in the working directory, and part of it. */
  leaves?: [(read: (path: string) => string) => unknown, object];
}

// Older versions of kubectl match NO_PROXY's domains against addresses too.
const world = useSandbox({ kubernetesVersion: "1.34.3" });
const pki = makeCertificates();
let servers: Awaited<ReturnType<typeof startServers>>;
beforeAll(async () => void (servers = await startServers(pki)));
afterAll(() => servers.stop());

const V1 = "client.authentication.k8s.io/v1";
const NAME = "api.cluster.invalid";
const CA = "certificate-authority-data";
const bearer = (token: string) => ({ authorization: `Bearer ${token}` });
const api = (host: string) => `https://${host}:${servers.ports.api}`;
const at = (server: keyof typeof servers.ports, scheme = "http://") => `${scheme}127.0.0.1:${servers.ports[server]}`;
const clientOf = ({ cert, key }: typeof pki.alice) => ({
  "client-certificate-data": btoa(cert),
  "client-key-data": btoa(key),
});
const sandboxConfig = () => parse(readFileSync(world.sandbox.env.KUBECONFIG!, "utf8"));
const named = (more: Case): Case => ({ ...more, cluster: { server: api(NAME), ...more.cluster } });

const credential = (status: object, apiVersion = V1) =>
  `cat <<END\n${JSON.stringify({ apiVersion, kind: "ExecCredential", status })}\nEND`;
function plugin(script: string, exec: object = {}, user: object = {}): Case {
  const config = { apiVersion: V1, command: "./bin/login", interactiveMode: "IfAvailable", ...exec };
  return { user: { token: null, exec: config, ...user }, files: { "kube/bin/login": `#!/bin/sh\n${script}\n` } };
}
const GIVES_TOKEN = credential({ token: "from-plugin" });

function oidc(more: object): Case {
  const config = {
    "idp-issuer-url": at("issuer", "https://"),
    "idp-certificate-authority-data": btoa(pki.root.cert),
    "client-id": "header",
    "client-secret": "planted",
    "id-token": idToken("old", 1),
    "refresh-token": "planted-first",
    ...more,
  };
  return { user: { token: null, "auth-provider": { name: "oidc", config } } };
}
const KEEPS_NEW_TOKENS: Case = {
  seen: bearer(FRESH_ID_TOKEN),
  leaves: [
    (read) => parse(read("kube/config")).users[0].user["auth-provider"].config,
    { "id-token": FRESH_ID_TOKEN, "refresh-token": "planted-second" },
  ],
};
const firstFile = (config: object): Case => ({
  files: { "other/config": JSON.stringify(config), "other/token": "beside-other", empty: "" },
  env: { KUBECONFIG: ["", "missing", "empty", "other/config", "kube/config"].join(delimiter) },
});

// prettier-ignore
const CASES: Record<string, () => Case> = {
  // Files
  "~/.kube/config": () => ({ env: { KUBECONFIG: "" }, files: { ".kube/config": kubeconfigOf({ server: api("127.0.0.1"), [CA]: btoa(pki.root.cert) }, { token: "home" }) }, seen: bearer("home") }),
  "the first file gives a user, with paths from its own folder": () => ({ ...firstFile({ users: [{ name: "test", user: { tokenFile: "token" } }] }), seen: bearer("beside-other") }),
  "entries of one name are not mixed": () => ({ ...firstFile({ clusters: [{ name: "test", cluster: { server: api("127.0.0.1") } }] }), refused: "certificate" }),
  "a context that is asked for": () => ({ ...firstFile({ "current-context": "gone" }), context: "test", seen: bearer("planted") }),
  "a current context that is missing": () => ({ ...firstFile({ "current-context": "gone" }), refused: 'has no context "gone"' }),
  "one name twice in a file": () => ({ edit: (config) => stringify({ ...config, users: [...config.users, { name: "test", user: { token: "b" } }] }), refused: 'two users named "test"' }),
  "a byte order mark, CRLF and a second document": () => ({ edit: (config) => `\ufeff${stringify(config)}---\nkind: Other\n`.replaceAll("\n", "\r\n"), seen: bearer("planted") }),
  "UTF-16": () => ({ edit: (config) => Buffer.from(`\ufeff${stringify(config)}`, "utf16le"), seen: bearer("planted") }),
  "empty and unknown fields": () => ({ cluster: { "proxy-url": "", "certificate-authority": "", colour: 1 }, user: { exec: null, "as-groups": [], "as-user-extra": {}, extensions: [{ name: "a", extension: {} }] }, seen: { as: {}, gzip: true } }),
  "a field of the wrong type": () => ({ cluster: { [CA]: null, "insecure-skip-tls-verify": "false" }, refused: "insecure-skip-tls-verify: Expected true or false" }),

  // The server
  "a server with a path": () => ({ cluster: { server: `${api("127.0.0.1")}/k8s/clusters/c-1/?a=b` }, seen: { prefix: "/k8s/clusters/c-1" } }),
  "a login in the server's URL": () => ({ cluster: { server: api("me:planted@127.0.0.1") }, seen: { authorization: `Basic ${btoa("me:planted")}` } }),
  "plain HTTP gets no credentials": () => ({ cluster: { server: at("plainApi") }, user: { as: "bob" }, seen: { authorization: null, as: { user: "bob" } } }),
  "a server with no scheme": () => ({ cluster: { server: at("plainApi", "") }, seen: { authorization: null } }),
  "disable-compression": () => ({ cluster: { "disable-compression": true }, seen: { gzip: false } }),

  // Trust
  "an intermediate as the authority": () => ({ cluster: { [CA]: btoa(pki.intermediate.cert) }, seen: {} }),
  "the server's own certificate as the authority": () => ({ cluster: { [CA]: btoa(pki.server.cert) }, seen: {} }),
  "a bundle in a file": () => ({ cluster: { [CA]: null, "certificate-authority": "../ca.crt" }, files: { "ca.crt": `# ours\n${pki.stranger.cert}${pki.root.cert}`.replaceAll("\n", "\r\n") }, seen: {} }),
  "another authority": () => ({ cluster: { [CA]: btoa(pki.stranger.cert) }, env: { SSL_CERT_FILE: "ca.crt" }, files: { "ca.crt": pki.root.cert }, refused: /^Unreachable.*certificate/ }),
  "an authority that is no certificate": () => ({ cluster: { [CA]: btoa("text") }, refused: "certificate-authority holds no certificate" }),
  "an authority given twice": () => ({ cluster: { "certificate-authority": "../ca.crt" }, files: { "ca.crt": pki.root.cert }, refused: 'both "certificate-authority" and' }),
  ...(process.platform === "linux" && {
    "SSL_CERT_FILE": () => ({ cluster: { [CA]: null }, env: { SSL_CERT_FILE: "ca.crt" }, files: { "ca.crt": pki.root.cert }, seen: {} }),
    "SSL_CERT_DIR": () => ({ cluster: { [CA]: null }, env: { SSL_CERT_DIR: "missing:certs" }, files: { "certs/ours": pki.root.cert }, seen: {} }),
  }),
  "insecure-skip-tls-verify: yes": () => ({ cluster: { [CA]: null, "insecure-skip-tls-verify": "yes" }, edit: (config) => stringify(config), seen: {} }),
  "insecure-skip-tls-verify with an authority": () => ({ cluster: { "insecure-skip-tls-verify": true }, refused: '"insecure-skip-tls-verify". Remove one' }),
  "a name that the certificate lacks": () => ({ cluster: { server: api("localhost") }, refused: /^Unreachable.*altnames/ }),
  "tls-server-name": () => ({ cluster: { server: api("localhost"), "tls-server-name": NAME }, seen: { serverName: NAME, host: `localhost:${servers.ports.api}` } }),
  "tls-server-name as an address": () => ({ cluster: { server: api("localhost"), "tls-server-name": "127.0.0.9" }, seen: { serverName: null } }),
  "a wrong tls-server-name": () => ({ cluster: { "tls-server-name": "other.invalid" }, refused: "altnames" }),

  // Users
  "a client certificate and a token": () => ({ user: clientOf(pki.alice), seen: { certificate: "alice", ...bearer("planted") } }),
  "a client certificate and its key in one file": () => ({ user: { token: null, "client-certificate": "me.pem", "client-key": "me.pem" }, files: { "kube/me.pem": pki.bob.key + pki.bob.cert }, seen: { certificate: "bob", authorization: null } }),
  "a client certificate with no key": () => ({ user: { "client-certificate-data": btoa(pki.bob.cert) }, refused: "and no key" }),
  "a client certificate with another's key": () => ({ user: clientOf({ ...pki.alice, key: pki.bob.key }), refused: "must belong together" }),
  "tokenFile comes before token": () => ({ user: { tokenFile: "token" }, files: { "kube/token": "filed\r\n" }, seen: bearer("filed") }),
  "token stands in for a missing tokenFile": () => ({ user: { tokenFile: "token" }, seen: bearer("planted") }),
  "a missing tokenFile": () => ({ user: { token: null, tokenFile: "token" }, refused: /kube\/token" \(ENOENT\)/ }),
  "a token that is refused": () => ({ user: { token: "revoked" }, refused: "refuses the credentials" }),
  "username and password": () => ({ user: { token: null, username: "zoë", password: "a:b" }, seen: { authorization: `Basic ${Buffer.from("zoë:a:b").toString("base64")}` } }),
  "a token and a password": () => ({ user: { username: "me", password: "planted" }, refused: 'both "token" and "username"' }),
  "as-groups with no as": () => ({ user: { "as-groups": ["viewers"] }, refused: '"as-groups" and no "as"' }),
  "impersonation, on the real API server": () => ({
    cluster: sandboxConfig().clusters[0].cluster,
    user: { ...sandboxConfig().users[0].user, as: "zoë 李", "as-uid": "7", "as-groups": ["a, b", "c"], "as-user-extra": { "example.com/scope(s)": ["x", "y"] } },
    seen: { username: "zoë 李", uid: "7", groups: ["a, b", "c", "system:authenticated"], extra: { "example.com/scope(s)": ["x", "y"] } },
  }),

  // Exec plugins
  "a plugin's arguments, environment and standard error": () => ({
    ...plugin(`echo "Enter the code 1234" >&2\n${credential({ token: "$1-$2-$A-$B-$C-$(cat)." })}`, { args: ["a b", "$HOME"], env: [{ name: "A", value: "ours" }, { name: "C", value: "" }] }),
    env: { A: "outer", B: "outer", C: "outer" }, prints: "Enter the code 1234", seen: bearer("a b-$HOME-ours-outer--."),
  }),
  "a v1beta1 plugin on the PATH": () => ({ ...plugin(credential({ token: "beta" }, `${V1}beta1`), { command: "sh", args: ["kube/bin/login"], apiVersion: `${V1}beta1`, interactiveMode: null, env: null }), seen: bearer("beta") }),
  "provideClusterInfo": () => ({
    ...plugin(`echo "$KUBERNETES_EXEC_INFO" > info\n${GIVES_TOKEN}`, { provideClusterInfo: true }),
    cluster: { "tls-server-name": NAME, "proxy-url": at("proxy"), "disable-compression": true, extensions: [{ name: "client.authentication.k8s.io/exec", extension: { audience: "ml" } }] },
    seen: bearer("from-plugin"), leaves: [(read) => JSON.parse(read("info")), { spec: { interactive: false, cluster: { config: { audience: "ml" } } } }],
  }),
  "a plugin that gives a certificate": () => ({ ...plugin(credential({ clientCertificateData: pki.bob.cert, clientKeyData: pki.bob.key, expirationTimestamp: "2001-01-01T00:00:00+01:00" })), seen: { certificate: "bob", authorization: null } }),
  "a token leaves the plugin unused": () => ({ ...plugin("exit 1", {}, { token: "planted" }), seen: bearer("planted") }),
  "a client certificate leaves the plugin unused": () => ({ ...plugin("exit 1", {}, clientOf(pki.alice)), seen: { certificate: "alice" } }),
  "a plugin that fails": () => ({ ...plugin(`echo "Session over" >&2\n${credential({ token: "planted" })}\nexit 3`), prints: "Session over", refused: "exit code 3" }),
  "a plugin that is not installed": () => ({ ...plugin("", { command: "no-such-plugin", installHint: "Ask the platform team" }), prints: "Ask the platform team", refused: "ENOENT" }),
  "a plugin that needs a terminal": () => ({ ...plugin(GIVES_TOKEN, { interactiveMode: "Always" }), refused: 'interactiveMode "Always"' }),
  "a plugin of a retired version": () => ({ ...plugin(GIVES_TOKEN, { apiVersion: `${V1}alpha1` }), refused: "exec.apiVersion" }),
  "a plugin that answers in another version": () => ({ ...plugin(credential({ token: "planted" }, `${V1}beta1`)), refused: "printed the apiVersion" }),
  "a plugin that prints a bare token": () => ({ ...plugin("echo planted"), refused: "no valid ExecCredential" }),

  // auth-provider
  "an ID token that is valid": () => ({ ...oidc({ "id-token": idToken("valid", 9e9) }), seen: bearer(idToken("valid", 9e9)) }),
  "an ID token that has expired": () => ({ ...oidc({}), edit: (config) => stringify(config), ...KEEPS_NEW_TOKENS }),
  "no ID token, and an issuer that takes the login in the form": () => ({ ...oidc({ "id-token": undefined, "client-id": "form" }), ...KEEPS_NEW_TOKENS }),
  "a refresh token that is spent": () => ({ ...oidc({ "refresh-token": "planted-spent" }), refused: "gives no id-token" }),
  "the auth-provider gcp": () => ({ user: { token: null, "auth-provider": { name: "gcp", config: { "access-token": "planted" } } }, refused: /auth-provider\.name.*gke-gcloud-auth-plugin/ }),

  // Proxies
  "proxy-url holds for loopback, whatever the variables say": () => ({ cluster: { "proxy-url": at("proxy") }, env: { HTTPS_PROXY: at("socks", "socks5://"), NO_PROXY: "*" }, seen: { via: "http to 127.0.0.1" } }),
  "a proxy with a login": () => named({ cluster: { "proxy-url": at("lockedProxy", `http://${PROXY_LOGIN}@`) }, seen: { via: `http with login to ${NAME}`, serverName: NAME } }),
  "a proxy that refuses the login": () => named({ cluster: { "proxy-url": at("lockedProxy", "http://me:planted@") }, refused: /^Unreachable.*proxy-url.*407/ }),
  "a proxy that is down": () => named({ env: { HTTPS_PROXY: "http://127.0.0.1:1" }, refused: /^Unreachable.*HTTPS_PROXY.*ECONNREFUSED.*NO_PROXY/ }),
  "a proxy that finds no server": () => ({ cluster: { server: "https://127.0.0.1:1", "proxy-url": at("proxy") }, refused: /^NoAnswer.*503/ }),
  "a proxy with TLS": () => named({ cluster: { "proxy-url": at("secureProxy", "https://") }, user: clientOf(pki.alice), seen: { via: `https to ${NAME}`, certificate: "alice" } }),
  "a proxy of another kind": () => ({ cluster: { "proxy-url": at("socks", "socks4://me:planted@") }, refused: "proxy-url is not a URL that begins with" }),
  "socks5 resolves the name": () => named({ cluster: { "proxy-url": at("socks", "socks5://") }, seen: { via: `socks to ${NAME}` } }),
  "socks5 with a login, to an address": () => ({ cluster: { "proxy-url": at("socks", `socks5://${PROXY_LOGIN}@`) }, seen: { via: "socks with login to 127.0.0.1" } }),
  "socks5 to an address that the certificate lacks": () => ({ cluster: { server: api("127.0.0.2"), "proxy-url": at("socks", "socks5://") }, refused: "altnames" }),
  "socks5 that finds no server": () => ({ cluster: { server: "https://127.0.0.1:1", "proxy-url": at("socks", "socks5://") }, refused: /^NoAnswer.*ConnectionRefused/ }),
  "HTTPS_PROXY comes before https_proxy": () => named({ env: { HTTPS_PROXY: at("proxy", ""), https_proxy: at("socks", "socks5://"), NO_PROXY: `uster.invalid,.${NAME},${NAME}:1,,` }, seen: { via: `http to ${NAME}` } }),
  "https_proxy": () => named({ env: { https_proxy: at("socks", "socks5://") }, seen: { via: `socks to ${NAME}` } }),
  "HTTPS_PROXY is not for loopback": () => ({ env: { HTTPS_PROXY: at("proxy") }, seen: { via: null } }),
  "HTTP_PROXY": () => ({ cluster: { server: `http://${NAME}:${servers.ports.plainApi}` }, env: { HTTP_PROXY: at("lockedProxy", `http://${PROXY_LOGIN}@`) }, seen: { via: `forwarded to ${NAME}` } }),
  // Go does not take 0.0.0.0 for loopback, though that is where it leads.
  "HTTP_PROXY and ALL_PROXY are not for HTTPS": () => ({ cluster: { server: api("0.0.0.0") }, env: { HTTP_PROXY: at("proxy"), ALL_PROXY: at("proxy") }, seen: { via: null } }),
  "NO_PROXY with a block that holds the server": () => ({ cluster: { server: api("0.0.0.0") }, env: { HTTPS_PROXY: at("proxy"), no_proxy: "a.invalid, 0.0.0.0/8" }, seen: { via: null } }),
  "NO_PROXY with another block": () => ({ cluster: { server: api("0.0.0.0") }, env: { HTTPS_PROXY: at("proxy"), NO_PROXY: "1.0.0.0/8,.0" }, seen: { via: "http to 0.0.0.0" } }),
};

async function run([command, ...args]: string[], { cluster, user, edit = JSON.stringify, files, env, leaves }: Case) {
  const cwd = mkdtempSync(join(world.sandbox.directory, "case-"));
  const config = kubeconfigOf(
    { server: api("127.0.0.1"), [CA]: btoa(pki.root.cert), ...cluster },
    { token: "planted", ...user },
  );
  for (const [path, content] of Object.entries({ "kube/config": edit(JSON.parse(config)), ...files })) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), content, { mode: 0o700 });
  }
  const { PATH, NODE_OPTIONS, TEST_MODULE_CACHE } = world.sandbox.env;
  const child = spawn(command!, args, {
    cwd,
    env: { PATH, NODE_OPTIONS, TEST_MODULE_CACHE, HOME: cwd, KUBECONFIG: "kube/config", ...env },
    stdio: ["ignore", "pipe", "pipe"],
    timeout: 60_000,
  });
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  const userInfo = code === 0 ? JSON.parse(stdout).status.userInfo : undefined;
  const seen = userInfo?.username.startsWith("{") ? JSON.parse(userInfo.username) : userInfo;
  return { stderr, outcome: { code, seen, left: leaves?.[0]((path) => readFileSync(join(cwd, path), "utf8")) } };
}

test.concurrent.each(Object.keys(CASES))("%s", async (title) => {
  const example = CASES[title]!();
  const { context = "", seen, refused, prints = "", leaves } = example;
  const [ours, kubectl] = await Promise.all([
    run([process.execPath, join(ROOT, "test/support/kubeconfig/whoami.js"), context], example),
    run(["kubectl", "auth", "whoami", "--output=json", `--context=${context}`], example),
  ]);
  expect(ours.stderr).toMatch(refused ?? (prints || /^$/));
  expect(ours.stderr).not.toContain("planted");
  expect(ours.outcome).toMatchObject({ code: refused ? 1 : 0, seen, left: leaves?.[1] });
  expect(kubectl).toEqual({ ...ours, stderr: expect.any(String) });
  for (const { stderr } of [ours, kubectl]) expect(stderr).toContain(prints);
});

test("under Pulumi, a plugin's login code is shown while the plugin waits", async () => {
  const { clusters, users } = sandboxConfig();
  const waits =
    'echo "Enter the code 1234" >&2\nfor i in $(seq 300); do [ -e "$0.done" ] || sleep 0.1; done\n[ -e "$0.done" ] || exit 1';
  const { user, files } = plugin(`${waits}\n${credential({ token: users[0].user.token })}`);
  const stack = world.stack('new fleet.Queue("a", { cluster: { installCrds: true, kubeconfig: "config" } });');
  stack.writeFile("config", kubeconfigOf(clusters[0].cluster, user!));
  mkdirSync(join(stack.directory, "bin"));
  writeFileSync(join(stack.directory, "bin/login"), files!["kube/bin/login"]!, { mode: 0o700 });
  await stack.init();

  const pulumi = world.sandbox.spawn("pulumi", ["preview", "--non-interactive"], {
    cwd: stack.directory,
    stdio: "pipe",
  });
  let output = "";
  pulumi.stdout!.on(
    "data",
    (chunk) => (output += chunk).includes("the code 1234") && stack.writeFile("bin/login.done", ""),
  );
  const [code] = await once(pulumi, "close");
  expect({ code, output }).toEqual({ code: 0, output: expect.stringContaining("Enter the code 1234") });
  expect(output).not.toContain("Not checked");
});
