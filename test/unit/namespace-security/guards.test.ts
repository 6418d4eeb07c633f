import * as registry from "../../../provider/resources";
import { judgeWorkloads } from "../../../provider/resources/namespace-security/admission/denials";
import { ALL_POLICIES } from "../../../provider/resources/namespace-security/admission/catalog";
import { applyPolicy } from "../../../provider/resources/namespace-security/admission/install";
import { listLostContents } from "../../../provider/resources/namespace-security/contents";
import { FLEET_KINDS } from "../../../provider/resources/namespace-security/kinds";
import { overwrittenLabelsAnnotation, planLabelRestore } from "../../../provider/resources/namespace-security/labels";
import { manifest } from "../../../provider/resources/namespace-security/manifest";
import { schema } from "../../../provider/resources/namespace-security/schema";

const object = (kind: string, name: string, metadata = {}, body = {}): any => ({
  kind,
  metadata: { name, uid: name, ...metadata },
  ...body,
});
const ownedBy = (apiVersion: string, kind: string, uid = "owner") => ({ ownerReferences: [{ apiVersion, kind, uid }] });

test.each<[string, any, boolean]>([
  ["a bare pod", object("Pod", "a"), true],
  ["a ConfigMap", object("ConfigMap", "settings"), true],
  ["a pod of an operator's own Job", object("Pod", "a", ownedBy("batch.volcano.sh/v1alpha1", "Job")), true],
  ["a Secret that someone added to", object("Secret", "a", managedBy("pulumi-compute-fleet", "kubectl")), true],
  ["a Secret of this package", object("Secret", "a", managedBy("pulumi-compute-fleet")), false],
  ["a token", object("Secret", "a", { annotations: { "kubernetes.io/service-account.name": "default" } }), false],
  ["the cluster's certificate", object("ConfigMap", "kube-root-ca.crt"), false],
  ["a Deployment that is being deleted", object("Deployment", "a", { deletionTimestamp: "now" }), false],
  ["a pod whose ReplicaSet is gone", object("Pod", "a", ownedBy("apps/v1", "ReplicaSet")), false],
])("%s keeps a namespace in use, or not", (_, content, isInUse) => {
  expect(listLostContents([content], {})).toHaveLength(Number(isInUse));
});

test("the object of every namespaced class keeps a namespace in use", () => {
  const kinds = registry.resourceTypes.map(({ kind }) => kind).filter(({ namespaced }) => namespaced);
  expect(kinds.length).toBeGreaterThan(0);
  expect(FLEET_KINDS).toEqual(expect.arrayContaining(kinds));
});

test("a damaged record of overwritten labels is not taken for none", () => {
  const namespace = object("Namespace", "a", { annotations: { "compute-fleet/overwritten-labels": "{" } });
  expect(() => overwrittenLabelsAnnotation.read(namespace)).toThrow("--field-manager=pulumi-compute-fleet");
});

function managedBy(...managers: string[]) {
  return { managedFields: managers.map((manager) => ({ manager })) };
}

describe("the workloads that baseline would deny", () => {
  const findNewlyDenied = (...inputs: Parameters<typeof judgeWorkloads>) =>
    judgeWorkloads(...inputs).filter(({ denied }) => denied.length > 0);
  const [plain, onHost] = [{ containers: [{}] }, { containers: [{}], hostNetwork: true }];
  const web = (spec: object) => object("Deployment", "web", {}, { spec: { template: { spec } } });
  const itsPod = (spec: object) => [
    object("ReplicaSet", "set", ownedBy("apps/v1", "Deployment", "web")),
    object("Pod", "pod", ownedBy("apps/v1", "ReplicaSet", "set"), { spec }),
  ];
  const template = { template: { spec: onHost } };
  const ended = { conditions: [{ type: "Complete", status: "True" }] };

  test.each<[string, any[], string[]]>([
    ["a template with no pods", [web(onHost)], ['Deployment "web" (for hostNetwork)']],
    ["pods that a webhook spoils", [web(plain), ...itsPod(onHost)], ['Deployment "web" (for hostNetwork)']],
    ["pods that a webhook mends", [web(onHost), ...itsPod(plain)], []],
    [
      "a CronJob",
      [object("CronJob", "c", {}, { spec: { jobTemplate: { spec: template } } })],
      ['CronJob "c" (for hostNetwork)'],
    ],
    ["a Job that has ended", [object("Job", "j", {}, { spec: template, status: ended })], []],
    ["a pod that has ended", [object("Pod", "p", {}, { spec: onHost, status: { phase: "Failed" } })], []],
  ])("%s", (_, workloads, expected) => {
    const denied = findNewlyDenied(workloads, {}, { level: "baseline" });
    expect(denied.map(({ kind, name, denied }) => `${kind} "${name}" (for ${denied})`)).toEqual(expected);
  });

  test("what is denied already is no obstacle", () => {
    expect(findNewlyDenied([web(onHost)], { level: "baseline" }, { level: "restricted" })).toEqual([]);
  });
});

test("a label that another manager holds is neither removed nor put back", () => {
  const fieldsV1 = { "f:metadata": { "f:labels": { "f:retaken": {}, "f:shared": {} } } };
  const managedFields = [{ manager: "argocd", operation: "Apply", fieldsV1 }];
  const namespace = object("Namespace", "a", { labels: { retaken: "new", shared: "same" }, managedFields });
  expect(planLabelRestore(namespace, { retaken: "old", lost: "old" }, ["shared"])).toEqual({ lost: "old" });
});

test("a borrowed namespace in a state of release 0.1 is known to have only warned", () => {
  const args = schema.parse({ metadata: { name: "a" }, spec: { createNamespace: false } });
  const allocation = { uidRange: "5/5", supplementalGroups: "5/5", mcs: "s0:c1,c0" };
  const enforceWith = (privateState: object) =>
    manifest(args, { mode: "direct", privateState }).metadata.labels?.["compute-fleet/enforce"];
  expect([enforceWith({ allocation }), enforceWith({ allocation, policyRevision: 2 })]).toEqual(["warn", "deny"]);
});

describe("installing the policies", () => {
  const binding = ALL_POLICIES.at(-1)!;

  test("fails, naming the field, if the server stores a binding otherwise", async () => {
    const apply = async (_: unknown, { metadata, spec }: any) => ({
      metadata,
      spec: spec.validationActions ? { ...spec, validationActions: ["Audit"] } : spec,
    });
    await expect(applyPolicy({ update: async () => undefined, apply } as any, binding)).rejects.toThrow(
      'with spec.validationActions[0] as "Audit"',
    );
  });

  test("leaves those of a later revision alone", async () => {
    const later = { metadata: { annotations: { "compute-fleet/revision": "99" } }, spec: {} };
    const written: unknown[] = [];
    const update = async (_kind: unknown, _ref: unknown, change: any) => (written.push(change(later)), later);
    await applyPolicy({ update } as any, binding);
    expect(written).toEqual([undefined]);
  });
});
