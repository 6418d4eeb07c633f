// What becomes of the workloads that a team's member submits.
import { succeeded } from "../../support/driver";
import { FaultyProxy } from "../../support/proxy";
import { kubeconfigWithRole } from "../../support/roles";
import { eventually, useSandbox } from "../../support/world";
import { podGroupCrd } from "../queue/support";
import { block, deployment, inside, MCS, namespace, pod, tenant, UIDS, witness } from "./tenants";

const world = useSandbox({ kubernetesVersion: "1.34.3" });
const see = witness(world);
const [OWN, LEVEL, QUEUE] = [1000680000, "s0:c26,c15", "kai.scheduler/queue"];
const MEMBER = ["--as=ada", "--as-group=vision"];
const LOCKED = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };
const FILLED_IN = {
  runAsUser: OWN,
  fsGroup: OWN,
  runAsNonRoot: true,
  seLinuxOptions: { level: LEVEL },
  seccompProfile: { type: "RuntimeDefault" },
};

const asMember = (...args: string[]) => world.kubectl([...MEMBER, "--namespace=vision", ...args]);
const main = (more = {}) => ({ name: "main", image: "none", ...more });
const gpus = (name = "nvidia.com/gpu", count = "64") => main({ resources: { limits: { [name]: count } } });
const plain = (spec = {}, metadata = {}, where = "vision"): any => ({
  ...inside(where, "Pod", "plain", { spec: { containers: [main()], ...spec } }),
  metadata: { name: "plain", namespace: where, ...metadata },
});
const template = (metadata = {}) => ({ metadata, spec: { restartPolicy: "Never", containers: [gpus()] } });
const batch = (kind: string, spec: object, metadata = {}) => ({
  apiVersion: "batch/v1",
  kind,
  metadata: { name: "train", namespace: "vision", ...metadata },
  spec,
});
const inQueue = (name: string) => ({ labels: { [QUEUE]: name } });

let hasKai = false;
const submit = (object: any, flags = MEMBER) => see.admitAsForetold(object, { hasKai, flags: [...flags, "-o=json"] });
async function stored(object: any, flags = MEMBER) {
  const { stdout, stderr } = await submit(object, flags);
  expect(stderr).toBe("");
  return JSON.parse(stdout);
}

let cluster: object;
const vision = (more = {}) =>
  tenant(
    "vision",
    { uidRange: block(68), members: { groups: ["vision"] }, queues: { default: "vision", allowed: ["spot"] }, ...more },
    { cluster },
  );
const other = () => tenant("other", {}, { cluster });
let stack: ReturnType<typeof world.driver>;

test("the preview names each policy once, and up returns with all of them at work", async () => {
  stack = world.driver();
  cluster = { kubeconfig: await kubeconfigWithRole(world, "tenant-deployer"), installCrds: true };
  const program = [vision(), other()];
  const said = succeeded(await stack.preview(program)).messages.join("\n");
  expect(said.match(/"compute-fleet-tenant-pods"/g)).toHaveLength(1);
  succeeded(await stack.up(program));
  expect((await stored(plain(), [])).spec.securityContext).toEqual(FILLED_IN);

  const policies = await world.list("validatingadmissionpolicies,mutatingadmissionpolicies");
  expect(policies).toHaveLength(6);
  for (const { metadata } of policies) expect(said).toContain(`"${metadata.name}"`);
  expect((await stack.refresh()).steps).toEqual({ vision: "same", other: "same" });
  await eventually(() => asMember("get", "pods"));
});

describe("what a pod leaves out is filled in", () => {
  test("for a plain Deployment, and for kubectl debug on its pod", async () => {
    await asMember("create", "deployment", "web", "--image=none");
    const { metadata, spec } = await eventually(async () => {
      const [web] = await world.list("pods");
      return (expect(web).toBeDefined(), web);
    });
    expect([metadata.labels[QUEUE], spec.schedulerName]).toEqual(["vision", "default-scheduler"]);
    expect([spec.securityContext, spec.containers[0].securityContext]).toEqual([FILLED_IN, LOCKED]);

    for (const name of ["first", "second"]) await asMember("debug", metadata.name, "--image=none", "-c", name);
    const { ephemeralContainers } = (await world.get("pod", metadata.name, { namespace: "vision" })).spec;
    expect(ephemeralContainers.map(({ securityContext }: any) => securityContext)).toEqual([LOCKED, LOCKED]);
    await expect(asMember("debug", metadata.name, "--image=none", "--profile=sysadmin")).rejects.toThrow("privileged");
  });

  test("for a plain Job", async () => {
    await asMember("create", "job", "plain", "--image=none");
    // The sandbox runs no Job controller.
    const { metadata, spec } = (await world.get("job", "plain", { namespace: "vision" })).spec.template;
    const made = await stored(plain(spec, metadata), ["--as=system:serviceaccount:kube-system:job-controller"]);
    expect([made.metadata.labels[QUEUE], made.spec.securityContext]).toEqual(["vision", FILLED_IN]);
  });

  test("for a debug container of a pod whose containers each brought their own", async () => {
    const { fsGroup, ...own } = { ...FILLED_IN, runAsUser: OWN + 10_000, fsGroup: OWN + 10_000 };
    const spec = { uidRange: block(69), mcs: (own.seLinuxOptions = { level: "s0:c26,c20" }).level };
    const early = world.driver();
    succeeded(await early.up([tenant("early", { ...spec, injectDefaults: false })]));
    const containers = [main({ securityContext: { ...own, ...LOCKED } })];
    await eventually(() => world.apply(plain({ securityContext: { fsGroup }, containers }, {}, "early")));
    succeeded(await early.up([tenant("early", spec)]));
    await world.kubectl(["debug", "plain", "--namespace=early", "--image=none"]);
    const { ephemeralContainers } = (await world.get("pod", "plain", { namespace: "early" })).spec;
    expect(ephemeralContainers[0].securityContext).toEqual({ ...own, ...LOCKED });
  });

  test("and nothing that it sets is overwritten", async () => {
    const env = ["1", "2"].map((value) => ({ name: "TWICE", value }));
    const securityContext = { seLinuxOptions: {}, capabilities: { add: ["NET_BIND_SERVICE"], drop: ["NET_RAW"] } };
    const given = {
      schedulerName: "own",
      securityContext: { runAsUser: OWN + 7, seLinuxOptions: {} },
      containers: [main({ env, securityContext })],
      initContainers: [main({ name: "init" })],
    };
    const { stdout } = await submit(plain(given, inQueue("spot")));
    const { metadata, spec } = JSON.parse(stdout);
    expect([metadata.labels, spec.schedulerName]).toEqual([{ [QUEUE]: "spot" }, "own"]);
    expect(spec.securityContext).toEqual({ ...FILLED_IN, runAsUser: OWN + 7 });
    expect(spec.initContainers[0].securityContext).toEqual(LOCKED);
    expect(spec.containers[0].securityContext).toEqual({
      allowPrivilegeEscalation: false,
      seLinuxOptions: { level: LEVEL },
      capabilities: { add: ["NET_BIND_SERVICE"], drop: ["NET_RAW", "ALL"] },
    });
  });

  test.each<[string, object]>([
    ["runAsUser", { securityContext: { runAsUser: 1000 } }],
    ["runAsNonRoot", { securityContext: { runAsNonRoot: false } }],
    ["PodSecurity", { containers: [main({ securityContext: { privileged: true } })] }],
  ])("so a pod that sets a wrong value is denied for %s", async (reason, spec) => {
    expect((await submit(plain(spec))).stderr).toContain(reason);
  });

  test("in a pod of a hundred containers", async () => {
    const containers = Array.from({ length: 100 }, (_, index) => main({ name: `c${index}` }));
    expect((await stored(plain({ containers }))).spec.containers[99].securityContext).toEqual(LOCKED);
  });

  test("but only the IDs below restricted, and only the queue for an exempt account", async () => {
    const spec = { podSecurity: "privileged", exemptServiceAccounts: ["rdma"], queues: { default: "fabric" } };
    succeeded(await world.driver().up([tenant("fabric", spec)]));
    await world.kubectl(["create", "serviceaccount", "rdma", "--namespace=fabric"]);
    const ordinary = (await stored(plain({}, {}, "fabric"), [])).spec;
    expect(Object.keys(ordinary.securityContext).sort()).toEqual(["fsGroup", "runAsUser", "seLinuxOptions"]);
    expect(ordinary.containers[0].securityContext).toEqual({});
    const exempt = await stored(plain({ serviceAccountName: "rdma" }, {}, "fabric"), []);
    expect([exempt.metadata.labels, exempt.spec.securityContext]).toEqual([{ [QUEUE]: "fabric" }, {}]);
    expect((await submit(plain({ serviceAccountName: "rdma" }, inQueue("vision"), "fabric"), [])).code).toBe(1);
  });
});

describe("a member cannot choose another queue", () => {
  const ONLY = "may use only these queues: vision, spot";
  const group = (name: string) => ({ annotations: { "pod-group-name": name } });

  test.each<[string, object, string]>([
    ["on a pod", plain({}, inQueue("speech")), ONLY],
    ["by an empty name", plain({}, inQueue("")), ONLY],
    ["on a Job", batch("Job", { template: template() }, inQueue("speech")), ONLY],
    ["in a Job's template", batch("Job", { template: template(inQueue("nowhere")) }), ONLY],
    [
      "on a CronJob's Jobs",
      batch("CronJob", {
        schedule: "@daily",
        jobTemplate: { metadata: inQueue("speech"), spec: { template: template() } },
      }),
      ONLY,
    ],
    [
      "on any object that could own a pod",
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "owner", namespace: "vision", ...inQueue("speech") } },
      ONLY,
    ],
    ["by the PodGroup of another namespace", plain({}, group("pg-train-1")), 'starts with "vision."'],
    ["… in a template", batch("Job", { template: template(group("speech.train")) }), 'starts with "vision."'],
    ["by passing for a pod of KAI", plain({}, { labels: { app: "kai-resource-reservation" } }), "KAI itself"],
  ])("%s", async (_, object, reason) => {
    expect(await see.admit(object, MEMBER)).toMatchObject({ code: 1, stderr: expect.stringContaining(reason) });
  });

  test("by a later label, though an allowed one and a PodGroup of the namespace do", async () => {
    await expect(asMember("label", "deployment", "web", `${QUEUE}=speech`)).rejects.toThrow(ONLY);
    await expect(asMember("label", "pods", "--all", "--overwrite", `${QUEUE}=speech`)).rejects.toThrow(ONLY);
    await asMember("label", "deployment", "web", `${QUEUE}=spot`);
    expect((await see.admit(batch("Job", { template: template(group("vision.train")) }), MEMBER)).code).toBe(0);
  });

  test("by editing the namespace, even with the right to", async () => {
    await world.kubectl(["create", "role", "labels", "-n", "vision", "--verb=get,patch", "--resource=namespaces"]);
    await world.kubectl(["create", "rolebinding", "labels", "-n", "vision", "--role=labels", "--group=vision"]);
    const label = (change: string) =>
      asMember("label", "namespace", "vision", "--field-manager=pulumi-compute-fleet", change);
    await eventually(() => label("floor=2"));
    await expect(label("compute-fleet/default-queue-")).rejects.toThrow("belong to its NamespaceSecurity");
  });
});

describe("once KAI is installed, with no further up", () => {
  const podGroup = (queue?: string) => ({
    apiVersion: "scheduling.run.ai/v2alpha2",
    kind: "PodGroup",
    metadata: { name: "pg-train", namespace: "vision" },
    spec: { queue },
  });

  test("a GPU pod, which the default scheduler had until then, goes to KAI", async () => {
    const schedulerOf = async (object: any) =>
      JSON.parse((await see.admit(object, ["-o=json"])).stdout).spec.schedulerName;
    expect(await schedulerOf(plain({ containers: [gpus()] }))).toBe("default-scheduler");
    await world.apply(podGroupCrd);
    hasKai = true;
    await eventually(async () => expect(await schedulerOf(plain({ containers: [gpus()] }))).toBe("kai-scheduler"));
    expect(await schedulerOf(plain({}, {}, "other"))).toBe("default-scheduler");
  });

  const elsewhere = { schedulerName: "volcano" };
  test.each<[string, object, object?]>([
    ["of another scheduler", { ...elsewhere, containers: [gpus()] }],
    ["that names its Node", { nodeName: "gpu-1", containers: [gpus()] }],
    ["in an init container", { ...elsewhere, initContainers: [{ ...gpus("amd.com/gpu"), name: "init" }] }],
    ["as a MIG slice", { ...elsewhere, containers: [gpus("nvidia.com/mig-1g.10gb")] }],
    ["as a fraction", elsewhere, { annotations: { "gpu-fraction": "0.5" } }],
    ["by a claim", { ...elsewhere, resourceClaims: [{ name: "gpu", resourceClaimName: "gpu" }] }],
  ])("a pod with a GPU %s is denied", async (_, spec, metadata = {}) => {
    expect((await submit(plain(spec, metadata))).stderr).toContain("must go through a queue");
  });

  test("a pod with no GPU may have any scheduler", async () => {
    await stored(plain({ ...elsewhere, containers: [gpus("nvidia.com/gpu", "0")] }));
  });

  test("nobody puts a PodGroup in another queue, and KAI may put pods in its groups", async () => {
    await eventually(() => world.apply(podGroup("spot")));
    for (const queue of ["speech", "default-queue", undefined])
      await expect(world.apply(podGroup(queue))).rejects.toThrow("may use only these queues");
    await world.kubectl(["annotate", "pods", "--all", "--namespace=vision", "pod-group-name=pg-train"]);
    await asMember("label", "pods", "--all", "tier=1");
  });

  test("a pod with a GPU cannot be taken out of its PodGroup", async () => {
    const { uid } = (await world.get("job", "plain", { namespace: "vision" })).metadata;
    const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name: "plain", uid }];
    await world.apply(plain({ containers: [gpus()] }, { ownerReferences }));
    await world.kubectl(["annotate", "pod", "plain", "--namespace=vision", "pod-group-name=pg-train"]);
    const edit = (metadata: object) =>
      asMember("patch", "pod", "plain", "--type=merge", "-p", JSON.stringify({ metadata }));
    for (const metadata of [
      { annotations: { "pod-group-name": null } },
      { annotations: { "pod-group-name": "vision.none" } },
      { ownerReferences: null },
    ]) {
      await expect(edit(metadata)).rejects.toThrow("must stay in its queue");
    }
    await edit({ annotations: { note: "kept" } });
    await asMember("delete", "pod", "plain");
  });

  test("a restart of the API server leaves it so", async () => {
    await world.sandbox.restartApiServer();
    await eventually(async () => expect((await stored(plain())).spec.schedulerName).toBe("kai-scheduler"), 10_000);
  });

  test("taking a queue away is refused while a workload names it, and then holds at once", async () => {
    const program = [vision({ queues: { default: "vision" } }), other()];
    const refused = await stack.preview(program);
    expect(refused.errors).toEqual([expect.stringMatching(/allows only "vision".*Deployment "web" \(for its queue\)/)]);
    expect(refused.warnings.join()).toContain('"pg-train" (in "spot")');

    await asMember("label", "deployment", "web", `${QUEUE}-`);
    expect(succeeded(await stack.up(program)).messages.join()).toContain('no queue but "vision"');
    expect((await submit(plain({}, inQueue("spot")))).code).toBe(1);
    await world.kubectl(["label", "podgroup", "pg-train", "--namespace=vision", "still=editable"]);
  });
});

test("a workload that would start again as another user stops the preview until injectDefaults is written", async () => {
  await world.apply(namespace("legacy"), deployment("legacy"));
  const borrowing = world.driver();
  const program = (more = {}) => [tenant("legacy", { createNamespace: false, ...more })];
  expect((await borrowing.preview(program())).errors).toEqual([
    expect.stringMatching(/other IDs.*Deployment "web" \(its next start gets runAsUser.*injectDefaults to true/),
  ]);
  succeeded(await borrowing.up(program({ injectDefaults: true })));
  expect((await borrowing.up(program())).steps).toEqual({ legacy: "same" });
  expect((await borrowing.preview(program({ injectDefaults: false }))).errors).toEqual([
    expect.stringContaining('would then be denied: Deployment "web"'),
  ]);
  for (const enforce of ["warn", "off"]) {
    expect((await borrowing.preview(program({ enforce }))).errors).toEqual([
      expect.stringMatching(/no longer be filled in.*Deployment "web" \(its next start goes without runAsUser/),
    ]);
  }
  succeeded(await borrowing.up(program({ enforce: "off", injectDefaults: false })));
});

test("a release leaves no queue and no injection behind", async () => {
  const leaving = world.driver();
  succeeded(await leaving.up([tenant("left", { queues: { default: "a", allowed: ["b"] } }, { onDelete: "release" })]));
  succeeded(await leaving.up([]));
  const { labels, annotations } = (await world.get("namespace", "left")).metadata;
  expect(Object.keys({ ...labels, ...annotations }).filter((key) => /queue|inject/.test(key))).toEqual([]);
});

test.each<[string, object]>([
  ["none", {}],
  ["one", { [MCS]: LEVEL }],
  ["garbled", { [UIDS]: "many", "compute-fleet/policy-revision": "new", "compute-fleet/shared-groups": "," }],
])("a copy of the labels with annotations that are %s still admits pods", async (name, annotations) => {
  const { "kubernetes.io/metadata.name": _, ...labels } = await see.labels("vision");
  await world.apply(namespace(name, annotations, labels));
  await stored(plain({ securityContext: { runAsUser: 1000, supplementalGroups: [5] } }, {}, name), []);
});

test("where nothing can be filled in, the preview says so once, and the rules hold", async () => {
  const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
  proxy.fault = ({ url }) => (url.includes("admissionregistration.k8s.io/v1beta1") ? 404 : undefined);
  await world.kubectl(["delete", "mutatingadmissionpolicybindings,mutatingadmissionpolicies", "--all"]);
  await eventually(async () => expect((await see.admit(plain())).code).toBe(1));
  const queues = { default: "vision" };
  const program = (cluster = {}) => [
    tenant("bare", { uidRange: block(70), mcs: "s0:c26,c25", queues }, { cluster }),
    tenant("barer", {}, { cluster }),
  ];
  const old = world.driver();
  try {
    const { warnings } = succeeded(await old.up(program({ kubeconfig: proxy.kubeconfig })));
    expect(warnings.filter((text) => text.includes("--feature-gates=MutatingAdmissionPolicy=true"))).toHaveLength(1);

    const complete = (spec: object, metadata = {}) =>
      see.admit(plain({ ...pod("bare", 1000700000, "s0:c26,c25").spec, ...spec }, metadata, "bare"));
    const containers = [{ ...gpus(), securityContext: LOCKED }];
    expect((await complete({ containers })).stderr).toContain("must go through a queue");
    expect((await complete({ containers, schedulerName: "kai-scheduler" })).stderr).toContain("must have the label");
    expect((await complete({ containers, schedulerName: "kai-scheduler" }, inQueue("vision"))).code).toBe(0);

    proxy.fault = () => undefined;
    expect((await old.refresh()).steps).toEqual({ bare: "update", barer: "update" });
    succeeded(await old.up(program({ kubeconfig: proxy.kubeconfig })));
    expect((await stored(plain({}, {}, "bare"), [])).metadata.labels).toEqual({ [QUEUE]: "vision" });
  } finally {
    await proxy.stop();
  }
});
