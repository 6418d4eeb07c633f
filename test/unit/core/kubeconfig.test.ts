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
