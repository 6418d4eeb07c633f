// A restore is played by putting earlier objects back and marking kube-system. test/long has real ones.
import { type Declared, succeeded } from "../../support/driver";
import { readBlocks } from "../../support/programs";
import { useSandbox } from "../../support/world";
import { IMAGE, Rack } from "../baremetal-machine/rack";

const world = useSandbox({ inventories: 0 });
const cluster = { installCrds: true };
let restores = 0;

const markRestore = () =>
  world.patch("namespace", "kube-system", {
    metadata: {
      annotations: {
        "compute-fleet/restored-at": new Date().toISOString(),
        "compute-fleet/restore-count": String(++restores),
      },
    },
  });

async function finishRestore() {
  const commands = readBlocks("docs/backup.md", "sh").find((block) => block.includes("restore-finished"))!;
  expect(await world.sandbox.run("sh", ["-ec", commands])).toMatchObject({ code: 0 });
}

/** Returns a function that puts the object back as it is now. It gets another UID than any that the state has seen. */
async function save(kind: string, name: string) {
  const { metadata, status, ...body } = await world.get(kind, name);
  const { namespace, labels, annotations } = metadata;
  return async () => {
    await world.kubectl(["delete", kind, name, "--ignore-not-found"]);
    const copy = JSON.stringify({ ...body, metadata: { name, namespace, labels, annotations } });
    await world.kubectl(["apply", "--server-side", "--field-manager=pulumi-compute-fleet", "-f", "-"], copy);
  };
}

const tpu = (name: string, acceleratorType: string, more = {}): Declared => ({
  className: "TPUVirtualMachine",
  name,
  args: {
    cluster,
    allowWipe: true,
    onDelete: "delete",
    spec: {
      projectRef: { external: name },
      location: "us-west4-a",
      acceleratorType,
      runtimeVersion: "v2-alpha-tpuv6e",
    },
    ...more,
  },
});

/** A stack whose TPU was replaced after the backup, in a cluster that has been restored. */
async function replacedTpu(name: string, more = {}) {
  const stack = world.driver();
  succeeded(await stack.up([tpu(name, "v6e-4", more)]));
  const putBack = await save("tpuvirtualmachine", name);
  succeeded(await stack.up([tpu(name, "v6e-8", more)]));
  await putBack();
  await markRestore();
  return { stack, nodes: await world.sandbox.tpu.nodes(name) };
}

test.each([
  ["refreshed", {}],
  ["reconnected", { replacement: "createFirst" }],
])("a TPU that was replaced since the backup stays the one and only when it is %s", async (name, more) => {
  const { stack, nodes } = await replacedTpu(name, more);
  if (name === "refreshed") await stack.refresh();
  const connection = name === "reconnected" ? { cluster: { ...cluster, kubeconfig: process.env.KUBECONFIG } } : {};
  const program = [tpu(name, "v6e-8", { ...more, ...connection })];

  expect(succeeded(await stack.preview(program)).messages.join()).toContain("A backup is older than the state");
  succeeded(await stack.up(program));

  expect(await world.sandbox.tpu.nodes(name)).toEqual(nodes);
  expect(await world.get("tpuvirtualmachine", name)).toMatchObject({
    metadata: { annotations: { "compute-fleet/creation-id": nodes[0]!.labels["compute-fleet-id"] } },
    spec: { acceleratorType: "v6e-8" },
  });
  expect((await stack.refresh()).steps).toEqual({ [name]: "same" });
});

test("such a TPU is deleted by a destroy straight after the restore", async () => {
  const { stack } = await replacedTpu("destroyed");
  succeeded(await stack.destroy());
  expect([await world.sandbox.tpu.nodes("destroyed"), await world.get("tpuvirtualmachine", "destroyed")]).toEqual([
    [],
    undefined,
  ]);
});

test("a queue that was renamed and edited since is brought back to the program", async () => {
  const stack = world.driver();
  const args = (quota: number) => ({ cluster, metadata: { name: "vision" }, spec: { resources: { gpu: { quota } } } });
  succeeded(await stack.up([{ className: "Queue", name: "old", args: args(1) }]));
  const putBack = await save("queue", "vision");
  succeeded(await stack.up([{ className: "Queue", name: "new", alias: "old", args: args(2) }]));
  await putBack();
  await markRestore();

  await stack.refresh();
  succeeded(await stack.up([{ className: "Queue", name: "new", args: args(2) }]));
  expect(await world.get("queue", "vision")).toMatchObject({
    metadata: { annotations: { "compute-fleet/owner": stack.urn("Queue", "new") } },
    spec: { resources: { gpu: { quota: 2 } } },
  });
});

test("no block that was given out since the backup goes to another stack's new tenant, also after a second restore", async () => {
  const tenant = (name: string): Declared => ({
    className: "NamespaceSecurity",
    name,
    args: { cluster, spec: { enforce: "off" } },
  });
  const blockOf = async (name: string) =>
    (await world.get("namespace", name)).metadata.annotations["openshift.io/sa.scc.uid-range"];
  const [first, second, third] = [world.driver(), world.driver(), world.driver()];
  succeeded(await first.up([tenant("early")]));
  const putBack = await save("rangeallocation", "scc-uid");
  const restoreWithout = async (name: string) => {
    const block = await blockOf(name);
    await world.kubectl(["delete", "namespace", name]);
    await putBack();
    await markRestore();
    return block;
  };

  succeeded(await first.up([tenant("early"), tenant("late")]));
  const late = await restoreWithout("late");
  succeeded(await second.up([tenant("second")]));
  const afterFirstRestore = await restoreWithout("second");
  succeeded(await third.up([tenant("third")]));
  await first.refresh();
  succeeded(await first.up([tenant("early"), tenant("late")]));

  expect(await blockOf("late")).toBe(late);
  expect(new Set([await blockOf("early"), late, afterFirstRestore, await blockOf("third")]).size).toBe(4);
});

test("a machine that claimed its host since the backup claims it again, before any other may", async () => {
  const rack = await Rack.pooled(world, 2);
  const [machine, newcomer] = [rack.stack(), rack.stack("newcomer")];
  await finishRestore();
  await machine.up(rack.args());
  await world.kubectl(["delete", "bmm", machine.name]);
  await rack.annotate(0, { "allocation-state": "Available", "owner-baremetalmachine": null, "owner-machine": null });
  await world.kubectl(["annotate", "machineinventory", rack.hosts[0]!, "compute-fleet/claim-"]);
  await markRestore();

  const refusal = [expect.stringContaining("a host in service may look free")];
  expect((await newcomer.preview(rack.args())).errors).toEqual(refusal);
  expect((await newcomer.tryUp(rack.args())).errors).toEqual(refusal);
  await machine.refresh();
  await machine.up(rack.args());

  expect(await rack.annotations(0)).toMatchObject({ "owner-baremetalmachine": machine.name });
  expect([await rack.installs(0), await rack.installs(1)]).toEqual([[IMAGE], []]);
  expect((await machine.refresh()).step).toBe("same");

  await finishRestore();
  await newcomer.up(rack.args());
  expect([await rack.installs(0), await rack.installs(1)]).toEqual([[IMAGE], [IMAGE]]);
});
