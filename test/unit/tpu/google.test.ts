// These stop before any client is made, so nothing is dialled.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chooseSignIn } from "../../../provider/clients/gcp/access";
import { authenticate } from "../../../provider/clients/gcp/credentials";
import { toTpuError } from "../../../provider/clients/gcp/errors";

const home = mkdtempSync(join(tmpdir(), "gcp-"));
const key = (name: string) =>
  JSON.stringify({ type: "service_account", client_email: name, private_key: "MARKER" }, null, 2);
const signIn = (credentials?: string) => authenticate(chooseSignIn({ credentials }, {}, process.env));
const signedInAs = async (given?: string) => ((await (await signIn(given)).getClient()) as any).email;
const file = (name: string, content: string | Buffer) => {
  writeFileSync(join(home, name), content);
  return join(home, name);
};

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (/^(google|gcloud)_/i.test(name)) delete process.env[name];
  Object.assign(process.env, { HOME: home, APPDATA: home });
});
afterAll(() => rmSync(home, { recursive: true }));

test("the argument comes before GOOGLE_CREDENTIALS, which comes before the default credentials", async () => {
  process.env.GOOGLE_APPLICATION_CREDENTIALS = file("default.json", key("default"));
  expect(await signedInAs()).toBe("default");
  process.env.GOOGLE_CREDENTIALS = key("variable");
  expect(await signedInAs()).toBe("variable");
  expect(await signedInAs(key("argument"))).toBe("argument");
});

test.each([
  ["plain", key("a")],
  ["a byte order mark and CRLF", `\ufeff${key("a").replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\ufeff${key("a")}`, "utf16le")],
])("a key file is read: %s", async (_, content) => {
  expect(await signedInAs(file("key.json", content))).toBe("a");
});

test("missing credentials name the ways to give them", async () => {
  await expect(signIn(undefined)).rejects.toThrow(/^No Google credentials were found.*gcloud auth.*gcp:credentials/);
});

test.each([
  ['{"private_key": "MARKER', /is not valid JSON/],
  ["MARKER-in-base64", /neither JSON nor a file that can be read/],
  ['{"private_key": "MARKER"}', /is not a Google key/],
])("a broken key is not repeated: %s", async (given, problem) => {
  const { message } = await signIn(given).catch((error) => error);
  expect(message).toMatch(problem);
  expect(message).not.toContain("MARKER");
});

test("a key file that this machine lacks is an error, although there are other credentials", async () => {
  process.env.GOOGLE_CREDENTIALS = key("variable");
  await expect(signIn("/another/runner/key.json")).rejects.toThrow(/ENOENT.*the last `pulumi up` saved/);
});

test.each([
  [{ code: 8, message: "Insufficient capacity. Try again later" }, "operation", "stockout"],
  [{ code: 8, message: "Quota limit 'TPUV4PerProjectPerRegion' has been exceeded" }, "operation", "quota"],
  [{ code: 8, details: "No", statusDetails: [{ violations: [{}] }] }, "call", "quota"],
  [{ code: 8, details: "Quota exceeded for 'Requests per minute'" }, "call", "rate-limit"],
  [{ code: 13, message: "An internal error has occurred" }, "operation", "internal"],
  [{ code: 14, details: "Connection dropped" }, "call", "transient"],
  [{ code: 7, details: "Location x is not found or access is unauthorized" }, "call", "zone"],
  [{ code: 2, details: "Getting metadata from plugin failed with error: invalid_grant" }, "call", "credentials"],
  [{ code: 2, details: "Getting metadata from plugin failed with error: getaddrinfo EAI_AGAIN" }, "call", "transient"],
] as const)("%j in the %s is %s", (failure, source, kind) => {
  expect(toTpuError(failure, "projects/p/locations/z/nodes/n", source).kind).toBe(kind);
});
