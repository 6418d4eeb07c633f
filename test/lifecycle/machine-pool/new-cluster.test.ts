import { addWorkloads } from "../../support/programs";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";
import { etcdVoters, sandboxKubeadm, useKubeconfig } from "./control-plane";
import { failure, KIND, Lab } from "./support";

describeWithHosts("examples/new-cluster", () => {
  const world = useSandbox({ hosts: 5, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  const ALL = [1, 2, 3, 4, 5];
  let stack;

  beforeAll(async () => {
    const placement = { masters: "masters", pool: "workers", tenant: "research", queue: "research" };
    stack = addWorkloads(world, world.example("new-cluster"), placement);
    // There is no cluster to begin with.
    stack.env.KUBECONFIG = "/nonexistent";
    stack.writeFile("cni.yaml", "{ apiVersion: v1, kind: Namespace, metadata: { name: cni } }");
    const settings = {
      hosts: JSON.stringify(ALL.map(lab.ip)),
      virtualIP: "10.77.0.250",
      cniManifest: "cni.yaml",
      kubeadm: JSON.stringify(sandboxKubeadm(lab)),
    };
    const plain = Object.entries(settings).flatMap(([key, value]) => ["--plaintext", `${key}=${value}`]);
    await stack.pulumi("config", "set-all", ...plain, "--secret", `privateKey=${world.sandbox.lab!.privateKey}`);
  });

  test(
    "one up makes three masters, two workers, a queue and a tenant that runs a pod",
    async () => {
      const { text } = await stack.pulumi("up", "--yes");

      const { kubeconfig, podSecurityContext } = await stack.outputs();
      useKubeconfig(lab, kubeconfig);
      expect(kubeconfig).toContain("server: https://10.77.0.250:6443");
      expect(await lab.kubectl(["get", "namespace", "cni", "-o", "name"])).toContain("cni");
      expect(await lab.inService()).toEqual(ALL.map((n) => `host-${n}`));
      expect(await etcdVoters(lab, 1)).toEqual(["host-1", "host-2", "host-3"]);
      expect((await lab.list(KIND)).map(({ status }) => status.phase)).toEqual(["Running", "Running"]);
      expect((await lab.list("queues")).map(({ metadata }) => metadata.name)).toEqual(["research"]);
      expect(await lab.list("mutatingadmissionpolicies")).not.toEqual([]);
      expect((await lab.list("secrets", "--all-namespaces")).map(({ metadata }) => metadata.name)).toEqual(["token"]);
      expect(text).toContain(`Creates cluster "ml" (on ${lab.ip(1)}).`);
      expect((await lab.list(KIND)).map(({ status }) => status.conditions.at(-1).reason)).toEqual([
        "SameCluster",
        "SameCluster",
      ]);
      expect(text + (await stack.export())).not.toContain(/client-key-data: (.{60})/.exec(kubeconfig)![1]);

      const uid = await eventually(() => lab.kubectl(["exec", "-n", "research", "bare", "--", "id", "-u"]));
      expect(Number(uid)).toBe(podSecurityContext.runAsUser);
    },
    30 * 60_000,
  );

  test("a second up changes nothing, and only its refresh logs in", async () => {
    expect(await lab.loginsDuring(ALL, () => stack.up("--refresh", "--expect-no-changes"))).toEqual([1, 1, 1, 1, 1]);
  });

  test("the control plane is replaced or deleted only with allowDestroy, and nothing in it goes first", async () => {
    const { urn } = (await stack.resources()).masters;
    expect(await failure(stack.tryUp("--replace", urn))).toMatch(/protect|set controlPlane.allowDestroy/);
    expect(await failure(stack.tryPulumi("destroy", "--yes"))).toContain("protect");
    expect([(await lab.inService()).length, (await lab.list("pods", "-n", "research")).length]).toEqual([5, 3]);

    await stack.pulumi("config", "set", "allowDestroy", "true");
    await stack.up();
    await stack.destroy();
    for (const n of ALL)
      expect([await lab.isJoined(n), await lab.has(n, "/var/lib/etcd/member")]).toEqual([false, false]);
  });
});
