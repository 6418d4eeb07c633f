import { succeeded } from "../../support/driver";
import { eventually, useSandbox } from "../../support/world";
import { block, GROUPS, MCS, namespace, tenant, UIDS, volume, witness } from "./tenants";

const world = useSandbox();
const see = witness(world);
const borrowed = (name: string, spec: object = {}) => tenant(name, { createNamespace: false, ...spec });

beforeAll(() => see.installCrd());
beforeEach(() => see.reset());

describe("deleting", () => {
  test("claims need deleteVolumes, and a retained volume keeps the block until it is gone", async () => {
    const stack = world.driver();
    succeeded(await stack.up([tenant("storer")]));
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const claim = {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: "data", namespace: "storer" },
      spec,
    };
    await world.apply(claim, volume("files", "storer"));

    expect((await stack.destroy()).errors).toEqual([
      expect.stringMatching(/PersistentVolumeClaim "data".*deleteVolumes/),
    ]);
    expect((await world.get("namespace", "storer")).status.phase).toBe("Active");

    succeeded(await stack.up([tenant("storer", {}, { deleteVolumes: true })]));
    expect(succeeded(await stack.destroy()).warnings).toEqual([expect.stringContaining('PersistentVolume "files"')]);
    expect(await world.get("namespace", "storer")).toBeUndefined();
    expect(await world.cli(["repair", "--apply"])).toMatchObject({ code: 0, stdout: expect.stringContaining("held:") });

    succeeded(await world.driver().up([tenant("next")]));
    expect((await see.values("next")).uidRange).toBe(block(1));
    const preview = (name: string) => world.driver().preview([tenant(name, { uidRange: block(0) })]);
    expect((await preview("prying")).errors).toEqual([expect.stringContaining('left from namespace "storer"')]);
    expect((await preview("storer")).errors).toEqual([]);

    await world.kubectl(["delete", "persistentvolume", "files"]);
    await world.cli(["repair", "--apply"]);
    expect(await see.taken()).toEqual([1]);
  });

  test("the block stays while a finalizer holds the namespace, and is freed once its volumes are deleted", async () => {
    const stack = world.driver();
    succeeded(await stack.up([tenant("stuck")]));
    await world.patch("namespace", "stuck", { metadata: { finalizers: ["example.com/hold"] } });
    await world.apply(volume("scratch", "stuck", "Delete"));

    const destroyed = stack.destroy();
    await eventually(async () => expect((await world.get("namespace", "stuck")).spec.finalizers).toBeUndefined());
    await world.cli(["repair", "--apply"]);
    expect(await see.taken()).toEqual([0]);

    await world.patch("namespace", "stuck", { metadata: { finalizers: null } });
    await world.kubectl(["delete", "persistentvolume", "scratch"]);
    expect(succeeded(await destroyed).warnings).toEqual([]);
    expect(await see.taken()).toEqual([]);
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
      "compute-fleet/enforce": "warn",
      "pod-security.kubernetes.io/warn": "restricted",
    });

    succeeded(await stack.destroy());
    await expectValues();
    expect(await labels()).toEqual({ theirs: "yes", "kubernetes.io/metadata.name": "has-block" });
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
    expect(await preview("twin-a")).toMatchObject({ errors: [], warnings: [expect.stringContaining('"twin-b"')] });
    expect((await world.driver().up([borrowed("absent")])).errors).toHaveLength(1);
    expect(await see.taken()).toEqual([]);
  });

  test("it lets go of a namespace that was ours, and takes one only with adopt", async () => {
    const stack = world.driver();
    succeeded(await stack.up([tenant("gift")]));
    succeeded(await stack.up([borrowed("gift", { enforce: "deny" })]));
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
