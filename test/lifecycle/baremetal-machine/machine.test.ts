import { gzipSync } from "node:zlib";
import { parse } from "yaml";
import { UNKNOWN } from "../../support/driver";
import { FaultyProxy } from "../../support/proxy";
import { eventually, useSandbox } from "../../support/world";
import { interrupt } from "./interruptions";
import { conditionsOf, decoded, IMAGE, NEXT_IMAGE, Rack, runPod, sha256 } from "./rack";

const world = useSandbox({ inventories: 0 });
const briefly = { customTimeouts: { create: "2s", update: "2s", delete: "2s" } };

const joinWith = (token: string, more = "") => `## template: jinja
#cloud-config
write_files:
  - path: /run/kubeadm/kubeadm-join-config.yaml
    content: |
      apiVersion: kubeadm.k8s.io/v1beta4
      kind: JoinConfiguration
      discovery: { bootstrapToken: { token: ${token} } }
${more}`;

const bootstrapSecret = (name: string, value: string) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData: { value },
});

describe("the life of a machine", () => {
  test("it takes the first free host, tells the truth about it, and gives it back clean", async () => {
    const rack = await Rack.of(world, 2);
    await world.sandbox.elemental.addInventory("odd-one", { planSecretName: "global-bm-plan-odd-one" });
    rack.hosts.unshift("odd-one");
    const members = [rack.hosts[1], { name: "odd-one", hostname: "gpu-01" }, rack.hosts[2]];
    await rack.poolStack.up([rack.pool({ members })]);
    await rack.annotate(1, { "allocation-state": "Unavailable" });
    const machine = rack.stack();
    const { warnings } = await machine.up(rack.args());

    expect(warnings).toEqual([]);
    const [object, secret, report] = [await machine.object(), await rack.planSecret(0), await rack.report(0)];
    expect(object.spec.providerID).toBe("baremetal:///odd-one");
    expect(object.status).toMatchObject({
      phase: "Running",
      ready: true,
      machineInventoryRef: { name: "odd-one" },
      planSecretRef: { name: "global-bm-plan-odd-one" },
      lastAppliedPlanChecksum: sha256(decoded(secret.data.plan)),
      lastAppliedBootstrapHash: sha256(report.userData!),
      addresses: (await world.get("node", "gpu-01")).status.addresses,
    });
    expect(Object.values(conditionsOf(object))).toEqual(Array(5).fill(expect.stringMatching(/^True/)));
    expect(await rack.annotations(0)).toEqual({
      pool: rack.name,
      "allocation-state": "Allocated",
      "owner-cluster": "prod",
      "owner-machine": machine.name,
      "owner-baremetalmachine": machine.name,
    });
    expect(await rack.counts()).toEqual({ total: 3, available: 1, allocated: 1, unavailable: 1 });
    expect(report.joins).toMatchObject([{ node: "gpu-01", tokenExisted: true }]);
    expect(await rack.tokens()).toEqual([]);
    const token = parse(parse(report.userData!).write_files[0].content).discovery.bootstrapToken.token;
    expect(JSON.stringify([machine.outputs(), object, await world.get("machineinventory", "odd-one")])).not.toContain(
      token,
    );

    await world.sandbox.elemental.reboot("odd-one");
    expect((await rack.report(0)).runs.at(-1)).toMatchObject({
      cause: "start",
      checksum: object.status.lastAppliedPlanChecksum,
    });
    expect(await rack.installs(0)).toEqual([IMAGE]);
    expect((await machine.refresh()).step).toBe("same");

    await runPod(world, "gpu-01");
    await machine.destroy();
    expect(await world.get("pod", "gpu-01")).toBeUndefined();
    expect(await world.get("node", "gpu-01")).toBeUndefined();
    expect(await rack.annotations(0)).toEqual({ pool: rack.name, "allocation-state": "Available" });
    expect((await rack.planSecret(0)).metadata.annotations["baremetal.alauda.io/plan.type"]).toBe("clean");
    expect((await world.get("machineinventory", "odd-one")).metadata.ownerReferences).toBeUndefined();
    expect(await rack.counts()).toEqual({ total: 3, available: 2, unavailable: 1 });
  });

  test("an applied plan is not ready: only the Node makes it so, and each phase shows meanwhile", async () => {
    const rack = await Rack.pooled(world, 1);
    await world.sandbox.elemental.fail(rack.hosts[0]!, "join");
    const machine = rack.stack();
    await machine.up(rack.args({ wait: false }));
    await eventually(async () => expect((await rack.report(0)).boots).toBe(1));
    await machine.refresh();
    const { errors } = await machine.tryUp(rack.args(briefly));

    expect(errors.join()).toMatch(
      /Timed out after \w+ waiting for a Ready Node with the provider id .* has not registered/,
    );
    const object = await machine.object();
    expect(object.status).toMatchObject({ phase: "Reprovisioning", ready: false });
    expect(object.status.addresses).toMatchObject([
      { type: "InternalIP" },
      { type: "Hostname", address: rack.hosts[0] },
    ]);
    expect(conditionsOf(object)).toMatchObject({ PlanApplied: "True Applied", Ready: "False NodeNotReady" });
    expect(await rack.counts()).toEqual({ total: 1, reprovisioning: 1 });
    await machine.destroy();
    expect(await rack.tokens()).toEqual([]);
  });

  test("the Applied of an earlier plan is not taken for ours, and a late host finds its token renewed", async () => {
    const rack = await Rack.pooled(world, 1);
    await world.sandbox.elemental.silence(rack.hosts[0]!);
    const machine = rack.stack();
    expect((await machine.tryUp(rack.args(briefly))).errors.join()).toContain("its agent has not reported");
    expect((await world.get("machineinventory", rack.hosts[0]!)).status.plan.state).toBe("Applied");
    expect(conditionsOf(await machine.object()).PlanApplied).toBe("False WaitingForAgent");

    const { plan } = (await rack.planSecret(0)).data;
    await world.kubectl(["delete", "secret", "-n", "kube-system", (await rack.tokens())[0].metadata.name]);
    const resumed = machine.up(rack.args());
    await eventually(async () => expect(await rack.tokens()).toHaveLength(1));
    await world.sandbox.elemental.recover(rack.hosts[0]!);
    await resumed;
    expect((await rack.planSecret(0)).data.plan).toBe(plan);
    expect((await rack.report(0)).joins).toMatchObject([{ tokenExisted: true }]);
  });

  test("a failed plan shows its output, sets the host aside, and the next up takes another", async () => {
    const rack = await Rack.pooled(world, 2);
    await world.sandbox.elemental.fail(rack.hosts[0]!, "install", "no space left on /dev/sda4\n");
    const machine = rack.stack();
    const [error] = (await machine.tryUp(rack.args())).errors;

    expect(error).toContain("[install-image] no space left on /dev/sda4");
    expect((await machine.object()).status).toMatchObject({
      phase: "Failed",
      ready: false,
      failureReason: "ReprovisionFailed",
      failureMessage: expect.stringContaining("no space left"),
    });
    expect(await rack.annotations(0)).toEqual({ pool: rack.name, "allocation-state": "Unavailable" });
    expect(await rack.counts()).toEqual({ total: 2, available: 1, unavailable: 1 });
    expect(await rack.tokens()).toEqual([]);

    await machine.refresh();
    await machine.up(rack.args({ version: "v1.34.4" }));
    const object = await machine.object();
    expect(object.spec.providerID).toBe(`baremetal:///${rack.hosts[1]}`);
    expect(object.status.failureReason).toBeUndefined();

    await world.sandbox.elemental.recover(rack.hosts[0]!);
    await rack.follow(error!);
    await eventually(async () =>
      expect(conditionsOf(await world.get("machineinventory", rack.hosts[0]!)).Ready).toMatch(/^True/),
    );
    expect((await rack.stack("next").up(rack.args())).outputs.status.machineInventoryRef.name).toBe(rack.hosts[0]);
  });

  test("a step's endless line does not hang the agent, and a silent failure names the step and its code", async () => {
    const rack = await Rack.pooled(world, 1, { installOutput: "#".repeat(200_000) });
    const machine = rack.stack();
    await machine.up(rack.args({ customTimeouts: { create: "1m" } }));
    await world.sandbox.elemental.fail(rack.hosts[0]!, "plan", "");
    expect((await machine.tryDestroy()).errors.join()).toContain("It printed:\n[stop-node] Exited with code 1.\n");
  });

  test("a refresh notices a deleted object or Node, and neither leads to a wipe that was not allowed", async () => {
    const rack = await Rack.pooled(world, 2);
    const machine = rack.stack();
    await machine.up(rack.args());
    await world.kubectl(["delete", "bmm", machine.name]);
    expect((await machine.refresh()).step).toBe("update");
    await machine.up(rack.args());
    expect((await machine.object()).spec.providerID).toBe(`baremetal:///${rack.hosts[0]}`);

    await world.kubectl(["delete", "node", rack.hosts[0]!]);
    expect((await machine.refresh()).outputs.status.ready).toBe(false);
    expect((await machine.preview(rack.args())).errors.join()).toMatch(/restarting its kubelet.*Set allowWipe/);
    expect((await machine.preview(rack.args({ allowWipe: true }))).messages.join()).toContain(
      `Wipes host "${rack.hosts[0]}"`,
    );
    expect(await rack.installs(0)).toEqual([IMAGE]);
    await machine.up(rack.args({ allowWipe: true }));
    expect(await rack.installs(0)).toEqual([IMAGE, IMAGE]);
  });
});

describe("before a host is claimed", () => {
  test("a version that the catalog lacks is refused with those that it has", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    const typo = rack.args({ version: "v1.34.9" });
    expect((await machine.preview(typo)).errors.join()).toMatch(/version is "v1.34.9", .* has only v1.34.4.* v1.34.3/);

    const elsewhere = rack.args({ version: "1.34.0-2", imageCatalog: { namespace: "default", name: rack.name } });
    expect((await machine.tryUp(elsewhere)).errors.join()).toContain(`default/${rack.name} does not exist`);
    expect(conditionsOf(await machine.object()).ImageResolved).toBe("False ImageCatalogMiss");
    expect((await machine.object()).status.phase).toBe("Failed");
    expect(await rack.annotations(0)).toEqual({ pool: rack.name });

    await world.apply({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: rack.name },
      data: { "v1.34.0-2": "own/image\n" },
    });
    await machine.up(elsewhere);
    expect(await rack.installs(0)).toEqual(["own/image"]);
  });

  test("a version that does not suit the control plane is refused, and a running host keeps its own", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    const data = { "v1.33.7": "old", "v1.34.3": "now", "v1.35.0": "new" };
    await world.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: rack.name }, data });
    const at = (version: string) =>
      rack.args({ version, allowWipe: true, imageCatalog: { namespace: "default", name: rack.name } });
    expect((await machine.preview(at("v1.33.7"))).errors.join()).toContain("whose kubeadm is too old");
    await machine.up(at("v1.34.3"));
    expect((await machine.tryUp(at("v1.35.0"))).errors.join()).toContain("newer than the control plane at 1.34.3");
    expect(await rack.installs(0)).toEqual(["now"]);
    expect((await world.get("node", rack.hosts[0]!)).spec.unschedulable).toBeUndefined();
  });

  test("a missing pool or bootstrap Secret leaves the machine Pending, and broken user data fails it", async () => {
    const rack = await Rack.of(world, 1);
    const machine = rack.stack();
    const first = await machine.tryUp(rack.args());
    expect(first.warnings.join()).toContain("there is no such pool");
    expect(conditionsOf(await machine.object()).InventoryAllocated).toBe("False PoolMissing");

    await rack.poolStack.up([rack.pool()]);
    const args = rack.args({ bootstrap: { secretName: rack.name } });
    expect((await machine.tryUp({ ...args, ...briefly })).errors.join()).toContain('no such Secret with a key "value"');
    expect(conditionsOf(await machine.object()).BootstrapReady).toBe("False BootstrapWaiting");
    expect((await machine.object()).status.phase).toBe("Pending");

    await world.apply(bootstrapSecret(rack.name, "#cloud-config\npassword: [hunter2\n"));
    expect((await machine.tryUp(args)).errors.join()).toMatch(/The value of the Secret ".*" is not valid YAML at line/);
    expect(JSON.stringify(await machine.object())).not.toContain("hunter2");
    expect(
      (await machine.preview(rack.args({ bootstrap: { userData: "#cloud-config\na: [\n" } }))).errors.join(),
    ).toContain("bootstrap.userData is not valid YAML");
    expect(await rack.annotations(0)).toEqual({ pool: rack.name });
  });

  test("an exhausted pool is seen coming, without a Secret or a write, and says why each host is not free", async () => {
    const rack = await Rack.of(world, 4);
    const members = [
      ...rack.hosts.slice(0, 3),
      { name: rack.hosts[3], hostname: `${rack.name}-taken` },
      "unregistered",
    ];
    await rack.annotate(1, { "allocation-state": "Unavailable" });
    await rack.annotate(2, { "allocation-state": "Preparing", "owner-baremetalmachine": "leaving" });
    await world.apply({ apiVersion: "v1", kind: "Node", metadata: { name: `${rack.name}-taken` } });

    const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
    const cluster = { kubeconfig: proxy.kubeconfig, installCrds: true };
    const preview = await rack.poolStack.preview([
      rack.pool({ members, cluster }),
      rack.machine("a", { cluster }),
      rack.machine("b", { cluster }),
    ]);
    await proxy.stop();
    expect(preview.warnings).toEqual([
      expect.stringContaining('has "unregistered", but the namespace "default" has no such MachineInventory'),
      expect.stringMatching(/-b": .*will have no free host, and 1 more of this program's machines needs one/),
    ]);
    expect(proxy.requests.filter(({ isWrite, url }) => isWrite || url.includes("secrets"))).toEqual([]);

    const { errors } = await rack.poolStack.up([rack.pool({ members }), rack.machine("a"), rack.machine("b")]);
    expect(errors.join()).toContain(
      `Of its 5 hosts, 1 is allocated, 1 is preparing and 3 are unavailable: ${rack.hosts[1]} is marked Unavailable, ` +
        `${rack.hosts[3]} would take the name of the Node "${rack.name}-taken", which exists, unregistered does not exist, ` +
        `${rack.hosts[2]} is being cleaned for BaremetalMachine "leaving" and ${rack.hosts[0]} is held by BaremetalMachine "${rack.name}-a".`,
    );
    const refused = await world.get("bmm", `${rack.name}-b`);
    expect([refused.status.phase, conditionsOf(refused).InventoryAllocated]).toEqual([
      "Pending",
      "False PoolExhausted",
    ]);
  });
});

describe("a change", () => {
  test("of version is refused without allowWipe, and with it drains and reinstalls the same host", async () => {
    const rack = await Rack.pooled(world, 3);
    const [first, machine] = [rack.stack("first"), rack.stack()];
    await first.up(rack.args());
    await machine.up(rack.args());
    await first.destroy();
    await runPod(world, rack.hosts[1]!);

    const upgrade = rack.args({ version: "v1.34.4" });
    expect((await machine.tryUp(upgrade)).errors.join()).toMatch(
      new RegExp(`which wipes host "${rack.hosts[1]}": .* Set allowWipe`),
    );
    expect(await machine.preview(rack.args({ version: UNKNOWN }))).toMatchObject({ step: "update", errors: [] });
    const preview = await machine.preview({ ...upgrade, allowWipe: true });
    expect(
      preview.messages.map((message) => message.replace(/^.*?: /, "")).filter((line) => !line.includes("→")),
    ).toEqual([
      `Drains and wipes host "${rack.hosts[1]}".`,
      `Evicts Pod "default/${rack.hosts[1]}" (on ${rack.hosts[1]}).`,
    ]);
    await machine.up({ ...upgrade, allowWipe: true });

    expect(await rack.installs(1)).toEqual([IMAGE, NEXT_IMAGE]);
    expect(await world.get("pod", rack.hosts[1]!)).toBeUndefined();
    expect((await world.get("node", rack.hosts[1]!)).spec.unschedulable).toBeUndefined();
  });

  test("that leaves image and user data as they are writes no plan, even for a new token", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(rack.args({ bootstrap: { userData: joinWith("abcdef.0123456789abcdef") } }));
    const { plan } = (await rack.planSecret(0)).data;
    expect((await rack.report(0)).userData).toMatch(/^## template: jinja\n#cloud-config\n/);

    const bootstrap = { userData: joinWith("ghijkl.fedcba9876543210").replaceAll("\n", "\r\n") };
    await machine.up(rack.args({ bootstrap, metadata: { labels: { rack: "b" } } }));
    expect(
      (await machine.up(rack.args({ bootstrap, metadata: { labels: { rack: "b" } }, version: "1.34.3" }))).step,
    ).toBe("same");
    await machine.up(rack.args({ bootstrap, version: undefined, image: IMAGE }));
    await world.apply(bootstrapSecret(rack.name, bootstrap.userData));
    await machine.up(rack.args({ bootstrap: { secretName: rack.name }, allowWipe: true }));
    expect((await rack.planSecret(0)).data.plan).toBe(plan);

    const edited = joinWith("abcdef.0123456789abcdef", "timezone: UTC\n");
    await world.apply(bootstrapSecret(rack.name, edited));
    expect((await machine.refresh()).warnings.join()).toContain(`The Secret "${rack.name}" has changed since`);
    expect((await machine.tryUp(rack.args({ bootstrap: { userData: edited } }))).errors.join()).toContain(
      "bootstrap.userData changes, which wipes",
    );
    await machine.up(rack.args({ bootstrap: { userData: edited }, allowWipe: true }));
    expect((await rack.report(0)).userData).toContain("timezone: UTC");
  });

  test("stops at a drain that a budget blocks, with the Node back in service, and can be undone without a wipe", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(rack.args());
    await runPod(world, rack.hosts[0]!, { pinned: true });

    const { errors } = await machine.tryUp(rack.args({ version: "v1.34.4", allowWipe: true, ...briefly }));
    expect(errors.join()).toContain(`held by the PodDisruptionBudget "${rack.hosts[0]}"`);
    expect((await world.get("node", rack.hosts[0]!)).spec.unschedulable).toBeUndefined();
    expect((await machine.object()).status).toMatchObject({ phase: "Running", ready: true });

    await machine.up(rack.args());
    expect(await rack.installs(0)).toEqual([IMAGE]);
    expect((await world.get("mip", rack.name)).metadata.annotations["compute-fleet/rollout"]).toBeUndefined();
  });

  test("reports the drain that failed, and only warns that the Node could not be put back in service", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(rack.args());
    await runPod(world, rack.hosts[0]!, { pinned: true });
    const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
    let nodeWrites = 0;
    proxy.fault = ({ isWrite, url }) => (isWrite && url.includes("/nodes/") && ++nodeWrites > 1 ? 418 : undefined);
    const cluster = { kubeconfig: proxy.kubeconfig, installCrds: true };
    const outcome = await machine.tryUp(rack.args({ cluster, version: "v1.34.4", allowWipe: true, ...briefly }));
    await proxy.stop();

    expect(outcome.errors.join()).toContain("held by the PodDisruptionBudget");
    expect(outcome.warnings.join()).toContain("Cleaning up failed too");
  });

  test("right after an installation calls off the reboot that is still due", async () => {
    const rack = await Rack.pooled(world, 1, { rebootMs: 4000 });
    const machine = rack.stack();
    await machine.up(rack.args({ wait: false }));
    await machine.up(rack.args({ version: "v1.34.4", allowWipe: true }));
    const { runs, joins } = await rack.report(0);
    expect(joins.at(-1)!.at - runs.findLast((run) => run.installed)!.startedAt).toBeGreaterThanOrEqual(3990);
  });

  test("never writes to a host that has passed to someone else", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
    // At the last moment: the claim is recorded, and the plan Secret is about to be written.
    let recorded = 0;
    proxy.answered = async ({ method, url }) => {
      if (method === "PUT" && url.includes("machineinventories/")) recorded++;
      if (recorded === 2 && url.includes("/default/secrets/"))
        await rack.annotate(0, { "owner-baremetalmachine": "rival" });
    };
    const { errors } = await machine.tryUp(rack.args({ cluster: { kubeconfig: proxy.kubeconfig, installCrds: true } }));
    await machine.destroy();
    await proxy.stop();

    expect(errors.join()).toContain("is no longer marked as this machine's");
    expect(decoded((await rack.planSecret(0)).data.plan)).toBe("{}");
    expect(await rack.annotations(0)).toMatchObject({
      "owner-baremetalmachine": "rival",
      "allocation-state": "Reprovisioning",
    });
  });
});

describe("a delete", () => {
  test("whose clean plan fails keeps the host from the next machine, and succeeds after a repair", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(rack.args());
    await world.sandbox.elemental.fail(rack.hosts[0]!, "plan", "umount: target is busy");

    expect((await machine.tryDestroy()).errors.join()).toContain("[stop-node] umount: target is busy");
    expect((await machine.object()).status).toMatchObject({
      phase: "Failed",
      ready: false,
      failureReason: "CleanFailed",
    });
    expect((await rack.stack("next").tryUp(rack.args())).errors.join()).toContain(
      "is marked Unavailable (its clean plan failed)",
    );

    await world.sandbox.elemental.recover(rack.hosts[0]!);
    await machine.destroy();
    expect(await rack.counts()).toEqual({ total: 1, available: 1 });
  });

  test("of a silent host waits in vain, and forgetHost lets go without offering the host again", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(rack.args());
    await machine.up(rack.args(briefly));
    await runPod(world, rack.hosts[0]!);
    await world.sandbox.elemental.silence(rack.hosts[0]!);
    await machine.refresh();
    expect((await machine.up(rack.args(briefly))).warnings.join()).toContain("It is not ready");
    expect((await machine.object()).status).toMatchObject({ phase: "Running", ready: false });

    await eventually(async () =>
      expect((await machine.tryDestroy()).errors.join()).toMatch(/has not reported.*set forgetHost/),
    );
    expect((await machine.object()).status.phase).toBe("Preparing");
    expect(await rack.counts()).toEqual({ total: 1, preparing: 1 });

    await machine.refresh();
    await machine.up(rack.args({ ...briefly, forgetHost: true }));
    expect((await machine.destroy()).warnings.join()).toContain("was not cleaned, and is now Unavailable");
    expect(await world.get("node", rack.hosts[0]!)).toBeUndefined();
    await world.sandbox.elemental.recover(rack.hosts[0]!);
    expect(await rack.annotations(0)).toEqual({ pool: rack.name, "allocation-state": "Unavailable" });
    expect((await rack.stack("next").tryUp(rack.args())).errors.join()).toContain("forgotten without being cleaned");
  });

  test("of a machine whose host never answered takes forgetHost, which is set without waiting for that host", async () => {
    const rack = await Rack.pooled(world, 1);
    await world.sandbox.elemental.silence(rack.hosts[0]!);
    const machine = rack.stack();
    await machine.tryUp(rack.args(briefly));
    await machine.up(rack.args({ ...briefly, forgetHost: true }));
    await machine.destroy();

    await world.sandbox.elemental.recover(rack.hosts[0]!);
    expect([await rack.installs(0), await rack.tokens()]).toEqual([[], []]);
    expect(await rack.counts()).toEqual({ total: 1, unavailable: 1 });
  });

  test("that opens a replacement takes forgetHost from the same deployment", async () => {
    const rack = await Rack.pooled(world, 2);
    const stack = world.driver();
    const { name } = rack.machine("a");
    await stack.up([rack.machine("a")]);
    await world.sandbox.elemental.silence(rack.hosts[0]!);
    expect((await stack.up([rack.machine("a", { forgetHost: true })], { replace: [name] })).errors).toEqual([]);
    expect(await rack.annotations(0)).toEqual({ pool: rack.name, "allocation-state": "Unavailable" });
    expect(stack.outputs(name).status.machineInventoryRef).toEqual({ name: rack.hosts[1] });
  });

  test("with forgetHost is not held up by a disruption budget for the pods of a dead host", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(rack.args());
    await machine.up(rack.args({ ...briefly, forgetHost: true }));
    await runPod(world, rack.hosts[0]!, { pinned: true });
    await world.sandbox.elemental.silence(rack.hosts[0]!);
    await machine.destroy();
    expect(await world.get("node", rack.hosts[0]!)).toBeUndefined();
  });

  test("with forgetHost still cleans a host that answers, and keeps an administrator's Unavailable", async () => {
    const rack = await Rack.pooled(world, 2);
    const stack = world.driver();
    await stack.up([rack.machine("a", { forgetHost: true }), rack.machine("b")]);
    await rack.annotate(1, { "allocation-state": "Unavailable" });
    expect(await stack.destroy()).toMatchObject({ errors: [], warnings: [] });
    expect([await rack.annotations(0), await rack.annotations(1)]).toEqual([
      { pool: rack.name, "allocation-state": "Available" },
      { pool: rack.name, "allocation-state": "Unavailable" },
    ]);
  });
});

test("a host in use that is marked Unavailable and switched off stays with its machine", async () => {
  const rack = await Rack.pooled(world, 2);
  const machine = rack.stack();
  await machine.up(rack.args());
  await rack.annotate(0, { "allocation-state": "Unavailable" });
  await world.sandbox.elemental.silence(rack.hosts[0]!);
  await machine.refresh();
  await machine.up(rack.args());
  expect(await rack.annotations(0)).toMatchObject({ "owner-baremetalmachine": machine.name });
  expect(await world.get("node", rack.hosts[0]!)).toBeDefined();
  expect(await rack.installs(1)).toEqual([]);
});

describe("a host that its machine has left", () => {
  const elemental = () => world.sandbox.elemental;
  const isCleaned = (rack: Rack) =>
    eventually(async () => {
      expect((await rack.planSecret(0)).metadata.annotations["baremetal.alauda.io/plan.type"]).toBe("clean");
      expect(conditionsOf(await world.get("machineinventory", rack.hosts[0]!)).Ready).toMatch(/^True/);
    }, 20_000);

  test("does not come back as a Node after an image that could not be installed", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(rack.args());
    await elemental().breakImage("missing");
    const [error] = (await machine.tryUp(rack.args({ version: undefined, image: "missing", allowWipe: true }))).errors;

    await elemental().reboot(rack.hosts[0]!);
    expect(await world.get("node", rack.hosts[0]!)).toBeUndefined();
    await rack.follow(error!);
    await isCleaned(rack);
    expect((await machine.up(rack.args())).outputs.status.machineInventoryRef.name).toBe(rack.hosts[0]);
  });

  test("cleans itself before it is free, when it was forgotten and is put back while it is off", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(rack.args());
    await machine.up(rack.args({ ...briefly, forgetHost: true }));
    await elemental().silence(rack.hosts[0]!);
    await rack.follow((await machine.destroy()).warnings.join());
    expect((await rack.stack("early").tryUp(rack.args(briefly))).errors.join()).toContain("has no free host");

    await elemental().recover(rack.hosts[0]!);
    expect(await world.get("node", rack.hosts[0]!)).toBeUndefined();
    await isCleaned(rack);
  });

  test("keeps no copy of any user data", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(rack.args());
    await machine.up(rack.args({ version: "v1.34.4", allowWipe: true }));
    const copies = async () => (await rack.report(0)).files.filter((path) => /user-data|\/applied\//.test(path));
    expect(await copies()).toEqual(expect.arrayContaining([expect.stringMatching(/^\/run\/compute-fleet\//)]));
    await machine.destroy();
    expect(await copies()).toEqual([]);
  });

  test("shows only the output of the plan that failed", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(rack.args({ wait: false }));
    await eventually(async () => expect((await rack.report(0)).joins).toHaveLength(1));
    const earlier = gzipSync(JSON.stringify({ "install-image": btoa("from the plan before") })).toString("base64");
    await world.patch("secret", (await rack.planSecret(0)).metadata.name, { data: { "applied-output": earlier } });
    await elemental().fail(rack.hosts[0]!, "plan", "busy");
    expect((await machine.tryDestroy()).errors.join()).toContain("It printed:\n[stop-node] busy\n");
  });
});

describe("controller mode", () => {
  const owner = (name: string) => {
    // The garbage collector leaves alone an owner of a kind that the cluster does not serve.
    return { ownerReferences: [{ apiVersion: "cluster.x-k8s.io/v1beta1", kind: "Machine", name, uid: "1" }] };
  };
  const controlled = (rack: Rack, more = {}) => rack.args({ mode: "controller", version: undefined, ...more });

  test("waits only for a machine that has an owner, reports the operator's failure, and touches no host", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(controlled(rack));
    expect((await machine.object()).status).toBeUndefined();

    const owned = controlled(rack, { metadata: owner(machine.name) });
    expect((await machine.tryUp({ ...owned, ...briefly })).errors.join()).toContain("it has written no status");
    const report = (status: object) => world.patch("bmm", machine.name, { status }, { subresource: "status" });
    await report({ phase: "Failed", failureMessage: "the disk is gone" });
    expect((await machine.tryUp(owned)).errors.join()).toContain("Failed: the disk is gone");
    await report({ phase: "Running", ready: true });
    expect((await machine.up(owned)).outputs.status.ready).toBe(true);

    await machine.destroy();
    expect(await rack.annotations(0)).toEqual({ pool: rack.name });
  });

  test("a handover wipes a host whose Node is in another cluster only with allowWipe", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(controlled(rack));
    await rack.annotate(0, { "allocation-state": "Allocated", "owner-baremetalmachine": machine.name });
    expect((await machine.tryUp(rack.args({ mode: "direct" }))).errors.join()).toContain("no Node in this cluster");
    expect((await machine.preview(rack.args({ mode: "direct" }))).errors.join()).toContain("no Node in this cluster");
    expect(await rack.installs(0)).toEqual([]);
    await machine.up(rack.args({ mode: "direct", allowWipe: true }));
    expect(await rack.installs(0)).toEqual([IMAGE]);
  });

  test("a handover in either direction keeps the host as it is", async () => {
    const rack = await Rack.pooled(world, 1);
    const machine = rack.stack();
    await machine.up(rack.args());
    await machine.up(controlled(rack));
    expect((await machine.object()).spec.providerID).toBe(`baremetal:///${rack.hosts[0]}`);

    // As an operator would have left it.
    await world.kubectl(["annotate", "machineinventory", rack.hosts[0]!, "compute-fleet/claim-"]);
    const { outputs } = await machine.up(rack.args({ mode: "direct" }));
    expect(outputs.status).toMatchObject({ phase: "Running", ready: true });
    expect(await rack.installs(0)).toEqual([IMAGE]);
    expect((await machine.preview(rack.args({ version: "v1.34.4" }))).errors.join()).toContain("wipes host");
  });
});

// test/long has every write of each operation.
test.each([
  ["create", 4],
  ["create", 10],
  ["update", 5],
  ["delete", 3],
])(
  "a %s that is killed after write %i is picked up, with one host and nothing left over",
  async (operation, writes) => {
    expect(await interrupt(world, operation, writes, "kill")).toBe(true);
  },
);
