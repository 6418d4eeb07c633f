import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { parse } from "yaml";
import { succeeded } from "../../support/driver";
import { FaultyProxy } from "../../support/proxy";
import { eventually, useSandbox } from "../../support/world";
import { IMAGE, NEXT_IMAGE, Rack, runPod } from "./rack";

const world = useSandbox({ inventories: 0 });
const hasty = { customTimeouts: { delete: "1s" } };
const upgrade = { version: "v1.34.4", allowWipe: true };

const secret = (name: string, value: string) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData: { value },
});

/** A stack with one running machine, on the first host of its rack. */
async function running(size = 1, more: object = {}) {
  const rack = await Rack.pooled(world, size);
  const stack = world.driver();
  const program = (changes: object = {}) => [rack.machine("a", { ...more, ...changes })];
  succeeded(await stack.up(program()));
  const [host, { name }] = [rack.hosts[0]!, rack.machine("a")];
  const { uid } = (await world.get("node", host)).metadata;
  const expectUntouched = async () => {
    const node = await world.get("node", host);
    expect([node?.metadata.uid, node?.spec.unschedulable]).toEqual([uid, undefined]);
    expect(await rack.annotations(0)).toMatchObject({
      "allocation-state": "Allocated",
      "owner-baremetalmachine": name,
    });
    expect(await rack.installs(0)).toEqual([IMAGE]);
  };
  return { rack, stack, program, host, name, expectUntouched };
}

async function bindLocalVolume(host: string) {
  const storage = { storage: "1Gi" };
  const shared = { accessModes: ["ReadWriteOnce"], storageClassName: "" };
  await world.apply({
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { name: host },
    spec: { ...shared, volumeName: host, resources: { requests: storage } },
  });
  const { uid } = (await world.get("pvc", host)).metadata;
  const onHost = { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [host] }] };
  await world.apply({
    apiVersion: "v1",
    kind: "PersistentVolume",
    metadata: { name: host },
    spec: {
      ...shared,
      capacity: storage,
      claimRef: { namespace: "default", name: host, uid },
      local: { path: "/data" },
      nodeAffinity: { required: { nodeSelectorTerms: [onHost] } },
    },
  });
  await world.patch("pv", host, { status: { phase: "Bound" } }, { subresource: "status" });
}

describe("a pod that nothing makes again", () => {
  test("holds up a wipe, a replacement and a delete before any cordon, until allowPodLoss is set", async () => {
    const { rack, stack, program, host, name, expectUntouched } = await running(2, hasty);
    await runPod(world, host, { bare: true });
    const pod = `Pod "default/${host}" (on ${host}, no controller)`;

    const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
    const cluster = { kubeconfig: proxy.kubeconfig, installCrds: true };
    const wipe = await stack.preview(program({ ...upgrade, cluster }));
    const rename = await stack.preview(program({ metadata: { name: `${name}2` }, allowWipe: true, cluster }));
    await proxy.stop();
    expect(proxy.requests.filter(({ isWrite, url }) => isWrite || url.includes("secrets"))).toEqual([]);
    expect(wipe.errors.join()).toContain(`${pod}. Let them end, or set allowPodLoss`);
    expect(rename.errors.join()).toContain(`cannot be replaced while it is in use by ${pod}`);
    expect((await stack.up(program(), { replace: [name] })).errors.join()).toContain(pod);
    // A new logical name makes a second machine, and then deletes the first.
    expect((await stack.up([rack.machine("b")])).errors.join()).toContain(`deleted while it is in use by ${pod}`);
    await expectUntouched();
    expect(await world.get("pod", host)).toBeDefined();

    succeeded(await stack.up(program({ ...upgrade, allowPodLoss: true })));
    expect([await rack.installs(0), await world.get("pod", host)]).toEqual([[IMAGE, NEXT_IMAGE], undefined]);
  });

  test.each([{ onDelete: "delete" }, { allowPodLoss: true }, { forgetHost: true }])("goes with %j", async (lift) => {
    const { rack, stack, program, host } = await running();
    await runPod(world, host, { bare: true });
    succeeded(await stack.up(program(lift)));
    expect(succeeded(await stack.destroy()).messages.join()).toContain(`The host "${host}" is drained, cleaned`);
    expect([await world.get("pod", host), await rack.counts()]).toEqual([undefined, { total: 1, available: 1 }]);
  });

  test("holds up a delete in controller mode too", async () => {
    const { stack, program, host, name } = await running(1, hasty);
    succeeded(await stack.up(program({ mode: "controller", version: undefined })));
    await runPod(world, host, { bare: true });
    expect((await stack.destroy()).errors.join()).toContain(`in use by Pod "default/${host}"`);
    expect(await world.get("bmm", name)).toBeDefined();
  });
});

test("a Bound local volume holds up a delete, whatever allowPodLoss says and although the Node is gone", async () => {
  const { rack, stack, host, name } = await running(1, { ...hasty, allowPodLoss: true });
  await bindLocalVolume(host);
  await world.kubectl(["delete", "node", host]);
  expect((await stack.destroy()).errors.join()).toContain(`in use by PersistentVolume "${host}" (on ${host}`);
  expect(await rack.annotations(0)).toMatchObject({ "allocation-state": "Allocated", "owner-baremetalmachine": name });
});

describe("a released machine", () => {
  test("keeps its Node and its host, and is adopted again only as it is", async () => {
    const { rack, stack, program, host, name, expectUntouched } = await running(1, { onDelete: "release" });
    await runPod(world, host, { bare: true });
    const slots = JSON.stringify([{ machine: name, owner: stack.urn("BaremetalMachine", name), state: "failed" }]);
    await world.kubectl(["annotate", "mip", rack.name, `compute-fleet/rollout=${slots}`]);
    succeeded(await stack.destroy());
    expect((await world.get("mip", rack.name)).metadata.annotations["compute-fleet/rollout"]).toBeUndefined();
    expect((await rack.stack("other").tryUp(rack.args())).errors.join()).toContain("has no free host");

    const adopter = world.driver();
    const adopt = { adopt: true, onDelete: undefined };
    expect((await adopter.up(program({ ...adopt, ...upgrade, allowPodLoss: true }))).errors.join()).toContain(
      `Adopting it would wipe host "${host}", since version changes from "v1.34.3" to "v1.34.4"`,
    );
    expect(succeeded(await adopter.up(program(adopt))).warnings).toEqual([]);
    expect(adopter.outputs(name).status).toMatchObject({ ready: true, machineInventoryRef: { name: host } });
    await expectUntouched();
  });

  test("stays beside its replacement, which needs no allowWipe", async () => {
    const { rack, stack, program, name, expectUntouched } = await running(2);
    succeeded(await stack.up(program({ metadata: { name: `${name}2` }, version: "v1.34.4", onDelete: "release" })));
    await expectUntouched();
    expect(await rack.installs(1)).toEqual([NEXT_IMAGE]);
  });

  test("keeps a released pool, which is adopted with its maxUnavailable", async () => {
    const { rack, expectUntouched } = await running();
    succeeded(await rack.poolStack.up([rack.pool({ maxUnavailable: 3, onDelete: "release" })]));
    succeeded(await rack.poolStack.destroy());
    const adopter = world.driver();
    expect((await adopter.up([rack.pool({ adopt: true })])).errors.join()).toContain("drop its maxUnavailable of 3");
    succeeded(await adopter.up([rack.pool({ adopt: true, maxUnavailable: 3 })]));
    await expectUntouched();
  });
});

test("what needs an unchanged resource whose object was deleted by hand is told to refresh", async () => {
  const [rack, stack] = [await Rack.of(world, 1), world.driver()];
  const cluster = { installCrds: true };
  const declare = (className: string, name: string, more = {}) => ({ className, name, args: { cluster, ...more } });
  const unchanged = [
    rack.pool(),
    declare("Queue", "parent"),
    declare("NamespaceSecurity", "home", { spec: { enforce: "off" } }),
  ];
  succeeded(await stack.up(unchanged));
  await world.kubectl(["delete", `mip/${rack.name}`, "queue/parent", "namespace/home"]);
  const preview = (added: any) => stack.preview([...unchanged, added]);
  const advice = [expect.stringContaining("deleted outside Pulumi. Run `pulumi up --refresh`")];

  expect((await preview(rack.machine("a"))).errors).toEqual(advice);
  expect((await preview(declare("Queue", "child", { spec: { parentQueue: "parent" } }))).warnings).toEqual(advice);
  const lodger = { metadata: { namespace: "home" }, spec: { clusterName: "prod" } };
  expect((await preview(declare("MachineInventoryPool", "lodger", lodger))).errors).toEqual(advice);

  await stack.refresh();
  succeeded(await stack.up([...unchanged, rack.machine("a")]));
});

test("a handover is refused for a version that the operator's host does not run", async () => {
  const { stack, program, host, expectUntouched } = await running();
  succeeded(await stack.up(program({ mode: "controller", version: undefined })));
  await world.kubectl(["annotate", "machineinventory", host, "compute-fleet/claim-"]);
  expect((await stack.up(program({ mode: "direct", ...upgrade }))).errors.join()).toContain(
    `version is "v1.34.4", but the host "${host}" runs "v1.34.3"`,
  );
  await expectUntouched();
});

test("a twin stack gets neither the machine nor, once its object is gone, its host", async () => {
  const { stack, program, host, name, expectUntouched } = await running(2);
  const twin = stack.twin();
  expect((await twin.preview(program())).errors.join()).toContain("another stack with the same name");
  await world.kubectl(["delete", "bmm", name]);
  expect((await twin.up(program())).errors.join()).toContain(`still holds the host "${host}"`);
  succeeded(await twin.destroy());
  await expectUntouched();

  succeeded(await twin.up(program({ adopt: true })));
  expect((await stack.destroy()).warnings.join()).toContain("so it is left alone");
  await expectUntouched();
});

describe("a replacement", () => {
  test("that is forced names the host, in the preview and in the deployment, and needs no allowWipe", async () => {
    const { rack, stack, program, host, name } = await running();
    const naming = `the host "${host}" is drained and given up, and wiped`;
    expect((await stack.preview(program(), { replace: [name] })).warnings.join()).toContain(naming);
    expect((await stack.preview(program({ version: "v1.34.4" }), { replace: [name] })).errors).toEqual([]);
    expect(succeeded(await stack.up(program(), { replace: [name] })).warnings.join()).toContain(naming);
    expect(await rack.installs(0)).toEqual([IMAGE, IMAGE]);
  });

  test("that a stack setting causes needs allowWipe", async () => {
    const { stack, program, host } = await running();
    const { errors } = await stack.preview(program({ cluster: { installCrds: true, namespace: "kube-public" } }));
    expect(errors.join()).toMatch(new RegExp(`which wipes host "${host}".* Set allowWipe`));
  });

  test("leaves the old machine alone if the new one cannot be made", async () => {
    const { rack, stack, program, name, expectUntouched } = await running();
    const empty = await Rack.pooled(world, 0);
    await world.apply(secret(`${name}-broken`, "#cloud-config\na: [\n"));
    const cases: [object, string][] = [
      [{ bootstrap: { secretName: "missing" }, customTimeouts: { create: "1s" } }, 'no such Secret with a key "value"'],
      [{ bootstrap: { secretName: `${name}-broken` } }, "is not valid YAML"],
      [{ imageCatalog: { name: "missing" } }, "does not exist"],
      [{ version: "v1.34.9" }, "has only"],
      [{ spec: { machineInventoryPoolRef: { name: "missing" } } }, "no such"],
      [{ spec: empty.args().spec }, "no free host for the replacement"],
      [{ onDelete: "release" }, "no free host for the replacement"],
    ];
    for (const [change, message] of cases) {
      const changed = program({ metadata: { name: `${name}2` }, allowWipe: true, ...change });
      expect((await stack.up(changed)).errors.join()).toContain(message);
      expect((await stack.up(changed, { replace: [name] })).errors.join()).toContain(message);
    }
    await expectUntouched();

    await rack.annotate(0, { "allocation-state": "Unavailable" });
    expect((await stack.up(program(), { replace: [name] })).errors.join()).toContain("no free host");
    expect(await rack.annotations(0)).toMatchObject({ "owner-baremetalmachine": name });
  });

  test("of two machines into a pool with one free host moves one, and leaves the other running", async () => {
    const [from, to] = [await Rack.pooled(world, 2), await Rack.pooled(world, 1)];
    const stack = world.driver();
    const program = (more = {}) => ["a", "b"].map((name) => from.machine(name, more));
    succeeded(await stack.up(program(), { parallel: true }));
    const { errors } = await stack.up(program({ spec: to.args().spec, allowWipe: true }), { parallel: true });
    expect(errors).toEqual([expect.stringContaining("no free host for the replacement")]);
    expect([(await from.counts()).allocated, (await to.counts()).allocated]).toEqual([1, 1]);
  });
});

describe("the Secret of a pool's clusterName", () => {
  let status = 200;
  const otherCluster = createServer((_, response) => {
    response.writeHead(status, { "content-type": "application/json" });
    response.end(JSON.stringify({ metadata: { name: "kube-system", uid: "another" } }));
  });
  beforeAll(() => new Promise<void>((listening) => otherCluster.listen(0, "127.0.0.1", listening)));
  afterAll(() => void otherCluster.close());

  const publish = (name: string, cluster: object = {}) => {
    const server = `http://127.0.0.1:${(otherCluster.address() as AddressInfo).port}`;
    const kubeconfig = {
      "current-context": "c",
      contexts: [{ name: "c", context: { cluster: "c" } }],
      clusters: [{ name: "c", cluster: { server, ...cluster } }],
    };
    return world.apply(secret(`${name}-kubeconfig`, JSON.stringify(kubeconfig)));
  };
  const named = (rack: Rack, more: object = {}) => [
    rack.pool({ spec: { clusterName: rack.name, machineInventories: rack.hosts.map((name) => ({ name })) }, ...more }),
  ];

  test("must not lead elsewhere for a new pool or a new claim, while a deployed machine goes on", async () => {
    const { rack, stack, program } = await running(2);
    succeeded(await rack.poolStack.up(named(rack)));
    await publish(rack.name);
    expect((await rack.stack("b").tryUp(rack.args())).errors.join()).toContain("leads to another cluster");
    expect(await rack.annotations(1)).toEqual({ pool: rack.name });
    succeeded(await rack.poolStack.up(named(rack, { maxUnavailable: 2 })));
    succeeded(await stack.up(program(upgrade)));

    const fresh = await Rack.of(world, 1);
    await publish(fresh.name);
    expect((await fresh.poolStack.up(named(fresh))).errors.join()).toContain("leads to another cluster");
    expect(await world.get("mip", fresh.name)).toBeUndefined();
  });

  test("is judged by its certificate authority when its login is refused", async () => {
    status = 401;
    const rack = await Rack.of(world, 0);
    await publish(rack.name);
    expect((await rack.poolStack.up(named(rack))).errors.join()).toContain("leads to another cluster");
    const { server, ...authority } = parse(readFileSync(world.sandbox.env.KUBECONFIG!, "utf8")).clusters[0].cluster;
    await publish(rack.name, authority);
    succeeded(await rack.poolStack.up(named(rack)));
  });

  test("must answer before an operator's machine is deleted, unless onDelete says otherwise", async () => {
    status = 401;
    const rack = await Rack.of(world, 0);
    succeeded(await rack.poolStack.up(named(rack, { mode: "controller" })));
    await publish(rack.name);
    const machine = rack.stack();
    const args = rack.args({ mode: "controller", version: undefined });
    await machine.up(args);
    await world.patch("bmm", machine.name, { spec: { providerID: "baremetal:///elsewhere" } });
    const renamed = { ...args, metadata: { name: `${machine.name}2` } };
    expect((await machine.preview(renamed)).warnings.join()).toContain("Not checked whether it is in use");
    expect((await machine.tryDestroy()).errors.join()).toContain("Whether it is in use cannot be told");
    await machine.up({ ...args, onDelete: "delete" });
    await machine.destroy();
    expect(await machine.object()).toBeUndefined();
  });
});

describe("a secret", () => {
  test("that a failed plan prints stays out of the messages, the object and the state, in a later run too", async () => {
    const rack = await Rack.pooled(world, 1);
    const [machine, host] = [rack.stack(), rack.hosts[0]!];
    await world.apply(secret(rack.name, "#cloud-config\npassword: correct-horse\n"));
    await world.sandbox.elemental.silence(host);
    const args = rack.args({ bootstrap: { secretName: rack.name } });
    await machine.up({ ...args, wait: false });
    await machine.refresh();
    await world.sandbox.elemental.fail(host, "install", "bad value correct-horse\n");
    const outcome = machine.tryUp({ ...args, metadata: { labels: { run: "second" } } });
    await eventually(async () => expect((await machine.object()).metadata.labels).toEqual({ run: "second" }));
    await world.sandbox.elemental.reboot(host);

    const { errors, warnings } = await outcome;
    expect([...errors, ...warnings].join()).toContain("bad value [secret]");
    expect(JSON.stringify([await outcome, await machine.object()])).not.toContain("correct-horse");
  });

  test("image is installed, and recorded only as a digest that still tells a change", async () => {
    const image = "registry.test/unannounced-product:1";
    const rack = await Rack.pooled(world, 1);
    const stack = world.driver();
    const plain = rack.machine("a", { version: undefined, image });
    const hidden = (more = {}) => [{ ...plain, args: { ...plain.args, ...more }, hints: { secretPaths: [["image"]] } }];
    const readable = async () =>
      JSON.stringify([await world.get("bmm", plain.name), await world.get("machineinventory", rack.hosts[0]!)]);
    succeeded(await stack.up([plain]));
    succeeded(await stack.up(hidden()));
    succeeded(await stack.refresh());
    succeeded(await stack.up(hidden()));
    expect(await readable()).not.toContain("unannounced");

    expect((await stack.preview(hidden({ image: `${image}1` }))).errors.join()).toContain("wipes host");
    succeeded(await stack.up(hidden({ image: `${image}1`, allowWipe: true })));
    expect(await rack.installs(0)).toEqual([image, `${image}1`]);
    expect(await readable()).not.toContain("unannounced");
  });
});

test("a host whose claim cannot be read is cleaned before it is given back", async () => {
  const { rack, stack, host } = await running();
  await world.kubectl(["annotate", "--overwrite", "machineinventory", host, "compute-fleet/claim={"]);
  await world.kubectl(["delete", "node", host]);
  succeeded(await stack.destroy());
  await world.sandbox.elemental.reboot(host);
  expect([await world.get("node", host), await rack.counts()]).toEqual([undefined, { total: 1, available: 1 }]);
});

test("a delete fails while MachineInventory is not served, and gives the host back once it is", async () => {
  const { rack, stack, name, expectUntouched } = await running();
  const serve = async (value: boolean) => {
    const patch = JSON.stringify([{ op: "replace", path: "/spec/versions/0/served", value }]);
    await world.kubectl(["patch", "crd", "machineinventories.elemental.cattle.io", "--type", "json", "-p", patch]);
    const list = ["get", "--raw", "/apis/elemental.cattle.io/v1beta1/machineinventories"];
    await eventually(async () => expect((await world.sandbox.run("kubectl", list)).code === 0).toBe(value));
  };
  await serve(false);
  const { errors } = await stack.destroy();
  await serve(true);
  expect(errors.join()).toContain("is not served");
  expect(await world.get("bmm", name)).toBeDefined();
  await expectUntouched();

  succeeded(await stack.destroy());
  expect(await rack.counts()).toEqual({ total: 1, available: 1 });
});
