import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { UNKNOWN } from "../../support/driver";
import { eventually, useSandbox } from "../../support/world";
import { cri, KIND } from "./support";

// No host is dialled here: an operator does the work, or the pool is empty, or it is only a preview.
describe("pools without hosts to reach", () => {
  const world = useSandbox();
  const host = (n) => ({ ip: `192.0.2.${n}`, credentialRef: { name: "ssh" } });
  const args = (pool, more: any = {}) => ({
    cluster: { installCrds: true },
    ...more,
    spec: { version: world.sandbox.kubernetesVersion, cri, pool: pool.map(host), ...more.spec },
  });
  const pool = (name) => world.driver().resource("MachinePool", name);
  const forOperator = { mode: "controller", wait: false };

  test("an empty pool runs, and its role, clusterName and runtime replace it", async () => {
    const empty = pool("empty");
    expect((await empty.up(args([]))).outputs.status).toMatchObject({ phase: "Running", machines: [] });
    const { metadata } = await world.get(KIND, "empty");

    expect([(await empty.refresh()).step, (await empty.up(args([]))).step]).toEqual(["same", "same"]);
    expect((await world.get(KIND, "empty")).metadata.resourceVersion).toBe(metadata.resourceVersion);
    for (const spec of [{ role: "master" }, { clusterName: "other" }, { cri: { ...cri, type: "cri-o" } }]) {
      expect((await empty.preview(args([], { spec, ...forOperator }))).step).toBe("replace");
    }
  });

  test("the preview refuses a host of another stack's pool and a version ahead of the cluster, at once", async () => {
    await pool("theirs").up(args([1], forOperator));

    const { errors } = await pool("ours").preview(args([1, 2], { spec: { version: "1.99.0" } }));

    expect(errors).toEqual([
      expect.stringContaining("spec.pool has 192.0.2.1, which is a host of the pool default/theirs"),
      expect.stringContaining('spec.version is "1.99.0", newer than the control plane'),
    ]);
  });

  test("the preview does not judge by this cluster when the hosts join another", async () => {
    await world.kubectl(["create", "secret", "generic", "far-kubeconfig", "--from-literal", "value=unread"]);
    const { errors, warnings } = await pool("far").preview(
      args([3], { spec: { clusterName: "far", version: "1.99.0" } }),
    );
    expect([errors, warnings]).toEqual([[], [expect.stringContaining("spec.version is not checked yet")]]);
  });

  test.each([
    ["exec", { exec: { command: "true" } }],
    ["tokenFile", { tokenFile: "token" }],
  ])("a kubeconfig in a Secret may not have %s", async (field, user) => {
    const clusterName = field.toLowerCase();
    const value = JSON.stringify({
      clusters: [{ name: "a", cluster: { server: "https://127.0.0.1:1" } }],
      users: [{ name: "a", user }],
      contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
      "current-context": "a",
    });
    await world.apply({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: `${clusterName}-kubeconfig` },
      stringData: { value },
    });
    const { errors } = await pool(clusterName).tryUp(args([], { spec: { clusterName } }));
    expect(errors.join()).toContain(`has "${field}", which would run a program or read a file here`);
  });

  test("in controller mode it waits for the operator's status, and says what it last saw", async () => {
    const waiting = pool("waiting");
    const given = args([4], { mode: "controller", setup: { preJoin: "true" } });
    const { errors, warnings } = await waiting.tryUp({ ...given, customTimeouts: { create: "1s" } });
    expect([errors.join(), warnings.join()]).toEqual([
      expect.stringContaining("perhaps no operator is running"),
      expect.stringContaining("setup cannot reach the operator"),
    ]);

    const status = { phase: "Running", machines: ["m-4"] };
    const running = waiting.up(given);
    await eventually(() => world.patch(KIND, "waiting", { status }, { subresource: "status" }));
    expect((await running).outputs.status).toEqual(status);
  });

  test("an operator's control plane is not replaced, nor deleted without allowDestroy", async () => {
    const masters = pool("masters");
    const given = args([5], { spec: { role: "master" }, ...forOperator });
    await masters.up(given);

    expect((await masters.preview({ ...given, metadata: { name: "other" } })).errors.join()).toContain(
      "take down a control plane",
    );
    expect((await masters.tryDestroy()).errors.join()).toContain("controlPlane.allowDestroy");
    await masters.up({ ...given, controlPlane: { allowDestroy: true } });
    await masters.destroy();
    expect(await world.get(KIND, "masters")).toBeUndefined();
  });

  test("the first preview of a new cluster checks its workers against its masters", async () => {
    const founding = {
      cluster: undefined,
      credentials: { ssh: { password: "unused" } },
      controlPlane: { endpoint: "api.test" },
    };
    const masters = args([7], { ...founding, spec: { clusterName: "new", role: "master" } });
    const errorsOf = async (hosts, cluster, version = masters.spec.version) => {
      const workers = args(hosts, { cluster, spec: { clusterName: "new", version } });
      const program = Object.entries({ masters, workers }).map(([name, args]) => ({
        className: "MachinePool",
        name: `new-${name}`,
        args,
      }));
      return (await world.driver().preview(program)).errors.join();
    };

    expect(await errorsOf([8], { kubeconfig: UNKNOWN })).toBe("");
    expect(await errorsOf([7], { kubeconfig: UNKNOWN }, "1.99.0")).toMatch(
      /a host of the pool default\/new-masters.*newer than the control plane/s,
    );
    expect(await errorsOf([8], { installCrds: true })).toContain("would join the ambient cluster");
  });

  test("a rendered pool holds no credential", async () => {
    const renderYamlToDirectory = join(world.sandbox.directory, "rendered");
    await pool("rendered").up(
      args([6], { cluster: { renderYamlToDirectory }, credentials: { ssh: { password: "marker" } } }),
    );
    const text = readFileSync(join(renderYamlToDirectory, readdirSync(renderYamlToDirectory)[0]), "utf8");
    expect([text.includes("192.0.2.6"), text.includes("marker")]).toEqual([true, false]);
  });
});
