import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";
import { types } from "../../../provider/resources/namespace-security";
import { defaultMcsAllocation } from "../../../provider/resources/namespace-security/ids/settings";
import { Driver, succeeded, UNKNOWN } from "../../support/driver";

const tenant = () => new Driver("test", types).resource("NamespaceSecurity", "team");
const nowhere = { kubeconfig: UNKNOWN };

test.each<[object, string]>([
  [{ spec: { uidRange: "1000/10,2000/10" } }, 'spec.uidRange is "1000/10,2000/10", which is not a block'],
  [{ spec: { uidRange: "20-10" } }, "not a block"],
  [{ spec: { supplementalGroups: "1/5, 7/1" } }, "joined by commas without spaces"],
  [{ spec: { mcs: "s0:c1024,c0" } }, "c0 to c1023"],
  [{ spec: { allocator: { uidRange: "1000-1009/10" } } }, "more than one block"],
  [{ spec: { allocator: { mcsRange: "s0:/6" } } }, "not an MCS range"],
  [{ spec: { allocator: { mcsLabelsPerProject: 6 } } }, "covers only 87296, so the labels would overflow"],
  [{ spec: { allocator: { uidRange: "1-2000000000/1", mcsRange: "s0:/5" } } }, "holds at most 4000000"],
  [{ metadata: { name: "a.b" } }, "not a namespace name"],
  [{ metadata: { annotations: { "openshift.io/sa.scc.mcs": "s0:c1,c0" } } }, "Move its value to spec.mcs"],
  [{ metadata: { labels: { "pod-security.kubernetes.io/enforce": "baseline" } } }, "spec.podSecurity decides"],
  [{ metadata: { labels: { "kubernetes.io/metadata.name": "other" } } }, "sets that label to the namespace's name"],
  [{ metadata: { labels: { "compute-fleet/default-queue": "other" } } }, "this package's own"],
  [{ metadata: { labels: { "pod-security.kubernetes.io/warn": "restrictd" } } }, "no Pod Security level"],
  [{ metadata: { labels: { "pod-security.kubernetes.io/audit-version": "1.34" } } }, "no Pod Security version"],
  [{ spec: { enforce: "off", injectDefaults: true } }, "no policy acts"],
  [{ spec: { queues: { default: "a,b" } } }, "not a Kubernetes name"],
  [{ spec: { queues: { default: "a", allowed: ["q".repeat(64)] } } }, "no pod can name"],
  [{ cluster: { renderYamlToDirectory: "out" } }, "spec.uidRange is missing"],
  [{ cluster: { renderYamlToDirectory: "out" }, spec: { uidRange: "1000/10" } }, "Pin spec.mcs too"],
  [{ mode: "controller", spec: { supplementalGroups: "5/1" } }, "Pin spec.uidRange too"],
  [{ metadata: { name: "kube-system" }, spec: { createNamespace: false } }, "would deny the cluster's own pods"],
  [{ metadata: { name: "kube-flannel" }, spec: { enforce: "off", podSecurity: "baseline" } }, "kube-* namespace"],
  [{ metadata: { name: "default" }, adopt: true }, "Set spec.createNamespace to false to borrow it"],
])("%j is refused", async (args, message) => {
  expect((await tenant().preview({ cluster: nowhere, ...args })).errors).toEqual([expect.stringContaining(message)]);
});

test.each<[object, string]>([
  [{ spec: { uidRange: "0/10" } }, "root's ID"],
  [{ spec: { uidRange: "3000000000/10" } }, "no pod can use"],
  [{ spec: { exemptServiceAccounts: ["rdma"] } }, 'Set spec.podSecurity to "privileged"'],
  [{ mode: "controller", spec: { enforce: "deny" } }, "no effect in controller mode"],
  [{ mode: "controller", spec: { queues: { default: "a" } } }, "spec.queues has no effect in controller mode"],
  [{ spec: { enforce: "off", queues: { default: "a" } } }, "workloads may use any queue"],
])("%j gets a warning", async (args, message) => {
  const { errors, warnings } = await tenant().preview({ cluster: nowhere, ...args });
  expect([errors, warnings]).toEqual([[], expect.arrayContaining([expect.stringContaining(message)])]);
});

test("a rendered namespace with enforce off may carry a Pod Security label of its own", async () => {
  const { errors } = await tenant().preview({
    cluster: { renderYamlToDirectory: "out" },
    metadata: { labels: { "pod-security.kubernetes.io/enforce": "baseline" } },
    spec: { uidRange: "1000680000/10000", enforce: "off" },
  });
  expect(errors).toEqual([]);
});

test("rendered namespaces share the policies' files, which come back when lost and go with the last of them", async () => {
  const directory = mkdtempSync(join(tmpdir(), "tenants-"));
  const rendered = (name: string, uidRange: string, more = {}) => ({
    className: "NamespaceSecurity",
    name,
    args: { cluster: { renderYamlToDirectory: directory }, spec: { uidRange }, ...more },
  });
  const annotations = { "argocd.argoproj.io/sync-options": "ServerSideApply=true" };
  const program = [rendered("a", "1000680000/10000", { metadata: { annotations } }), rendered("b", "1000690000/10000")];
  const policies = () => readdirSync(directory).filter((file) => file.startsWith("validating"));
  const stack = new Driver("test", types);
  try {
    succeeded(await stack.up(program, { parallel: true }));
    expect(parse(readFileSync(join(directory, "namespace_a.yaml"), "utf8")).metadata).toMatchObject({
      labels: { "compute-fleet/enforce": "deny", "pod-security.kubernetes.io/enforce": "restricted" },
      annotations: {
        "argocd.argoproj.io/sync-options": "ServerSideApply=true,Prune=false,Delete=false",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
      },
    });
    expect((await stack.refresh()).steps).toEqual({ a: "same", b: "same" });

    rmSync(join(directory, policies()[0]));
    await stack.refresh();
    succeeded(await stack.up(program.slice(0, 1)));
    expect(policies()).toHaveLength(6);
    succeeded(await stack.destroy());
    expect(readdirSync(directory)).toEqual([]);
  } finally {
    rmSync(directory, { recursive: true });
  }
});

test("a folder has the policies of queues, and on request those that fill in, only while a namespace needs them", async () => {
  const directory = mkdtempSync(join(tmpdir(), "tenants-"));
  const team = tenant();
  const policiesWith = async (spec: object) => {
    succeeded(
      await team.up({ cluster: { renderYamlToDirectory: directory }, spec: { uidRange: "1000680000/10000", ...spec } }),
    );
    return readdirSync(directory)
      .flatMap((file) => /policy_compute-fleet-tenant-(.*)\.yaml/.exec(file)?.[1] ?? [])
      .sort();
  };
  const queues = { default: "vision" };
  try {
    expect(await policiesWith({ queues })).toEqual(["gpus", "namespaces", "pods", "queues"]);
    expect(await policiesWith({ injectDefaults: true })).toEqual(["defaults", "namespaces", "pods"]);
    expect(await policiesWith({})).toEqual(["namespaces", "pods"]);
  } finally {
    rmSync(directory, { recursive: true });
  }
});

test.each([{ uidRange: UNKNOWN }, { allocator: UNKNOWN, uidRange: "5/5" }, UNKNOWN])(
  "%j skips the checks that need it",
  async (spec) => {
    expect((await tenant().preview({ cluster: { renderYamlToDirectory: "out" }, spec })).errors).toEqual([]);
  },
);

test("a rendered namespace's values cannot change either", async () => {
  const cluster = { renderYamlToDirectory: mkdtempSync(join(tmpdir(), "tenants-")) };
  const team = tenant();
  const uidRange = "1000680000/10000";
  const errorsOf = async (spec: object) => (await team.preview({ cluster, spec })).errors.join("\n");
  try {
    await team.up({ cluster, spec: { uidRange, mcs: "s0:c9,c8" } });
    expect(await errorsOf({ uidRange: "1000690000/10000", mcs: "s0:c9,c8" })).toContain(
      `the namespace has "${uidRange}"`,
    );
    expect(await errorsOf({ uidRange })).toContain('spec.mcs is missing, which would take "s0:c9,c8"');
  } finally {
    rmSync(cluster.renderYamlToDirectory, { recursive: true });
  }
});

test("defaultMcsAllocation gives a block's label, nothing outside the range, and no label that overflows", () => {
  const labelOf = defaultMcsAllocation("1000000000-1999999999/10000", "s0:/2", 6);
  expect(["1000010000/10000", "1000015000/10000", "1000/1"].map(labelOf)).toEqual(["s0:c4,c0", undefined, undefined]);
  expect(() => labelOf("1999990000/10000")).toThrow("would overflow");
  expect(() => labelOf("many")).toThrow("not a block");
  expect(() => defaultMcsAllocation("1000/10", "s0:/2", 5)).toThrow('uidRange is "1000/10"');
});
