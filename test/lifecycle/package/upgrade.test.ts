// Today's package takes over what release 1 deployed. It uses only programs, the command lines and kubectl, so that it
// holds however the package is built inside.
import { join } from "node:path";
import { install, projectWithRelease1 } from "../../support/release-1";
import { ROOT, type Stack } from "../../support/stack";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";
import { sandboxKubeadm, useKubeconfig } from "../machine-pool/control-plane";
import { Lab } from "../machine-pool/support";
import { MCS, pod, UIDS, witness } from "../namespace-security/tenants";

const KINDS = "queues,tpunodes,tpuvirtualmachines,bmm,mip,upmachinepool,namespaces,nodes";
const POLICIES = "validatingadmissionpolicies,validatingadmissionpolicybindings";
const SCRIPT = "#!/bin/sh\nlogin planted-token";

/** Under this level, only the package's own policy stands between a pod and `spc_t`. */
const RDMA = `{ podSecurity: "privileged", exemptServiceAccounts: ["rdma"] }`;

describeWithHosts("a stack that release 1 deployed", () => {
  const world = useSandbox({
    hosts: Array(2).fill({ containerd: "1.6" }),
    inventories: 1,
    controlPlaneImages: ["1.34.3"],
  });
  const see = witness(world);
  /** The cluster that the stack founds. All but its two pools are in the sandbox's own. */
  const founded = new Lab(world);
  let release1: string;
  let stack: Stack;
  /** It stays on release 1. */
  let neighbour: Stack;
  let before: Awaited<ReturnType<typeof identities>>;
  let oldPolicies: object;

  /** Every class. Step 2 updates each, and swaps a tenant for another. */
  const program = (step: 1 | 2) => `
    const step = ${step};
    const cluster = { installCrds: true };
    const software = { version: "1.34.3", cri: { type: "containerd", version: "1.6.20" } };
    const host = (ip) => [{ ip, credentialRef: { name: "root" }, labels: { step: String(step) } }];
    const credentials = { root: { privateKey: ${JSON.stringify(world.sandbox.lab.privateKey)} } };
    const masters = new fleet.MachinePool("masters", {
      spec: { ...software, clusterName: "ml", role: "master", pool: host("${founded.ip(1)}") },
      credentials,
      controlPlane: { endpoint: "${founded.ip(1)}:6443", ...(step === 2 && { allowDestroy: true }) },
      kubeadm: ${JSON.stringify(sandboxKubeadm(founded))},
    });
    new fleet.MachinePool("workers", {
      cluster: { kubeconfig: masters.kubeconfig, installCrds: true },
      spec: { ...software, clusterName: "ml", pool: host("${founded.ip(2)}") },
      credentials,
    });
    new fleet.MachinePool("operated", { cluster, mode: "controller", wait: false, spec: { ...software, pool: host("192.0.2.11") } });
    exports.kubeconfig = masters.kubeconfig;

    new fleet.MachineInventoryPool("rack", { cluster, maxUnavailable: step, spec: { clusterName: "prod", machineInventories: [{ name: "inventory-1" }] } });
    new fleet.BaremetalMachine("metal", { cluster, version: "v1.34." + (step + 2), ...(step === 2 && { allowWipe: true }), spec: { machineInventoryPoolRef: { name: "rack" } } });

    const projectRef = { external: "my-project" };
    const metadata = { labels: { step: String(step) } };
    const slice = { projectRef, location: "us-central2-b", acceleratorType: "v4-8", runtimeVersion: "tpu-ubuntu2204-base", description: String(step) };
    new fleet.TPUNode("node", { cluster, metadata, spec: { projectRef, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.13.0" } });
    new fleet.TPUVirtualMachine("slice", { cluster, spec: { ...slice, metadata: { "startup-script": pulumi.secret(${JSON.stringify(SCRIPT)}) } } });
    new fleet.TPUVirtualMachine("queued", { cluster, spec: slice, queued: { spot: true } });

    new fleet.QueueTree("teams", { cluster, queues: { research: { resources: { gpu: { quota: 16 } }, children: { vision: { resources: { gpu: { quota: 8 } } } } } } });
    new fleet.Queue("interns", { cluster, spec: { parentQueue: "research", priority: step } });
    new fleet.Queue("rendered", { cluster: { renderYamlToDirectory: "out" }, spec: { priority: step } });

    new fleet.NamespaceSecurity("team", { cluster, metadata, spec: ${RDMA} });
    new fleet.NamespaceSecurity("borrowed", { cluster, spec: { createNamespace: false } });
    new fleet.NamespaceSecurity(step === 1 ? "leaver" : "newcomer", { cluster });`;

  const neighbourWith = (...names: string[]) => `
    const cluster = { installCrds: true };
    for (const name of ${JSON.stringify(names)}) {
      new fleet.NamespaceSecurity(name, { cluster, spec: ${RDMA} });
      new fleet.Queue(name, { cluster });
    }`;

  const byName = (objects: any[], pick: (object: any) => unknown) =>
    Object.fromEntries(objects.map((object) => [`${object.kind} ${object.metadata.name}`, pick(object)]));

  /** What would differ if anything were made again, taken over or given other IDs. */
  async function identities() {
    const identity = ({ metadata: { uid, annotations = {} } }: any) => [
      uid,
      ...["compute-fleet/owner", UIDS, MCS].map((key) => annotations[key]),
    ];
    const startOfKubelet = "systemctl show kubelet --property ActiveEnterTimestampMonotonic";
    return {
      here: byName(await world.list(KINDS), identity),
      founded: byName(await founded.list("nodes,upmachinepool"), identity),
      kubelets: [await founded.sh(1, startOfKubelet), await founded.sh(2, startOfKubelet)],
      tpus: (await world.sandbox.tpu.nodes()).map(({ name, createTime, state }) => [name, createTime, state]),
      plansRun: (await world.sandbox.elemental.inspect("inventory-1")).runs.length,
    };
  }

  const policies = async () =>
    byName(await world.list(POLICIES), ({ metadata }) => [metadata.uid, metadata.generation]);
  const blockOf = async (namespace: string) => (await see.values(namespace)).uidRange;

  /** Whether the namespace admits a pod with its own IDs, one with another user, and one of the type `spc_t`. */
  async function verdicts(namespace: string) {
    const { uidRange, mcs } = await see.values(namespace);
    const admits = async (change: object) => {
      const probe = pod(namespace, parseInt(uidRange), mcs);
      Object.assign(probe.spec.securityContext, change);
      const { code, stderr } = await see.admit(probe);
      if (code !== 0) expect(stderr).toContain("ValidatingAdmissionPolicy");
      return code === 0;
    };
    return {
      own: await admits({}),
      otherUser: await admits({ runAsUser: 1000 }),
      spc: await admits({ seLinuxOptions: { level: mcs, type: "spc_t" } }),
    };
  }
  const OLD_RULES = { own: true, otherUser: false, spc: true };
  const NEW_RULES = { ...OLD_RULES, spc: false };

  const adminSecrets = () =>
    founded.list("secrets", "--all-namespaces", "--field-selector=metadata.name=ml-kubeconfig");

  async function expectNoLossPlanned() {
    const { steps } = JSON.parse((await stack.preview("--json")).stdout);
    const others = steps.filter(({ op }: any) => op !== "same" && op !== "update");
    expect(others.map(({ op, urn }: any) => `${op} ${urn.split("::").at(-1)}`)).toEqual(["create compute-fleet-stack"]);
  }

  /** The findings of a release's `repair`, which changes nothing. */
  async function findingsOf(project: string) {
    const command = join(project, "node_modules/.bin/compute-fleet");
    const { stdout, stderr } = await world.sandbox.run(command, ["repair", "--json"]);
    expect(stderr).toBe("");
    return JSON.parse(stdout).findings;
  }

  beforeAll(async () => {
    release1 = await projectWithRelease1();
    await world.kubectl(["create", "namespace", "borrowed"]);
    stack = install(world.stack(program(1)), release1);
    neighbour = install(world.stack(neighbourWith("lodger")), release1);
    await Promise.all([stack.up(), neighbour.up()]);
    useKubeconfig(founded, (await stack.outputs()).kubeconfig);
    [before, oldPolicies] = [await identities(), await policies()];
  }, 30 * 60_000);

  test("has the leaks and the rules of that release", async () => {
    expect(await founded.inService()).toEqual(["host-1", "host-2"]);
    expect(await adminSecrets()).toHaveLength(1);
    expect((await world.get("tpuvirtualmachines", "slice")).spec.metadata["startup-script"]).toBe(SCRIPT);
    expect([await verdicts("team"), await verdicts("lodger")]).toEqual([OLD_RULES, OLD_RULES]);
  });

  test("loses nothing to a twin with the same URNs and today's package, which is refused", async () => {
    const twin = install(stack.twin(), ROOT);
    const specs = async () =>
      byName(await world.list(KINDS), ({ metadata, spec }) => [metadata.labels, metadata.annotations, spec]);
    const specsBefore = await specs();

    const { code, text } = await twin.tryUp("--continue-on-error");
    expect(code).not.toBe(0);
    for (const name of ["masters", "operated", "rack", "node", "slice", "queued", "research", "team", "borrowed"])
      expect(text).toMatch(new RegExp(`error: .*"${name}"`));
    expect(text).toContain("adopt");
    await twin.destroy();

    expect(await specs()).toEqual(specsBefore);
    expect([await identities(), await policies()]).toEqual([before, oldPolicies]);
    expect([await founded.inService(), (await adminSecrets()).length]).toEqual([["host-1", "host-2"], 1]);
  });

  test("plans no replacement and no delete with today's package, before or after a refresh", async () => {
    install(stack, ROOT);
    await expectNoLossPlanned();
    await stack.refresh();
    await expectNoLossPlanned();
    expect([await identities(), await verdicts("team")]).toEqual([before, OLD_RULES]);
  });

  test("loses those leaks in its first up, which makes nothing again and leaves no work", async () => {
    await stack.up();

    expect(await identities()).toEqual(before);
    expect(await adminSecrets()).toEqual([]);
    expect(JSON.stringify(await world.get("tpuvirtualmachines", "slice"))).not.toContain("planted-token");
    expect(await stack.export()).not.toContain("planted-token");
    const slice = (await world.sandbox.tpu.nodes()).find(({ name }) => name.endsWith("/slice"));
    expect(slice?.metadata?.["startup-script"]).toBe(SCRIPT);
    await stack.preview("--refresh", "--expect-no-changes");
  });

  test("has the stricter rules after that up, and its neighbour the old ones", async () => {
    await eventually(async () => expect(await verdicts("team")).toEqual(NEW_RULES), 30_000);
    expect(await verdicts("lodger")).toEqual(OLD_RULES);
  });

  test("is updated in every class", async () => {
    const freed = await blockOf("leaver");
    await stack.write(program(2)).up();

    expect(await founded.inService()).toEqual(["host-1", "host-2"]);
    expect((await founded.list("nodes")).map(({ metadata }) => metadata.labels.step)).toEqual(["2", "2"]);
    expect(byName(await world.list(KINDS), (object) => object)).toMatchObject({
      "UserProvisionedMachinePool operated": { spec: { pool: [{ labels: { step: "2" } }] } },
      "Node inventory-1": { status: { nodeInfo: { kubeletVersion: "v1.34.4" } } },
      "TPUNode node": { metadata: { labels: { step: "2" } } },
      "Queue interns": { spec: { priority: 2 } },
      "Namespace team": { metadata: { labels: { step: "2" } } },
    });
    const tpus = await world.sandbox.tpu.nodes();
    expect(tpus.filter(({ description }) => description === "2")).toHaveLength(2);
    expect((await identities()).tpus).toEqual(before.tpus);
    expect(await world.get("namespaces", "leaver")).toBeUndefined();
    expect(await blockOf("newcomer")).not.toBe(freed);
  });

  test("shares the policies and the UID ledger with a neighbour that adds and removes a tenant and a queue", async () => {
    const newPolicies = await policies();
    await neighbour.write(neighbourWith("lodger", "guest")).up("--refresh");

    expect(await world.get("queues", "guest")).toBeDefined();
    const blocks = await Promise.all(["team", "borrowed", "newcomer", "lodger", "guest"].map(blockOf));
    expect(new Set([...blocks, before.here["Namespace leaver"][2]]).size).toBe(6);
    expect([await verdicts("team"), await verdicts("guest")]).toEqual([NEW_RULES, OLD_RULES]);
    expect(await findingsOf(ROOT)).toEqual([]);
    // Release 1 takes the block that a deleted tenant keeps for a leak.
    expect((await findingsOf(release1)).filter(({ kind }: any) => kind !== "leak")).toEqual([]);

    await neighbour.write(neighbourWith("lodger")).up();
    expect([await world.get("queues", "guest"), await world.get("namespaces", "guest")]).toEqual([
      undefined,
      undefined,
    ]);
    await stack.preview("--refresh", "--expect-no-changes");
    expect(await policies()).toEqual(newPolicies);
  });

  test("is destroyed, and leaves its neighbour as it was", async () => {
    await stack.destroy();

    const left = (await world.list(KINDS)).filter(({ metadata }) => metadata.annotations?.["compute-fleet/owner"]);
    expect(left.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual(["Queue lodger", "Namespace lodger"]);
    expect([
      await world.list("nodes"),
      await world.sandbox.tpu.nodes(),
      await world.sandbox.tpu.queuedResources(),
    ]).toEqual([[], [], []]);
    expect([await founded.isJoined(1), await founded.isJoined(2)]).toEqual([false, false]);

    expect(await verdicts("lodger")).toEqual(OLD_RULES);
    await neighbour.preview("--refresh", "--expect-no-changes");
    await neighbour.destroy();
    expect([await world.list("queues"), await world.get("namespaces", "lodger")]).toEqual([[], undefined]);
  });
});
