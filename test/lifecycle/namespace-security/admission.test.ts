import { setTimeout as sleep } from "node:timers/promises";
import { succeeded } from "../../support/driver";
import { FaultyProxy } from "../../support/proxy";
import { eventually, useSandbox } from "../../support/world";
import { block, MCS, namespace, pod, tenant, UIDS, witness } from "./tenants";

const world = useSandbox();
const see = witness(world);
const [OWN, NEIGHBOUR, LEVEL] = [1000680000, 1000690000, "s0:c26,c15"];

type Edit = (spec: any) => unknown;
const edited = (object: any, edit: Edit) => (edit(object.spec), object);
const second = (spec: any, securityContext: object) => [
  { name: "second", image: "none", securityContext: { ...spec.containers[0].securityContext, ...securityContext } },
];
const trespasser = (name: string) => pod(name, NEIGHBOUR, LEVEL);

const { admitAsForetold: admit } = see;

test("the policies are in force the moment that up returns", async () => {
  const spec = {
    uidRange: block(68),
    supplementalGroups: `${block(68)},500-509`,
    sharedGroups: [5555],
    injectDefaults: false,
  };
  succeeded(await world.driver().up([tenant("walled", spec)]));
  const { stderr } = await see.run(["create", "--dry-run=server", "-f", "-"], trespasser("walled"));
  expect(stderr).toContain(`must set runAsUser to an ID of the block ${block(68)}`);
});

test.each<[string, Edit]>([
  ["the last UID of the block", (spec) => (spec.securityContext.runAsUser = OWN + 9999)],
  ["its categories in another order", (spec) => (spec.securityContext.seLinuxOptions.level = "s0:c15,c26")],
  ["groups of either block", (spec) => (spec.securityContext.supplementalGroups = [509, OWN + 1])],
  ["a shared group", (spec) => Object.assign(spec.securityContext, { runAsGroup: 5555, supplementalGroups: [5555] })],
  ["the root group", (spec) => (spec.securityContext.runAsGroup = 0)],
  [
    "an init container with another of its UIDs",
    (spec) => (spec.initContainers = second(spec, { runAsUser: OWN + 1 })),
  ],
])("a pod with %s is admitted", async (_, edit) => {
  expect(await admit(edited(pod("walled", OWN, LEVEL), edit))).toMatchObject({ code: 0, stderr: "" });
});

test.each<[string, string, Edit]>([
  ["no UID", "runAsUser", (spec) => delete spec.securityContext.runAsUser],
  ["the UID before the block", "runAsUser", (spec) => (spec.securityContext.runAsUser = OWN - 1)],
  ["a container's own UID", "runAsUser", (spec) => spec.containers.push(...second(spec, { runAsUser: NEIGHBOUR }))],
  [
    "an init container's own UID",
    "runAsUser",
    (spec) => (spec.initContainers = second(spec, { runAsUser: NEIGHBOUR })),
  ],
  ["a neighbour's group", "runAsGroup", (spec) => (spec.securityContext.runAsGroup = NEIGHBOUR)],
  ["another fsGroup", `fsGroup to ${OWN}`, (spec) => (spec.securityContext.fsGroup = OWN + 1)],
  ["another supplemental group", "supplementalGroups", (spec) => (spec.securityContext.supplementalGroups = [510])],
  ["no level", `level to ${LEVEL}`, (spec) => delete spec.securityContext.seLinuxOptions],
  ["a wider level", "level", (spec) => (spec.securityContext.seLinuxOptions.level = `${LEVEL},c1`)],
  ["another sensitivity", "level", (spec) => (spec.securityContext.seLinuxOptions.level = "s1:c26,c15")],
  [
    "a container that drops the level",
    "level",
    (spec) => (spec.containers[0].securityContext.seLinuxOptions = { type: "container_t" }),
  ],
  ["an SELinux type", "no type", (spec) => (spec.securityContext.seLinuxOptions.type = "container_t")],
  ["a category twice", "repeat a category", (spec) => (spec.securityContext.seLinuxOptions.level = `${LEVEL},c15`)],
  [
    "a seccomp profile of the host",
    "must be RuntimeDefault",
    (spec) => (spec.containers[0].securityContext.seccompProfile = { type: "Localhost", localhostProfile: "all" }),
  ],
  [
    "a foreign level that each container overrides",
    "the pod must set seLinuxOptions.level",
    (spec) => {
      spec.containers[0].securityContext.seLinuxOptions = { level: LEVEL };
      spec.securityContext.seLinuxOptions.level = "s0:c1,c0";
    },
  ],
  ["no seccomp profile", "PodSecurity", (spec) => delete spec.securityContext.seccompProfile],
  ["all capabilities", "PodSecurity", (spec) => delete spec.containers[0].securityContext.capabilities],
  ["an NFS volume", "PodSecurity", (spec) => (spec.volumes = [{ name: "data", nfs: { server: "nfs", path: "/" } }])],
  ["a hostPath", "PodSecurity", (spec) => (spec.volumes = [{ name: "host", hostPath: { path: "/" } }])],
])("a pod with %s is denied", async (_, reason, edit) => {
  const { code, stderr } = await admit(edited(pod("walled", OWN, LEVEL), edit));
  expect([code, stderr]).toEqual([1, expect.stringContaining(reason)]);
});

test("an ephemeral container is held to the block too", async () => {
  const running = pod("walled", OWN, LEVEL);
  await world.apply(running);
  const debug = async (runAsUser: number) => {
    const live = await world.get("pod", "probe", { namespace: "walled" });
    live.spec.ephemeralContainers = second(running.spec, { runAsUser });
    return see.run(["replace", "--raw", "/api/v1/namespaces/walled/pods/probe/ephemeralcontainers", "-f", "-"], live);
  };
  expect((await debug(NEIGHBOUR)).stderr).toContain("must set runAsUser");
  expect(await debug(OWN)).toMatchObject({ code: 0 });
});

describe("the namespace's own labels and annotations", () => {
  const GUARD = "belong to its NamespaceSecurity";

  test.each([
    { annotations: { [UIDS]: block(69) } },
    { annotations: { [MCS]: null } },
    { annotations: { "compute-fleet/exempt-service-accounts": "default" } },
    { annotations: { "compute-fleet/policy-revision": null } },
    { annotations: { "compute-fleet/shared-groups": "1/1" } },
    { annotations: { "compute-fleet/allowed-queues": "speech" } },
    { labels: { "compute-fleet/default-queue": "speech" } },
    { labels: { "compute-fleet/inject-defaults": "true" } },
    { labels: { "compute-fleet/tenant": "open" } },
    { labels: { "compute-fleet/enforce": null } },
    { labels: { "pod-security.kubernetes.io/enforce": "privileged" } },
  ])("cannot be edited, even by an administrator: %j", async (metadata) => {
    await expect(world.patch("namespace", "walled", { metadata })).rejects.toThrow(GUARD);
  });

  test.each(["status", "finalize"])("cannot be edited through %s", async (subresource) => {
    const object = await world.get("namespace", "walled");
    object.metadata.annotations[UIDS] = block(69);
    const { stderr } = await see.run(
      ["replace", "--raw", `/api/v1/namespaces/walled/${subresource}`, "-f", "-"],
      object,
    );
    expect(stderr).toContain(GUARD);
  });

  test("cannot be edited by a tenant who uses our field manager, though other labels can", async () => {
    await world.kubectl(["create", "role", "editor", "-n", "walled", "--verb=get,patch", "--resource=namespaces"]);
    await world.kubectl(["create", "rolebinding", "editor", "-n", "walled", "--role=editor", "--user=tenant"]);
    const asTenant = ["--as=tenant", "--field-manager=pulumi-compute-fleet", "--overwrite", "namespace", "walled"];
    await eventually(() => world.kubectl(["label", ...asTenant, "team=a"]));
    await expect(world.kubectl(["annotate", ...asTenant, `${UIDS}=${block(69)}`])).rejects.toThrow(GUARD);
  });
});

test("enforce moves between deny, warn and off in place", async () => {
  const stack = world.driver();
  const attemptUnder = async (enforce: string) => {
    succeeded(await stack.up([tenant("dial", { enforce })]));
    return see.admit(trespasser("dial"));
  };
  expect(await attemptUnder("warn")).toMatchObject({ code: 0, stderr: expect.stringMatching(/^Warning: .*runAsUser/) });
  expect(await attemptUnder("deny")).toMatchObject({ code: 1 });
  expect(await attemptUnder("off")).toMatchObject({ code: 0, stderr: "" });
});

test("a quota that refuses the probe does not keep a warning from being confirmed", async () => {
  const quota = {
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { name: "none", namespace: "frugal" },
    spec: { hard: { pods: "0" } },
  };
  await world.apply(namespace("frugal"), quota);
  expect(await world.driver().up([tenant("frugal", { createNamespace: false, enforce: "warn" })])).toMatchObject({
    errors: [],
    warnings: [],
  });
});

test("an exempt service account may use the host, and the others still may not", async () => {
  const spec = { uidRange: block(69), podSecurity: "privileged", exemptServiceAccounts: ["rdma", "other"] };
  succeeded(await world.driver().up([tenant("fabric", spec)]));
  await world.kubectl(["create", "serviceaccount", "rdma", "-n", "fabric"]);
  const onHost = (serviceAccountName: string, id: number) =>
    see.admit(
      edited(pod("fabric", id, "s0:c26,c20"), (own) =>
        Object.assign(own, { serviceAccountName, volumes: [{ name: "devices", hostPath: { path: "/dev" } }] }),
      ),
    );
  expect(await onHost("rdma", 5)).toMatchObject({ code: 0, stderr: "" });
  expect((await onHost("default", 5)).stderr).toContain("runAsUser");
  expect((await onHost("default", NEIGHBOUR)).stderr).toContain("for these service accounts alone: other,rdma");
});

describe("beside an exempt service account, at the level privileged", () => {
  const onFabric = (edit: Edit) => admit(edited(pod("fabric", NEIGHBOUR, "s0:c26,c20"), edit));
  const own = (spec: any) => spec.containers[0].securityContext;

  test("another account's pod may do what baseline allows", async () => {
    const result = await onFabric((spec) => {
      spec.containers[0].securityContext = { capabilities: { add: ["CHOWN"] } };
      spec.containers[0].ports = [{ containerPort: 80 }];
      spec.containers[0].livenessProbe = { httpGet: { port: 80 } };
      spec.securityContext.seccompProfile = { type: "Localhost", localhostProfile: "profiler" };
      spec.securityContext.sysctls = [{ name: "net.ipv4.tcp_syncookies", value: "1" }];
    });
    expect(result).toMatchObject({ code: 0, stderr: "" });
  });

  test.each<[string, Edit]>([
    ["no type", (spec) => (spec.securityContext.seLinuxOptions.type = "spc_t")],
    ["no user", (spec) => (own(spec).seLinuxOptions = { level: "s0:c26,c20", user: "unconfined_u" })],
    ["no role", (spec) => (spec.securityContext.seLinuxOptions.role = "unconfined_r")],
    ["capabilities", (spec) => (own(spec).capabilities.add = ["SYS_ADMIN"])],
    ["host ports", (spec) => (spec.containers[0].ports = [{ containerPort: 80, hostPort: 80 }])],
    ["sysctls", (spec) => (spec.securityContext.sysctls = [{ name: "kernel.msgmax", value: "1" }])],
    ["seccomp", (spec) => (own(spec).seccompProfile = { type: "Unconfined" })],
    ["AppArmor", (spec) => (spec.securityContext.appArmorProfile = { type: "Unconfined" })],
    ["another host", (spec) => (spec.containers[0].livenessProbe = { tcpSocket: { host: "elsewhere", port: 80 } })],
  ])("another account's pod is denied with %j", async (reason, edit) => {
    expect(await onFabric(edit)).toMatchObject({ code: 1, stderr: expect.stringContaining(reason) });
  });
});

test("a namespace of release 0.1 keeps its rules until its own up, which asks what they would deny", async () => {
  const stack = world.driver();
  await world.apply(namespace("veteran"));
  const program = (spec = {}) => [tenant("veteran", { createNamespace: false, uidRange: block(70), ...spec })];
  succeeded(await stack.up(program({ enforce: "deny" })));
  delete stack.outputs("veteran").record.memory.policyRevision;
  const asUs = "--field-manager=pulumi-compute-fleet";
  await world.kubectl(["annotate", "namespace", "veteran", "compute-fleet/policy-revision-", asUs]);
  const typed = pod("veteran", 1000700000, (await see.values("veteran")).mcs);
  typed.spec.securityContext.seLinuxOptions.type = "container_init_t";
  await eventually(() => world.apply(typed));

  expect((await stack.up(program())).errors).toEqual([expect.stringContaining('Pod "probe" (for seLinuxOptions)')]);
  await world.kubectl(["delete", "pod", "probe", "-n", "veteran"]);
  expect(succeeded(await stack.up(program({ enforce: "deny" }))).steps).toEqual({ veteran: "update" });
  expect((await admit(typed)).code).toBe(1);
  expect((await stack.up(program())).steps).toEqual({ veteran: "same" });
});

test("exemptions, groups and queues that another manager has left are not honoured", async () => {
  const planted = {
    "compute-fleet/exempt-service-accounts": "default",
    "compute-fleet/allowed-queues": "speech",
  };
  await world.apply(namespace("planted", planted, { "compute-fleet/default-queue": "speech" }));
  const [stack, program] = [world.driver(), [tenant("planted", { createNamespace: false })]];
  succeeded(await stack.up(program));
  expect((await admit(trespasser("planted"))).code).toBe(1);

  const asUs = "--field-manager=pulumi-compute-fleet";
  await world.kubectl(["annotate", "namespace", "planted", "compute-fleet/shared-groups=5555/1", asUs]);
  expect((await stack.refresh()).steps).toEqual({ planted: "update" });
  succeeded(await stack.up(program));
  const { labels, annotations } = (await world.get("namespace", "planted")).metadata;
  expect(Object.keys({ ...labels, ...annotations }).filter((key) => /exempt|shared|queue/.test(key))).toEqual([]);
});

test("up waits for an API server that is behind the others", async () => {
  const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
  let probes = 0;
  // As a server that has not loaded the policy, it lets the second probe through.
  proxy.fault = ({ method, url }) =>
    method === "PATCH" && url.includes("compute-fleet-probe") && ++probes === 2 ? 200 : undefined;
  try {
    const cluster = { kubeconfig: proxy.kubeconfig };
    succeeded(await world.driver().up([tenant("balanced", {}, { cluster })]));
    expect(probes).toBeGreaterThanOrEqual(7);
  } finally {
    await proxy.stop();
  }
});

test("refresh sees a policy that was removed or disarmed, and up restores it", async () => {
  const stack = world.driver();
  succeeded(await stack.up([tenant("mended")]));
  expect((await stack.refresh()).steps).toEqual({ mended: "same" });

  await world.kubectl(["delete", "validatingadmissionpolicybinding", "compute-fleet-tenant-namespaces-deny"]);
  const matchConditions = [{ name: "never", expression: "false" }];
  await world.patch("validatingadmissionpolicy", "compute-fleet-tenant-pods", { spec: { matchConditions } });
  await eventually(async () => expect((await see.admit(trespasser("mended"))).code).toBe(0));

  expect((await stack.refresh()).steps).toEqual({ mended: "update" });
  succeeded(await stack.up([tenant("mended")]));
  expect((await see.admit(trespasser("mended"))).code).toBe(1);
  expect((await stack.refresh()).steps).toEqual({ mended: "same" });
});

test("a cluster without admission policies is told so in the preview, and works with enforce off", async () => {
  const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
  proxy.fault = ({ url }) => (url.includes("admissionregistration") ? 404 : undefined);
  const cluster = { kubeconfig: proxy.kubeconfig };
  try {
    expect((await world.driver().preview([tenant("old", {}, { cluster })])).errors).toEqual([
      expect.stringMatching(/comes with Kubernetes 1.30.*set spec.enforce to "off"/),
    ]);
    succeeded(await world.driver().up([tenant("old", { enforce: "off" }, { cluster })]));
  } finally {
    await proxy.stop();
  }
});

test("one tenant's failure to install the policies does not fail a later tenant of the run", async () => {
  const [failing, slow] = await Promise.all([1, 2].map(() => FaultyProxy.start(world.sandbox.env.KUBECONFIG!)));
  const readsPolicy = ({ url }: { url: string }) => url.includes("/validatingadmissionpolicies/");
  failing.fault = (request) => (readsPolicy(request) ? 403 : undefined);
  let held: Promise<unknown> | undefined;
  slow.answered = async () => {
    held ??= eventually(async () => expect(failing.requests.some(readsPolicy)).toBe(true)).then(() => sleep(1000));
    await held;
  };
  const through = (name: string, { kubeconfig }: FaultyProxy) =>
    tenant(name, {}, { cluster: { kubeconfig, installCrds: true } });
  try {
    const { errors } = await world
      .driver()
      .up([through("unlucky", failing), through("later", slow)], { parallel: true });
    expect(errors).toEqual([expect.stringContaining('"unlucky"')]);
    expect((await see.values("later")).uidRange).toBeDefined();
  } finally {
    await Promise.all([failing.stop(), slow.stop()]);
  }
});
