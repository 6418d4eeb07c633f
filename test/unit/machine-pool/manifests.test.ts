import { describeEffects } from "../../../provider/framework/effects";
import { effectsOf } from "../../../provider/framework/hooks";
import { throwOnUnknown, UNKNOWN } from "../../../provider/framework/unknown";
import { hooks } from "../../../provider/resources/machine-pool/hooks";
import { parseManifests } from "../../../provider/resources/machine-pool/manifests/parse";
import { argsOf, checked, initialized, newCluster } from "./support";

const parse = (manifests) => parseManifests({ controlPlane: { manifests } } as any);
const yaml = (kind, name, more = "", apiVersion = "v1") =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: ${name}\n${more}`;
const [A, B] = [yaml("ConfigMap", "a"), yaml("ConfigMap", "b")];
const json = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } });

describe("reading manifests", () => {
  test.each([
    ["documents", `---\n# a\n${A}---\n---\n${B}...\n`],
    ["a list of texts", [A, B]],
    ["files from Windows, put together", `\ufeff${A}---\n\ufeff${B}`.replaceAll("\n", "\r\n")],
    ["a List", JSON.stringify({ apiVersion: "v1", kind: "List", items: [json("a"), json("b")] })],
    [
      "a typed list",
      "apiVersion: v1\nkind: ConfigMapList\nitems: [{ metadata: { name: a } }, { metadata: { name: b } }]",
    ],
    ["what kubectl get prints", [`${A}  uid: x\n  resourceVersion: "1"\n  creationTimestamp: null\nstatus: {}`, B]],
  ])("%s", (_, manifests) => {
    expect(parse(manifests)).toEqual({ objects: [json("a"), json("b")], diagnostics: [] });
  });

  test("what others need comes first, and webhooks come last", () => {
    const texts = [
      yaml("ValidatingWebhookConfiguration", "hook", "", "admissionregistration.k8s.io/v1"),
      yaml("Installation", "custom", "", "operator.test/v1"),
      yaml("Deployment", "operator", "", "apps/v1"),
      yaml("Namespace", "home"),
    ];
    expect(parse(texts).objects.map(({ metadata }) => metadata.name)).toEqual(["home", "operator", "custom", "hook"]);
  });

  test.each([
    ["manifests, line 1: this is no Kubernetes object. Give YAML, and not a path", "./calico.yaml"],
    ["manifests[1] is empty", [A, "# nothing\n"]],
    ["line 5: this key appears twice", A + B],
    [
      'manifests[1], line 1: ConfigMap "default/a" is at controlPlane.manifests[0], line 1 too',
      [A, `${A}  namespace: default`],
    ],
    ["line 4: metadata.name is missing or no name", yaml("ConfigMap", "1")],
    ["apiVersion is missing or malformed", yaml("ConfigMap", "a", "", "../v1")],
    ["this is for Kustomize", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization"],
    ["data.pin is not base64", yaml("Secret", "a", "data:\n  pin: 31337!")],
    ["stringData.pin must be text", yaml("Secret", "a", "stringData:\n  pin: 31337")],
    ["line 6: this is not valid YAML", yaml("Secret", "a", 'stringData:\n  pin: "31337" 31337')],
    ['must be "delete" or "release"', `${A}  annotations: { compute-fleet/on-delete: keep }`],
    ["above the limit of 2000", Array.from({ length: 2001 }, (_, n) => yaml("ConfigMap", `a${n}`)).join("---\n")],
  ])("refuses: %s", (message, manifests) => {
    const text = parse(manifests).diagnostics.map((each) => each.message);
    expect(text).toEqual([expect.stringContaining(message)]);
    expect(text.join()).not.toContain("31337");
  });

  test("more than 8 MiB is refused unread", () => {
    const { diagnostics } = checked([1], newCluster({ manifests: ["#".repeat(2 ** 23), A] }));
    expect(diagnostics.map(({ message }) => message)).toEqual([expect.stringContaining("above the limit of 8 MiB")]);
  });
});

describe("the plan of manifests, with no cluster to ask", () => {
  const pool = (manifests) => argsOf([1], newCluster({ manifests }));
  function plan(declared, prior?) {
    const args = throwOnUnknown(declared);
    const program = { all: () => [], anywhere: () => [] };
    const request: any = { args, given: args, prior, mode: "direct", privateState: prior?.privateState ?? {}, program };
    const result = hooks.deploy.plan(request, undefined);
    const steps = result.steps.map(({ action }) => action);
    return { steps, lines: describeEffects(effectsOf(result)), diagnostics: result.diagnostics };
  }

  test("they come between the cluster and its hosts", () => {
    const { steps, lines } = plan(pool([A, B]));
    expect(steps.indexOf("applyManifests")).toBeGreaterThan(steps.indexOf("createCluster"));
    expect(steps.indexOf("applyManifests")).toBeLessThan(steps.indexOf("changeHosts"));
    expect(lines).toContain('Creates ConfigMaps "a" and "b".');
  });

  test("a change goes by the state", () => {
    const prior = initialized(pool([A, B]));
    prior.privateState.manifests = ["a", "b"].map((name) => ({ ...json(name), name, namespace: "default" }));
    expect(plan(pool(`${A}data: { a: b }`), prior).lines).toEqual([
      'Updates ConfigMap "a".',
      'May delete ConfigMap "default/b".',
    ]);
  });

  test("bad YAML is refused, and unknown YAML keeps the rest of the plan", () => {
    expect(plan(pool("a: [")).diagnostics).toEqual([expect.objectContaining({ severity: "error" })]);
    expect(plan(pool([A, UNKNOWN]))).toMatchObject({
      diagnostics: [],
      steps: expect.arrayContaining(["createCluster"]),
    });
  });
});
