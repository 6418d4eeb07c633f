import { connect } from "../../../provider/clients/kubernetes/connect";
import { Deadline, waitFor } from "../../../provider/common/wait";
import { throwErrors } from "../../../provider/framework/diagnostics";
import { describeEffects } from "../../../provider/framework/effects";
import { applyManifests } from "../../../provider/resources/machine-pool/manifests/apply";
import { observeManifests } from "../../../provider/resources/machine-pool/manifests/observe";
import { checkManifests, guardManifests, planManifests } from "../../../provider/resources/machine-pool/manifests/plan";
import { refreshManifests } from "../../../provider/resources/machine-pool/manifests/refresh";
import { useSandbox } from "../../support/world";

const object = (apiVersion, kind, name, more: any = {}) =>
  ({ apiVersion, kind, ...more, metadata: { name, ...more.metadata } }) as object;
const configMap = (name, more = {}) => object("v1", "ConfigMap", name, more);
const pool = (name, spec = {}) => object("net.test/v1", "Pool", name, { spec });

/** Like Calico's, it is too large for the annotation that a client-side apply writes. */
const crd = (fields = {}, metadata = {}) => {
  const properties = {
    spec: {
      type: "object",
      description: "Long. ".repeat(50_000),
      properties: { size: { type: "integer" }, ...fields },
    },
  };
  const version = {
    name: "v1",
    served: true,
    storage: true,
    schema: { openAPIV3Schema: { type: "object", properties } },
  };
  const spec = { group: "net.test", scope: "Cluster", names: { kind: "Pool", plural: "pools" }, versions: [version] };
  return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "pools.net.test", { spec, metadata });
};

describe("controlPlane.manifests", () => {
  const world = useSandbox();
  const privateState = {};
  let applied: any;

  /** The manifests' part of a pool's deployment, in the sandbox's cluster. */
  async function plan(objects: object[], stage = "deployment") {
    const args = { controlPlane: { manifests: objects.map((each) => JSON.stringify(each)) } };
    const request = { args, privateState, prior: applied && { args: applied } };
    const log = { progress: () => undefined, warn: (message) => warnings.push(message) };
    const warnings: string[] = [];
    const judge = (effects) => [...guardManifests({ effects } as any)];
    const assertPlanned = (effects) => throwErrors(judge(effects));
    const deadline = new Deadline(60_000);
    const context: any = { request, stage, privateState, log, deadline, waitFor, assertPlanned };
    const kube = await connect({});
    const manifests = await observeManifests(context, kube);
    const input: any = { args, request, observed: { manifests } };
    const effects = planManifests(input)[0]?.effects ?? [];
    const problems = [...checkManifests(input), ...judge(effects)].map(({ message }) => message).join("\n");
    const apply = async (named = effects) => {
      await applyManifests(context, kube, named, manifests);
      applied = args;
      return warnings;
    };
    return { lines: describeEffects(effects), problems, apply, refresh: () => refreshManifests(context, kube) };
  }
  async function up(objects: object[]) {
    const { lines, problems, apply } = await plan(objects);
    expect(problems).toBe("");
    await apply();
    return lines;
  }

  test("objects are applied after their CRD and Namespace, and then nothing is left to do", async () => {
    const stray = object("rbac.authorization.k8s.io/v1", "ClusterRole", "a:b", { metadata: { namespace: "net" } });
    const inside = configMap("settings", { metadata: { namespace: "net" } });
    const objects = [pool("a"), inside, stray, crd(), object("v1", "Namespace", "net")];

    expect(await up(objects)).toContain('Creates Pool "a".');

    expect(await world.get("pools.net.test", "a")).toBeDefined();
    expect(await up(objects)).toEqual([]);
    expect(await up(objects.with(2, { ...stray, metadata: { name: "a:b" } }))).toEqual([]);
    expect(await world.get("clusterrole", "a:b")).toBeDefined();
  });

  test("a field that comes with its CRD passes, and one that the cluster would refuse does not", async () => {
    const grown = [crd({ cidr: { type: "string" } }), pool("a", { cidr: "x" })];
    expect((await plan(grown)).problems).toBe("");
    const { problems } = await plan([
      crd(),
      pool("a", { cidr: "x" }),
      object("apps/v1beta1", "DaemonSet", "old"),
      configMap("lost", { metadata: { namespace: "nowhere" } }),
      object("v1", "Secret", "login", { immutable: "hunter2" }),
    ]);
    expect(problems).toMatch(/Pool "a", which is refused.*\.spec\.cidr/);
    expect(problems).toContain('DaemonSet "old", but the cluster has no such kind in apps/v1beta1');
    expect(problems).toContain('ConfigMap "nowhere/lost", but not its Namespace');
    expect(problems).toContain('Secret "default/login", which is refused');
    expect(problems).not.toContain("hunter2");
  });

  test("a CRD or Namespace that holds another's object stays, until an annotation says what to do", async () => {
    await world.apply(pool("theirs"), object("v1", "Secret", "theirs", { metadata: { namespace: "net" } }));
    const { problems } = await plan([]);
    expect(problems).toContain('Namespace "net" (which holds Secret "net/theirs")');
    expect(problems).toContain('CustomResourceDefinition "pools.net.test" (which holds Pool "theirs")');

    const marked = (value) => ({ annotations: { "compute-fleet/on-delete": value } });
    await up([crd({}, marked("delete")), object("v1", "Namespace", "net", { metadata: marked("release") })]);
    expect(await up([])).toEqual(expect.arrayContaining(['Releases Namespace "net".']));

    expect(await world.get("crd", "pools.net.test")).toBeUndefined();
    expect((await world.get("namespace", "net")).status.phase).toBe("Active");
    expect(await world.get("configmap", "compute-fleet-manifests", { namespace: "kube-system" })).toBeUndefined();
  });

  test("nor does an object go that owns a volume's claim", async () => {
    await up([configMap("database")]);
    const { uid } = (await world.get("configmap", "database")).metadata;
    const metadata = { ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name: "database", uid }] };
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    await world.apply(object("v1", "PersistentVolumeClaim", "data", { metadata, spec }));

    expect((await plan([])).problems).toContain('(which holds PersistentVolumeClaim "default/data")');

    await world.kubectl(["delete", "--wait=false", "pvc", "data"]);
    expect(await up([])).toEqual(['Deletes ConfigMap "default/database".']);
  });

  test("only what the manifests created, and nobody else declares, is deleted", async () => {
    const names = ["found", "shared", "recreated", "ours"];
    await world.kubectl(["create", "configmap", "found"]);
    await up(names.map((name) => configMap(name, { data: { a: "b" } })));
    await world.apply(configMap("shared", { data: { a: "b" } }));
    await world.kubectl(["delete", "configmap", "recreated"]);
    await world.kubectl(["create", "configmap", "recreated"]);

    const unannounced = await (await plan([])).apply([]);
    expect(unannounced).toEqual([expect.stringContaining('no longer has ConfigMap "default/ours"')]);
    expect(await up([])).toEqual(['Deletes ConfigMap "default/ours".']);

    const left = await Promise.all(names.map((name) => world.get("configmap", name)));
    expect(left.map(Boolean)).toEqual([true, true, true, false]);
    expect(left[0].data).toEqual({ a: "b" });
  });

  test("a refresh finds edits to declared fields alone, and a key that leaves stringData goes", async () => {
    const login = (stringData) => object("v1", "Secret", "login", { stringData });
    const objects = [configMap("a", { data: { a: "b" } }), configMap("b"), configMap("c"), login({ a: "1", b: "2" })];
    await up(objects);
    await world.patch("configmap", "a", { data: { a: "edited" } });
    await world.patch("configmap", "b", { data: { more: "theirs" }, metadata: { labels: { a: "b" } } });
    await world.kubectl(["delete", "configmap", "c"]);

    expect((await (await plan(objects)).refresh()).drift).toBe(
      'Of controlPlane.manifests, the cluster lacks ConfigMap "default/c", and has edits to ConfigMap "default/a".',
    );
    const smaller = objects.with(3, login({ a: "1" }));
    expect((await plan(smaller, "preview")).lines).toContain('Updates Secret "default/login".');
    await up(smaller);

    expect((await world.get("configmap", "a")).data).toEqual({ a: "b" });
    expect((await world.get("secret", "login")).data).toEqual({ a: btoa("1") });
  });
});
