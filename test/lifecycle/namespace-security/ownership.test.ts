import { succeeded } from "../../support/driver";
import { kubeconfigWithRole } from "../../support/roles";
import { eventually, useSandbox } from "../../support/world";
import { AS_WRITTEN, block, deployment, GROUPS, inside, MCS, namespace, pod, tenant, UIDS, witness } from "./tenants";

const world = useSandbox();
const see = witness(world);
const borrowed = (name: string, spec: object = {}) => tenant(name, { createNamespace: false, ...spec });
const LEVEL = "pod-security.kubernetes.io/enforce";

beforeAll(() => see.installCrd());
beforeEach(() => see.reset());

describe("deleting", () => {
  test("it is refused while the namespace is in use, and so is a replacement, until onDelete lifts it", async () => {
    const stack = world.driver();
    const cluster = { kubeconfig: await kubeconfigWithRole(world, "tenant-deployer") };
    const program = (more = {}) => [tenant("busy", {}, { cluster, ...more })];
    succeeded(await stack.up(program()));
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    await world.apply(
      deployment("busy"),
      inside("busy", "Secret", "key"),
      inside("busy", "PersistentVolumeClaim", "data", { spec }),
    );

    expect((await stack.destroy()).errors).toEqual([
      expect.stringMatching(/PersistentVolumeClaim "data".*deleteVolumes.*Deployment "web" and Secret "key".*onDelete/),
    ]);
    expect((await stack.up(program({ deleteVolumes: true }), { replace: ["busy"] })).errors).toEqual([
      expect.stringContaining('replaced while it is in use by Deployment "web" and Secret "key".'),
    ]);
    expect(await world.get("secret", "key", { namespace: "busy" })).toBeDefined();

    succeeded(await stack.up(program({ onDelete: "delete" })));
    expect(succeeded(await stack.destroy()).messages).toContainEqual(expect.stringContaining('Secret "key"'));
    expect(await world.get("namespace", "busy")).toBeUndefined();
    succeeded(await world.driver().up([tenant("next"), tenant("heir", { uidRange: block(0) })]));
    expect((await see.values("next")).uidRange).toBe(block(1));
  });

  test("another stack's TPU keeps it in use", async () => {
    const stack = world.driver();
    const cluster = { kubeconfig: await kubeconfigWithRole(world, "tenant-deployer") };
    const program = [tenant("vision", {}, { cluster })];
    succeeded(await stack.up(program));
    await world.kubectl(["apply", "--server-side", "-f", "-"], (await world.cli(["crds", "TPUNode"])).stdout);
    const spec = { zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.15.0" };
    const apiVersion = "tpu.cnrm.cloud.google.com/v1alpha1";
    await eventually(() => world.apply(inside("vision", "TPUNode", "trainer", { apiVersion, spec })));

    expect((await stack.up(program, { replace: ["vision"] })).errors).toEqual([
      expect.stringContaining('in use by TPUNode "trainer"'),
    ]);
  });

  test("a replacement keeps the block, and a workload that is deleted meanwhile holds nothing up", async () => {
    const stack = world.driver();
    succeeded(await stack.up([tenant("renewed")]));
    succeeded(await stack.up([tenant("renewed")], { replace: ["renewed"] }));
    expect([(await see.values("renewed")).uidRange, await see.claims()]).toEqual([block(0), {}]);

    await world.apply(
      deployment("renewed", pod("renewed", 1_000_000_000, "s0:c1,c0").spec),
      inside("renewed", "ConfigMap", "kube-root-ca.crt"),
    );
    const [outcome] = await Promise.all([
      stack.destroy(),
      world.kubectl(["delete", "deployment", "web", "-n", "renewed"]),
    ]);
    expect([outcome.errors, await world.get("namespace", "renewed")]).toEqual([[], undefined]);
  });

  test("release leaves it working, with its labels put back, and it can be adopted again", async () => {
    await world.apply(namespace("freed", {}, { [LEVEL]: "baseline", team: "a" }), inside("freed", "Secret", "key"));
    const stack = world.driver();
    const args = { adopt: true, onDelete: "release", metadata: { labels: { team: "b" } } };
    succeeded(await stack.up([tenant("freed", {}, args)]));
    expect(await see.labels("freed")).toMatchObject({ [LEVEL]: "restricted", team: "b" });

    succeeded(await stack.up([tenant("freed", {}, { ...args, metadata: { name: "successor" } })]));
    const { labels, annotations } = (await world.get("namespace", "freed")).metadata;
    expect(labels).toEqual({ [LEVEL]: "baseline", team: "a", "kubernetes.io/metadata.name": "freed" });
    expect(Object.keys(annotations).sort()).toEqual([MCS, GROUPS, UIDS]);
    expect((await see.values("successor")).uidRange).toBe(block(1));

    succeeded(await world.driver().up([tenant("freed", {}, { adopt: true })]));
    expect((await see.values("freed")).uidRange).toBe(block(0));
    expect(await world.get("secret", "key", { namespace: "freed" })).toBeDefined();
  });
});

describe("createNamespace: false", () => {
  test("it keeps what is there, fills in the rest, and leaves both behind", async () => {
    await world.apply(
      namespace("has-block", { [UIDS]: "1000680000-1000689999" }, { theirs: "yes" }),
      namespace("has-rest", { [MCS]: "s0:c5,c900", [GROUPS]: "700/1" }),
    );
    const stack = world.driver();
    succeeded(await stack.up([borrowed("has-block"), borrowed("has-rest")]));
    const expectValues = async () => {
      expect(await see.values("has-block")).toEqual({
        uidRange: "1000680000-1000689999",
        supplementalGroups: block(68),
        mcs: "s0:c26,c15",
      });
      expect(await see.values("has-rest")).toEqual({
        uidRange: block(0),
        supplementalGroups: "700/1",
        mcs: "s0:c5,c900",
      });
      expect([await see.taken(), await see.claims()]).toEqual([[0, 68], {}]);
    };
    const labels = async () => (await world.get("namespace", "has-block")).metadata.labels;
    await expectValues();
    expect(await labels()).toMatchObject({
      "compute-fleet/enforce": "deny",
      [LEVEL]: "restricted",
    });

    succeeded(await stack.destroy());
    await expectValues();
    expect(await labels()).toEqual({ theirs: "yes", "kubernetes.io/metadata.name": "has-block" });
  });

  test("another manager's level comes back when it is no longer set, and after a delete, also past a kill", async () => {
    await world.apply(namespace("levelled", {}, { [LEVEL]: "baseline" }));
    const stack = world.driver();
    const levelUnder = async (spec: object) => {
      succeeded(await stack.up([borrowed("levelled", spec)]));
      return (await see.labels("levelled"))[LEVEL];
    };
    expect(await levelUnder({ podSecurity: "baseline" })).toBe("baseline");
    expect(await levelUnder({})).toBe("restricted");
    expect(await levelUnder({ podSecurity: "baseline" })).toBe("baseline");
    expect(await levelUnder({ enforce: "warn" })).toBe("baseline");
    expect((await stack.refresh()).steps).toEqual({ levelled: "same" });
    expect(await levelUnder({ podSecurity: "privileged" })).toBe("privileged");

    stack.state.clear();
    expect(await levelUnder({})).toBe("restricted");
    succeeded(await stack.destroy());
    expect(await see.labels("levelled")).toEqual({ [LEVEL]: "baseline", "kubernetes.io/metadata.name": "levelled" });
  });

  test("workloads that would be denied refuse it, as they do an adoption and a step from warn to deny", async () => {
    await world.apply(namespace("running"), deployment("running"));
    const refused = [expect.stringMatching(/denied: Deployment "web" \(for runAsUser.*spec.enforce to "warn"/)];
    const stack = world.driver();
    const cluster = { kubeconfig: await kubeconfigWithRole(world, "previewer") };
    const notTakenOver = {
      errors: [expect.stringMatching(/would deny Deployment "web" \(for runAsUser.*spec.enforce is "deny"/)],
      warnings: [expect.stringContaining('spec.enforce to "warn"')],
    };
    expect(await stack.preview([tenant("running", AS_WRITTEN, { adopt: true, cluster })])).toMatchObject(notTakenOver);
    expect(await stack.up([borrowed("running", AS_WRITTEN)])).toMatchObject(notTakenOver);
    succeeded(await stack.up([borrowed("running", { enforce: "warn" })]));
    expect((await stack.preview([borrowed("running", AS_WRITTEN)])).errors).toEqual(refused);

    await world.kubectl(["delete", "deployment", "web", "-n", "running", "--cascade=foreground"]);
    await world.apply(deployment("running", pod("running", 1_000_000_000, "s0:c1,c0").spec));
    succeeded(await stack.up([borrowed("running")]));
    expect(await see.labels("running")).toMatchObject({ "compute-fleet/enforce": "deny" });
  });

  test("it refuses a malformed value or another pin, and warns of a block that is shared", async () => {
    await world.apply(
      namespace("garbled", { [UIDS]: "1000/10abc" }),
      namespace("twin-a", { [UIDS]: block(3) }),
      namespace("twin-b", { [UIDS]: block(3) }),
    );
    const preview = (name: string, spec?: object) => world.driver().preview([borrowed(name, spec)]);
    expect((await preview("garbled")).errors).toEqual([expect.stringContaining(`${UIDS} is "1000/10abc"`)]);
    expect((await preview("twin-a", { uidRange: block(4) })).errors).toEqual([
      expect.stringContaining("namespace has"),
    ]);
    expect(await preview("twin-a", AS_WRITTEN)).toMatchObject({
      errors: [],
      warnings: [expect.stringContaining('"twin-b"')],
    });
    expect((await world.driver().up([borrowed("absent")])).errors).toHaveLength(1);
    expect(await see.taken()).toEqual([]);
  });

  test("it lets go of a namespace that was ours, and takes one only with adopt", async () => {
    const stack = world.driver();
    succeeded(await stack.up([tenant("gift")]));
    expect((await stack.up([borrowed("gift")], { replace: ["gift"] })).errors).toEqual([
      expect.stringContaining("would delete the namespace"),
    ]);
    succeeded(await stack.up([borrowed("gift")]));
    expect(await see.labels("gift")).toMatchObject({ "compute-fleet/enforce": "deny" });
    expect((await stack.preview([tenant("gift")])).errors).toEqual([expect.stringContaining("Set adopt to true")]);

    succeeded(await stack.destroy());
    succeeded(await stack.up([tenant("gift", {}, { adopt: true })]));
    expect((await see.values("gift")).uidRange).toBe(block(0));
    expect(await see.taken()).toEqual([0]);
  });
});

test("refresh sees edited and removed annotations, and up puts the namespace's own back", async () => {
  const stack = world.driver();
  const program = [tenant("edited", { enforce: "off" })];
  succeeded(await stack.up(program));
  await world.patch("namespace", "edited", { metadata: { annotations: { [UIDS]: block(7), [MCS]: null } } });

  expect((await stack.refresh()).steps).toEqual({ edited: "update" });
  succeeded(await stack.up(program));
  expect(await see.values("edited")).toEqual({ uidRange: block(0), supplementalGroups: block(0), mcs: "s0:c1,c0" });
  expect([await see.taken(), await see.claims()]).toEqual([[0], {}]);

  await world.kubectl(["annotate", "namespace", "edited", `${UIDS}-`, `${GROUPS}-`, `${MCS}-`]);
  await stack.refresh();
  succeeded(await stack.up(program));
  expect((await see.values("edited")).uidRange).toBe(block(0));
});

describe("where someone else installed the CRD", () => {
  const openShift = { [UIDS]: block(68), [GROUPS]: block(68), [MCS]: "s0:c26,c15" };
  const actAsController = (name: string) =>
    eventually(() => world.patch("namespace", name, { metadata: { annotations: openShift } }));

  beforeAll(async () => {
    const path = "/spec/versions/0/schema/openAPIV3Schema/description";
    const patch = JSON.stringify([{ op: "replace", path, value: "Theirs" }]);
    await world.kubectl([
      "patch",
      "crd",
      "rangeallocations.security.internal.openshift.io",
      "--type=json",
      "-p",
      patch,
    ]);
    await world.kubectl(["delete", "validatingadmissionpolicies,validatingadmissionpolicybindings", "--all"]);
  });

  test("members and isolation are written all the same, and the queues are said not to hold", async () => {
    const stack = world.driver();
    const spec = { members: { groups: ["dev"] }, isolateNetwork: true, queues: { default: "dev" } };
    const { warnings } = succeeded(await stack.up([tenant("staffed", spec, { wait: false })]));
    expect(warnings.join()).toContain("Workloads may use any queue");
    expect(stack.outputs("staffed")).toMatchObject({ mode: "controller" });
    await eventually(() => world.kubectl(["get", "pods", "-n", "staffed", "--as=a", "--as-group=dev"]));
    expect(await world.get("networkpolicy", "compute-fleet-isolation", { namespace: "staffed" })).toBeDefined();
    expect((await stack.refresh()).steps).toEqual({ staffed: "same" });
    succeeded(await stack.destroy());
    expect(await world.get("clusterrole", "compute-fleet-queue-reader-staffed")).toBeUndefined();
  });

  test("it waits for their annotations, and runs no allocator and no policy until it is handed the work", async () => {
    const stack = world.driver();
    const [outcome] = await Promise.all([stack.up([tenant("theirs")]), actAsController("theirs")]);
    succeeded(outcome);

    expect(stack.outputs("theirs")).toMatchObject({
      mode: "controller",
      status: { uidRange: block(68), mcs: "s0:c26,c15" },
    });
    expect((await world.get("namespace", "theirs")).metadata.labels).toEqual({
      "kubernetes.io/metadata.name": "theirs",
    });
    expect(await world.list("rangeallocations,validatingadmissionpolicies")).toEqual([]);
    expect((await stack.preview([tenant("theirs", { uidRange: block(68) })])).steps).toEqual({ theirs: "same" });
    expect((await stack.preview([tenant("theirs", { podSecurity: "baseline" })])).errors).toEqual([
      expect.stringContaining("no effect in controller mode"),
    ]);
    for (const command of [["allocate"], ["repair", "--apply"]]) {
      expect(await world.cli(command)).toMatchObject({ code: 1, stderr: expect.stringContaining("second allocator") });
    }

    succeeded(await stack.up([tenant("theirs", {}, { mode: "direct" })]));
    expect(await see.taken()).toEqual([68]);
    succeeded(await stack.up([tenant("theirs", {}, { mode: "controller" })]));
    expect((await see.values("theirs")).uidRange).toBe(block(68));
    expect((await world.get("namespace", "theirs")).metadata.labels).toEqual({
      "kubernetes.io/metadata.name": "theirs",
    });
  });

  test("a pin is written whole, and a wait that expires says what is missing", async () => {
    const stack = world.driver();
    const { warnings } = succeeded(await stack.up([tenant("pinned", { uidRange: block(1) })]));
    expect(warnings).toEqual([expect.stringContaining("only at its next repair")]);
    succeeded(await stack.up([tenant("pinned", {}, { metadata: { labels: { a: "b" } } })]));
    expect(await see.values("pinned")).toEqual({ uidRange: block(1), supplementalGroups: block(1), mcs: "s0:c3,c2" });

    const { errors } = await world.driver().up([tenant("ignored", {}, { customTimeouts: { create: "1s" } })]);
    expect(errors).toEqual([expect.stringMatching(/Timed out.*lacks openshift.io\/sa.scc.uid-range/)]);
  });
});
