import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { resolveTarget } from "../../../provider/clients/kubernetes/kubeconfig";
import { isKubeconfigPath } from "../../../provider/clients/kubernetes/connection";

const directory = mkdtempSync(join(tmpdir(), "kubeconfig-"));
afterAll(() => rmSync(directory, { recursive: true }));

function file(name: string, content: string | Buffer) {
  writeFileSync(join(directory, name), content);
  return join(directory, name);
}

const config = (name: string, port: number) => `apiVersion: v1
current-context: ${name}
clusters: [{ name: shared, cluster: { server: "https://127.0.0.1:${port}/", certificate-authority: ca.crt } }]
users: [{ name: ${name}, user: { token: planted-token } }]
contexts: [{ name: ${name}, context: { cluster: shared, user: ${name}, namespace: ${name}-ns } }]
`;
const clean = config("a", 1);

test.each([
  ["CRLF", clean.replaceAll("\n", "\r\n")],
  ["a byte order mark", `\ufeff${clean}`],
  ["UTF-16 from PowerShell", Buffer.from(`\ufeff${clean}`, "utf16le")],
  ["UTF-16, big-endian", Buffer.from(`\ufeff${clean}`, "utf16le").swap16()],
  ["no final newline", clean.trim()],
])("a file with %s is read like the clean one", (_, content) => {
  expect(resolveTarget({ kubeconfig: file("variant", content) })).toEqual({
    server: "https://127.0.0.1:1",
    namespace: "a-ns",
    cluster: { server: "https://127.0.0.1:1/", "certificate-authority": join(directory, "ca.crt") },
    user: { token: "planted-token" },
  });
});

test("of several files in KUBECONFIG the first wins, and missing or empty ones are skipped", () => {
  const KUBECONFIG = [join(directory, "missing"), file("empty", ""), file("a", clean), file("b", config("b", 2))].join(
    delimiter,
  );
  expect(resolveTarget({}, { KUBECONFIG })).toMatchObject({ server: "https://127.0.0.1:1", namespace: "a-ns" });
  expect(resolveTarget({ context: "b" }, { KUBECONFIG })).toMatchObject({
    server: "https://127.0.0.1:1",
    namespace: "b-ns",
  });
});

test.each([
  [{ kubeconfig: "/no/such/file" }, 'The kubeconfig file "/no/such/file" does not exist.'],
  [{ kubeconfig: clean, context: "z" }, 'has no context "z". Set cluster.context to "a".'],
  [{ kubeconfig: clean.replace("planted-token }", "planted-token ]") }, "is not valid YAML at line 4."],
  [{ kubeconfig: Buffer.from(clean).toString("base64") }, "If it is in base64, decode it first."],
  [{ kubeconfig: directory }, "EISDIR"],
])("mistake %# is named without showing the content", (connection, message) => {
  expect(() => resolveTarget(connection)).toThrow(message);
  expect(() => resolveTarget(connection)).not.toThrow(/planted|YXBp/);
});

test("only what is clearly a path is kept in plain text", () => {
  expect(["~/.kube/config", "kubeconfig.yaml", "C:\\kube\\config"].every(isKubeconfigPath)).toBe(true);
  expect([clean, '{"apiVersion":"v1"}', Buffer.from(clean).toString("base64")].some(isKubeconfigPath)).toBe(false);
});

describe("in a pod", () => {
  const account = "/var/run/secrets/kubernetes.io/serviceaccount";
  const env = { KUBERNETES_SERVICE_HOST: "2001:db8::1", KUBERNETES_SERVICE_PORT: "6443" };
  beforeEach(() => {
    const [fs, os] = [jest.requireActual("node:fs"), jest.requireActual("node:os")];
    const inside = (path: unknown) => String(path).replace(account, directory);
    const { existsSync, readFileSync } = fs;
    jest.spyOn(fs, "existsSync").mockImplementation((path) => existsSync(inside(path)));
    jest.spyOn(fs, "readFileSync").mockImplementation((path, options) => readFileSync(inside(path), options));
    jest.spyOn(os, "homedir").mockReturnValue(directory);
    for (const name of ["token", "ca.crt", "namespace"]) file(name, "runners\n");
  });
  afterEach(() => jest.restoreAllMocks());

  test("the service account is used where there is no kubeconfig, or an empty one", () => {
    expect(resolveTarget({}, env)).toMatchObject({
      server: "https://[2001:db8::1]:6443",
      namespace: "runners",
      cluster: { "certificate-authority": `${account}/ca.crt` },
      user: { tokenFile: `${account}/token` },
    });
    expect(resolveTarget({}, { ...env, KUBECONFIG: file("blank", ""), POD_NAMESPACE: "b" }).namespace).toBe("b");
  });

  test("it never stands in for a cluster that was named", () => {
    expect(() => resolveTarget({ context: "prod" }, env)).toThrow('No kubeconfig with the context "prod"');
    expect(() => resolveTarget({}, { ...env, KUBECONFIG: join(directory, "typo") })).toThrow("does not exist");
    const KUBECONFIG = file("unset", clean.replace("current-context: a", ""));
    expect(() => resolveTarget({}, { ...env, KUBECONFIG })).toThrow("has no current context");
  });
});
