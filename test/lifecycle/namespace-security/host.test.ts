import { describeWithHosts, eventually, useSandbox } from "../../support/world";
import { witness } from "./tenants";

describeWithHosts("on a real node", () => {
  const world = useSandbox({ hosts: 1 });
  const see = witness(world);

  test("a pod with the two output contexts, a plain Job and its debugger run under the tenant's IDs, and a neighbour's UID is denied", async () => {
    const stack = world.stack(`
      const cluster = { installCrds: true };
      const pool = JSON.parse(process.env.COMPUTE_FLEET_HOSTS);
      const cri = { type: "containerd", version: "1.7.24" };
      new fleet.MachinePool("nodes", { cluster, spec: { role: "node", version: "${world.sandbox.kubernetesVersion}", cri, pool } });
      const [own, neighbour] = ["own", "neighbour"].map((name) => new fleet.NamespaceSecurity(name, { cluster }));
      exports.pod = own.podSecurityContext;
      exports.container = own.containerSecurityContext;
      exports.neighbour = neighbour.podSecurityContext.runAsUser;`);
    await stack.up();
    const { pod, container, neighbour } = await stack.outputs();
    const workload = (securityContext: object) => ({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "work", namespace: "own" },
      spec: {
        securityContext,
        containers: [
          {
            name: "main",
            image: world.sandbox.lab!.workloadImage,
            imagePullPolicy: "Never",
            securityContext: container,
          },
        ],
      },
    });

    expect((await see.admit(workload({ ...pod, runAsUser: neighbour }))).stderr).toContain("must set runAsUser");

    await world.apply(workload(pod));
    const id = await eventually(() => world.kubectl(["exec", "-n", "own", "work", "--", "/bin/busybox", "id"]));
    const start = parseInt((await see.values("own")).uidRange);
    expect(id).toMatch(new RegExp(`^uid=${start}\\b.* gid=${start}\\b`));

    const inOwn = (...args: string[]) => world.kubectl(["--namespace=own", ...args]);
    const image = `--image=${world.sandbox.lab!.workloadImage}`;
    const ownIds = new RegExp(`^uid=${start}\\b.* groups=.*${start}\\b`);
    await inOwn("create", "job", "plain", image, "--", "/bin/busybox", "id");
    await inOwn("debug", "work", image, "--container=debugger", "--", "/bin/busybox", "id");
    await eventually(async () => expect(await inOwn("logs", "job/plain")).toMatch(ownIds));
    await eventually(async () => expect(await inOwn("logs", "work", "--container=debugger")).toMatch(ownIds));
  });
});
