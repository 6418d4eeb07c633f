// Members, network isolation and shared groups, as kubectl sees them. No network plugin runs, so no packet is sent.
import { mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { succeeded, UNKNOWN } from "../../support/driver";
import { eventually, useSandbox } from "../../support/world";
import { block, GROUPS, MCS, namespace, tenant, UIDS, witness } from "./tenants";

const world = useSandbox();
const see = witness(world);
const KINDS = "roles,rolebindings,clusterroles,clusterrolebindings,networkpolicies";
const ISOLATION = "compute-fleet-isolation";

const queue = (name: string) => ({ className: "Queue", name, args: { cluster: { installCrds: true } } });
const as = (group: string) => ["--as", "someone", "--as-group", group];
const may = async (who: string[], request: string) =>
  (await see.run(["auth", "can-i", ...request.split(" "), ...who])).code === 0;
const objectsOf = async (name: string) =>
  (await world.list(KINDS))
    .filter(({ metadata }) => metadata.namespace === name || metadata.name.endsWith(`reader-${name}`))
    .map(({ kind }) => kind)
    .sort();
const policy = (inNamespace: string, name: string, ingress: object[]) => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  metadata: { name, namespace: inNamespace },
  spec: { podSelector: {}, ingress },
});

/** The namespaces that the policy's selectors match, as the API server evaluates them. */
async function admittedTo(name: string) {
  const { spec } = await world.get("networkpolicy", ISOLATION, { namespace: name });
  const admitted: string[] = [];
  for (const { namespaceSelector, podSelector } of spec.ingress.flatMap(({ from }: any) => from)) {
    if (podSelector) admitted.push(name);
    if (!namespaceSelector) continue;
    const terms = namespaceSelector.matchExpressions.map(({ key, operator, values }: any) =>
      operator === "In" ? `${key} in (${values})` : `!${key}`,
    );
    const names = await world.kubectl(["get", "ns", "-l", terms.join(), "-o", "jsonpath={.items[*].metadata.name}"]);
    admitted.push(...names.split(" "));
  }
  return admitted.filter((one) => one !== "default" && !one.startsWith("kube-")).sort();
}

test("an isolated namespace lets in all but other tenants, and its members cannot change that", async () => {
  const driver = world.driver();
  const program = (isolateNetwork: unknown) => [
    tenant("closed", { isolateNetwork, members: { groups: ["closed"] } }),
    tenant("bare"),
    tenant("lax", { enforce: "off", members: { users: ["a"] } }),
  ];
  await world.apply(namespace("monitoring"));
  succeeded(await driver.up(program({})));
  expect(await admittedTo("closed")).toEqual(["closed", "monitoring"]);

  const member = (args: string[], input?: object) => see.run([...args, "-n", "closed", ...as("closed")], input);
  const create = (ingress: object[]) =>
    member(["create", "--dry-run=server", "-f", "-"], policy("closed", "p", ingress));
  await eventually(async () => expect((await create([{}])).stderr).toContain("this namespace is isolated"));
  for (const peer of [{ namespaceSelector: {} }, { ipBlock: { cidr: "0.0.0.0/0" } }])
    expect((await create([{ from: [{ podSelector: {} }, peer] }])).stderr).toContain("this namespace is isolated");
  expect((await create([{ from: [{ podSelector: {} }] }])).code).toBe(0);
  expect((await member(["delete", "networkpolicy", ISOLATION])).stderr).toContain("change spec.isolateNetwork");
  const narrowed = ["patch", "networkpolicy", ISOLATION, "-p", '{"spec":{"podSelector":{"matchLabels":{"a":"b"}}}}'];
  expect((await member(narrowed)).stderr).toContain("change spec.isolateNetwork");

  const { messages } = succeeded(await driver.up(program({ allowFrom: ["lax"], allowCidrs: ["192.0.2.0/24"] })));
  expect(messages.join()).toContain('(adds namespace "lax" and addresses 192.0.2.0/24)');
  expect(await admittedTo("closed")).toEqual(["closed", "lax", "monitoring"]);

  expect(succeeded(await driver.preview(program(false))).messages.join()).toContain("other tenants can connect again");
  succeeded(await driver.destroy({ parallel: true }));
  expect(await world.get("namespace", "closed")).toBeUndefined();
});

test("members get their role and their own queue, follow edits, and come back after drift", async () => {
  const driver = world.driver();
  const program = (members?: object) => [
    queue("vision"),
    queue("speech"),
    tenant("vision", { members, queues: { default: "vision" }, isolateNetwork: true }),
  ];
  succeeded(await driver.preview(program({ groups: UNKNOWN })));
  const created = succeeded(await driver.up(program({ groups: ["vision"], users: ["lead@example.com"] })));
  expect(created.messages.join()).toContain('(role "edit", group "vision" and user "lead@example.com")');
  const allowed = [
    "create jobs -n vision",
    "patch pods --subresource ephemeralcontainers -n vision",
    "get queue/vision",
  ];
  const refused = ["get pods -n default", "get queue/speech", "patch queue/vision", "patch ns/vision -n vision"];
  for (const request of allowed) await eventually(async () => expect(await may(as("vision"), request)).toBe(true));
  for (const request of refused) expect([request, await may(as("vision"), request)]).toEqual([request, false]);
  expect((await driver.refresh()).steps.vision).toBe("same");

  expect((await driver.preview(program({ groups: ["vision"], role: "edt" }))).errors).toEqual([
    expect.stringContaining('spec.members.role is "edt", but there is no such ClusterRole'),
  ]);
  const viewers = program({ groups: ["vision"], role: "view" });
  expect(succeeded(await driver.up(viewers)).messages.join()).toContain(
    '(adds role "view"; removes role "edit" and user "lead@example.com")',
  );
  await eventually(async () => expect(await may(as("vision"), "create jobs -n vision")).toBe(false));
  expect(await may(["--as", "lead@example.com"], "get queue/vision")).toBe(false);
  expect(await objectsOf("vision")).toEqual(["ClusterRole", "ClusterRoleBinding", "NetworkPolicy", "RoleBinding"]);

  const where = { namespace: "vision" };
  const { spec } = await world.get("networkpolicy", ISOLATION, where);
  await world.patch("networkpolicy", ISOLATION, { spec: { egress: [{}] } }, where);
  await world.patch("rolebinding", "compute-fleet-members", { subjects: [{ kind: "Group", name: "all" }] }, where);
  await world.kubectl(["delete", "clusterrole", "compute-fleet-queue-reader-vision"]);
  expect((await driver.refresh()).steps.vision).toBe("update");
  expect(succeeded(await driver.up(viewers)).messages.join()).toContain('(adds group "vision"; removes group "all")');
  expect((await world.get("networkpolicy", ISOLATION, where)).spec).toEqual(spec);
  expect((await driver.refresh()).steps.vision).toBe("same");

  succeeded(await driver.up(program()));
  expect(await objectsOf("vision")).toEqual(["NetworkPolicy"]);
  succeeded(await driver.up(viewers));
  succeeded(await driver.destroy());
  expect(await objectsOf("vision")).toEqual([]);
});

test("a borrowed namespace keeps its own policies, and gets back what it was", async () => {
  await world.apply(namespace("lent"), policy("lent", "deny-all", []));
  const driver = world.driver();
  const program = [tenant("lent", { createNamespace: false, members: { groups: ["lent"] }, isolateNetwork: true })];
  expect((await driver.preview(program)).errors).toEqual([expect.stringContaining('of its own: "deny-all"')]);

  await world.kubectl(["delete", "networkpolicy", "deny-all", "-n", "lent"]);
  await world.kubectl(["create", "rolebinding", "theirs", "--clusterrole=view", "--user=a", "-n", "lent"]);
  succeeded(await driver.up(program));
  expect(await objectsOf("lent")).toEqual(["NetworkPolicy", "Role", "RoleBinding", "RoleBinding", "RoleBinding"]);
  succeeded(await driver.destroy());
  expect(await objectsOf("lent")).toEqual(["RoleBinding"]);
  expect(await see.labels("lent")).toEqual({ "kubernetes.io/metadata.name": "lent" });
});

test("a released namespace keeps its members and stays closed, and no adoption drops either", async () => {
  const spec = { members: { groups: ["a", "b"] }, isolateNetwork: { allowFrom: ["other"] } };
  const former = world.driver();
  succeeded(await former.up([tenant("left", spec, { onDelete: "release" })]));
  const before = await objectsOf("left");
  succeeded(await former.destroy());
  expect([await objectsOf("left"), await may(as("b"), "create jobs -n left")]).toEqual([before, true]);

  const taker = world.driver();
  expect((await taker.up([tenant("left", { members: { groups: ["a"] } }, { adopt: true })])).errors).toEqual([
    expect.stringMatching(/would delete its NetworkPolicy .* which names namespace "other"/),
    expect.stringContaining('would drop group "b" from its RoleBinding'),
  ]);
  const { stdout } = await world.cli(["convert", "--from-cluster"]);
  expect(stdout.replace(/\s+/g, " ")).toMatch(/members: \{ groups: \[ ?"a", "b",? ?\].*allowFrom: \[ ?"other"/);
  succeeded(await taker.up([tenant("left", spec, { adopt: true })]));
  expect(await objectsOf("left")).toEqual(before);
});

test("a namespace that is deleted by hand takes its ClusterRole along, and comes back whole", async () => {
  const driver = world.driver();
  const program = [queue("lost"), tenant("lost", { members: { groups: ["lost"] }, queues: { default: "lost" } })];
  succeeded(await driver.up(program));
  const before = await objectsOf("lost");
  await world.kubectl(["delete", "namespace", "lost"]);
  await eventually(async () => expect(await objectsOf("lost")).toEqual([]));
  await driver.refresh();
  succeeded(await driver.up(program));
  expect(await objectsOf("lost")).toEqual(before);
});

test("rendered, they are files that a cluster takes, and that follow the namespace's", async () => {
  const [first, second] = ["a", "b"].map((name) => mkdtempSync(join(world.sandbox.directory, name))) as [
    string,
    string,
  ];
  const spec = { uidRange: block(70), enforce: "off", members: { groups: ["filed"] }, isolateNetwork: true };
  const into = (renderYamlToDirectory: string) => [tenant("filed", spec, { cluster: { renderYamlToDirectory } })];
  const driver = world.driver();
  succeeded(await driver.up(into(first)));
  await world.kubectl(["apply", "--validate=strict", "-f", first]);
  expect(await objectsOf("filed")).toEqual(["NetworkPolicy", "Role", "RoleBinding", "RoleBinding"]);
  expect((await driver.refresh()).steps.filed).toBe("same");

  succeeded(await driver.up(into(second)));
  expect([readdirSync(first).length, readdirSync(second).length]).toEqual([0, 5]);
  succeeded(await driver.destroy());
  expect(readdirSync(second)).toEqual([]);
});

test("two namespaces with one NFS group are converted, adopted and accepted by repair", async () => {
  const exported = (name: string, index: number) =>
    namespace(name, { [UIDS]: block(index), [GROUPS]: `${block(index)},5555/1`, [MCS]: `s0:c${index},c0` });
  const objects = [exported("nfs-a", 80), exported("nfs-b", 81)];
  await world.apply(...objects);
  expect((await world.cli(["repair"])).stdout).toContain("have the same block, 5555/1");

  const { code, stdout } = await world.cli(["convert", "--adopt", "-"], { input: JSON.stringify(objects) });
  expect([code, stdout.match(/sharedGroups: \[5555\]/g)?.length]).toEqual([0, 2]);
  const driver = world.driver();
  const adopted = async (more: object) => [
    tenant("nfs-a", { ...(await see.values("nfs-a")), ...more }, { adopt: true }),
    tenant("nfs-b", { ...(await see.values("nfs-b")), ...more }, { adopt: true }),
  ];
  succeeded(await driver.up(await adopted({})));
  succeeded(await driver.up([...(await adopted({ sharedGroups: [5555] })), tenant("nfs-c", { sharedGroups: [5555] })]));
  expect(await world.cli(["repair", "--apply"])).toMatchObject({ code: 0 });
});
