// The component, through the real CLI.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { kubeconfigOf } from "../../support/proxy";
import { readBlocks } from "../../support/programs";
import type { Stack } from "../../support/stack";
import { eventually, useSandbox } from "../../support/world";
import { block, witness } from "./tenants";

// An older cluster cannot fill in pods, and every deployment warns of that.
const world = useSandbox({ kubernetesVersion: "1.34.3" });
const see = witness(world);

const identities = (name: string) =>
  Promise.all(["queue", "namespace"].map(async (kind) => (await world.get(kind, name))?.metadata.uid));
const ownersOf = (name: string) =>
  Promise.all(
    ["queue", "namespace"].map(
      async (kind) => (await world.get(kind, name)).metadata.annotations["compute-fleet/owner"],
    ),
  );
const mayWork = async (group: string, namespace: string) =>
  (await see.run(["auth", "can-i", "create", "jobs", "-n", namespace, "--as", "a", "--as-group", group])).code === 0;

test("resources move into a team and keep their objects, and a team that is in use keeps its queue", async () => {
  const head = "const cluster = { installCrds: true };\n";
  const stack = world.stack(`${head}
    new fleet.Queue("audio", { cluster });
    new fleet.NamespaceSecurity("audio", { cluster });
    new fleet.Queue("cv", { cluster });
    new fleet.Team("early", { cluster });
    new fleet.Team("pinned", { cluster, namespace: { uidRange: "${block(0)}" } });`);
  await stack.up();
  expect((await see.values("pinned")).uidRange).toBe(block(0));
  const before = await Promise.all(["audio", "cv", "early"].map(identities));

  const teams = `${head}
    new fleet.Team("images", { cluster, queue: { aliases: [{ name: "cv", parent: undefined }] } });
    new fleet.Team("late", { cluster, members: { groups: ["late"] } }, { aliases: [{ name: "early" }] });`;
  await stack.write(`${teams} new fleet.Team("audio", { cluster, members: { groups: ["audio"] } });`).up();
  expect(await Promise.all(["audio", "cv", "early"].map(identities))).toEqual(before);
  expect(await identities("pinned")).toEqual([undefined, undefined]);
  expect([await mayWork("audio", "audio"), await mayWork("audio", "early")]).toEqual([true, false]);
  const { rules } = await world.get("clusterrole", "compute-fleet-queue-reader-early");
  expect(rules[0].resourceNames).toEqual(["early"]);

  stack.write(`${teams} new fleet.Team("audio", { cluster, members: { groups: ["audio"] }, queue: { priority: 5 } });`);
  expect((await stack.preview()).text).toMatch(/Queue audio update[^]*~ 1 to update\s+\d+ unchanged/);

  await world.kubectl(["create", "configmap", "results", "-n", "audio"]);
  expect((await stack.write(teams).tryUp()).text).toContain('in use by ConfigMap "results"');
  expect(await identities("audio")).toEqual(before[0]);
});

describe("docs/splitting-stacks.md", () => {
  const blocksOf = (language: string) => readBlocks("docs/splitting-stacks.md", language);
  const [both = "", own = ""] = blocksOf("ts").map((code) =>
    code.replace(/export const (\w+)/, "const $1 = exports.$1"),
  );
  const [move = "", bind = ""] = blocksOf("sh");
  let platform: Stack, vision: Stack;

  function project(name: string, program: string) {
    const stack = world.stack(program);
    stack.name = "prod";
    stack.writeFile("Pulumi.yaml", `name: ${name}\nruntime: { name: nodejs, options: { typescript: false } }\n`);
    return stack;
  }

  async function runCommands(commands: string) {
    const { code, stdout, stderr } = await world.sandbox.run("bash", ["-ec", commands], { cwd: vision.directory });
    expect([code, stdout + stderr]).toEqual([0, expect.any(String)]);
  }

  test("a team moves to its own stack, and nothing is made again", async () => {
    [platform, vision] = [project("platform", both), project("vision", own)];
    await platform.up();
    const before = await identities("vision");

    await runCommands(move);
    expect(await ownersOf("vision")).toEqual(Array(2).fill(expect.stringContaining("urn:pulumi:prod::vision::")));
    expect((await platform.tryPreview()).text).toContain("already exists and belongs to");
    await platform.write(both.replace(/^new fleet.Team\("vision".*/m, "")).up();
    expect([await identities("vision"), await mayWork("vision", "vision")]).toEqual([before, true]);
  });

  test("under its role, that stack changes its own team and nothing else", async () => {
    await runCommands(bind);
    const token = (await world.kubectl(["create", "token", "vision-deployer", "-n", "ci"])).trim();
    const { cluster } = parse(readFileSync(world.sandbox.env.KUBECONFIG!, "utf8")).clusters[0];
    vision.env.KUBECONFIG = join(vision.directory, "kubeconfig");
    writeFileSync(vision.env.KUBECONFIG, kubeconfigOf(cluster, { token }));

    await world.kubectl(["delete", "clusterrole,clusterrolebinding", "compute-fleet-queue-reader-vision"]);
    await world.kubectl(["delete", "role,rolebinding", "compute-fleet-debug", "-n", "vision"]);
    const edited = own
      .replace('["vision"] },', '["vision", "interns"] }, namespace: { isolateNetwork: { allowFrom: ["speech"] } },')
      .replace("quota: 8", "quota: 8, limit: 12");
    expect((await vision.write(edited).up("--refresh")).text).not.toMatch(/warning:/);
    await eventually(async () => expect(await mayWork("interns", "vision")).toBe(true));
    expect((await world.get("queue", "vision")).spec.resources.gpu.limit).toBe(12);
    expect(await world.get("clusterrolebinding", "compute-fleet-queue-reader-vision")).toBeDefined();

    const widened = await vision.write(edited.replace("isolateNetwork", 'queues: { allowed: ["speech"] }, $&')).tryUp();
    expect([widened.code > 0, widened.text]).toEqual([
      true,
      expect.stringContaining("compute-fleet-tenant-namespaces"),
    ]);
    const account = ["--as", "system:serviceaccount:ci:vision-deployer"];
    for (const request of [
      "patch queue/speech",
      "patch queue/research",
      "create queue/other",
      "patch ns/speech",
      "delete ns/vision",
      "list pods -n speech",
      "create rolebindings -n speech",
      "update rangeallocation/scc-uid",
    ])
      expect([request, (await see.run(["auth", "can-i", ...request.split(" "), ...account])).stdout]).toEqual([
        request,
        "no\n",
      ]);
  });

  test("another stack takes a team and a tree's queue by naming their stack", async () => {
    const taker = world.stack(`
      const adopt = "platform/prod";
      const gpus = (quota) => ({ resources: { gpu: { quota } } });
      new fleet.QueueTree("org", { adopt, queues: { research: gpus(16) } });
      new fleet.Team("speech", { adopt, members: { groups: ["speech"] }, queue: { parentQueue: "research", ...gpus(8) } });`);
    const before = [await identities("speech"), await identities("research")];
    await taker.up();
    await platform.destroy();
    expect([await identities("speech"), await identities("research")]).toEqual(before);
    expect(await ownersOf("speech")).toEqual(Array(2).fill(expect.stringContaining(`urn:pulumi:${taker.name}::`)));
    expect(await mayWork("speech", "speech")).toBe(true);
  });
});
