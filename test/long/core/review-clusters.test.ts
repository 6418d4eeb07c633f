// One program with two clusters, which hold objects of the same names.
import { readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import { join } from "node:path";
import { parse } from "yaml";
import { connect } from "../../../provider/clients/kubernetes/connect";
import type { Stack } from "../../support/stack";
import { eventually, useSandbox } from "../../support/world";

const west = useSandbox({ inventories: 0 });
const east = useSandbox({ inventories: 0 });

const PROGRAM = `
for (const context of ["east", "west"]) {
  const cluster = { kubeconfig: process.env.BOTH, context, installCrds: true };
  const quota = process.env.EDIT && context === "west" ? 2 : 8;
  new fleet.Queue(context + "-queue", { cluster, metadata: { name: "vision" }, spec: { resources: { gpu: { quota } } } });
  if (!process.env.EDIT) new fleet.NamespaceSecurity(context + "-ns", { cluster, metadata: { name: "vision" } });
}
const spec = pulumi.output("v5litepod-4").apply((acceleratorType) => ({ acceleratorType, location: "us-west4-a",
  projectRef: { external: "my-project" }, runtimeVersion: "v2-alpha-tpuv5-lite",
  description: pulumi.secret(process.env.EDIT ? "hush-hush-new" : "hush-hush-old") }));
new fleet.TPUVirtualMachine("slice", { cluster: { kubeconfig: process.env.BOTH, context: "east", installCrds: true }, spec });
`;

let stack: Stack;
let both: string;
let plan: string;

beforeAll(async () => {
  const entries = Object.entries({ east, west }).map(([name, { sandbox }]) => {
    const { clusters, users } = parse(readFileSync(sandbox.env.KUBECONFIG!, "utf8"));
    const context = { name, context: { cluster: name, user: name } };
    return { cluster: { ...clusters[0], name }, user: { ...users[0], name }, context };
  });
  const [clusters, users, contexts] = (["cluster", "user", "context"] as const).map((key) =>
    entries.map((e) => e[key]),
  );
  both = join(east.sandbox.directory, "both");
  writeFileSync(both, JSON.stringify({ clusters, users, contexts, "current-context": "east" }));

  stack = east.stack(PROGRAM);
  stack.env.BOTH = both;
  await stack.up();
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  const metadata = { name: "checkpoints", namespace: "vision" };
  await west.apply({ apiVersion: "v1", kind: "PersistentVolumeClaim", metadata, spec });
  stack.env.EDIT = "1";
  plan = (await stack.tryPulumi("preview", "--show-sames", "--json")).stdout;
}, 300_000);

test.each([
  ["the state's connections", () => []],
  ["--kubeconfig", () => ["--kubeconfig", both]],
])("with %s, each finding comes from its own cluster and names it", async (_, flags) => {
  const { stdout } = await east.cli(["review", "--json", ...flags()], { input: plan });
  expect(JSON.parse(stdout)).toMatchObject({
    failed: false,
    refusals: [
      { cluster: "west", resource: 'NamespaceSecurity "west-ns"', message: expect.stringContaining("checkpoints") },
    ],
    losses: [{ cluster: "east", kind: "Namespace", name: "vision" }],
    shares: [{ cluster: "west", queue: "vision", guarantee: { before: 8, after: 2 } }],
  });
  expect(stdout).not.toContain("was not read");
});

test("the text names the clusters too, and a secret inside an apply shows nowhere", async () => {
  const { stdout } = await east.cli(["review"], { input: plan });
  expect(stdout).toContain('NamespaceSecurity "east-ns" (cluster east): Deletes the Namespace "vision".');
  expect(stdout).toContain("spec.description changes (secret).");
  expect(plan + stdout + JSON.stringify(await east.list("tpuvirtualmachines"))).not.toContain("hush-hush");
});

test("a write that meets a webhook whose Service is gone is sent only a few times", async () => {
  const webhook = {
    name: "gone.example.com",
    clientConfig: { service: { namespace: "default", name: "gone" } },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] }],
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
  };
  const [apiVersion, kind] = ["admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"];
  await east.apply({ apiVersion, kind, metadata: { name: "gone" }, webhooks: [webhook] });
  await eventually(() =>
    expect(east.kubectl(["create", "configmap", "a", "--dry-run=server"])).rejects.toThrow("gone"),
  );

  const requests = jest.spyOn(http, "request");
  const body = { metadata: { name: "a" } };
  const write = (await connect()).request({ method: "POST", path: "/api/v1/namespaces/default/configmaps", body });
  await expect(write).rejects.toThrow('service "gone" not found');
  expect(requests.mock.calls.length).toBeLessThan(10);
  requests.mockRestore();
});
