import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  etcdctl,
  etcdVoters,
  sandboxKubeadm,
  startBalancer,
  useKubeconfig,
} from "../../lifecycle/machine-pool/control-plane";
import { failure, KIND, Lab } from "../../lifecycle/machine-pool/support";
import { upKilledAt } from "../../support/kills/trial";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

jest.setTimeout(30 * 60_000);

describeWithHosts("a restore on another host", () => {
  const world = useSandbox({ hosts: 2, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  const WAIT_MS = 10 * 60_000;
  let stack, endpoint, archive;

  /** Unless `more` says otherwise, the pool's object is in the sandbox's cluster. */
  const program = (host: number, { restoreFrom = undefined, ...more }: any = {}) => {
    const args = lab.args([host], {
      spec: { role: "master", clusterName: "ml" },
      metadata: { namespace: "default" },
      controlPlane: { endpoint, restoreFrom },
      kubeadm: sandboxKubeadm(lab),
      ...more,
    });
    return `exports.kubeconfig = new fleet.MachinePool("masters", ${JSON.stringify(args)}).kubeconfig;`;
  };
  const backup = (args: string[], env = {}) =>
    world.cli(["backup", "masters", "--output", archive, ...args], { env, cwd: world.sandbox.directory });
  const configMaps = async () =>
    (await lab.list("configmaps", "--field-selector", "metadata.name!=kube-root-ca.crt"))
      .map(({ metadata }) => metadata.name)
      .sort();
  const wipe = (n: number) =>
    lab.sh(n, "kubeadm reset --force --skip-phases remove-etcd-member; rm -rf /var/lib/etcd/member");
  const killWhen = (n: number, path: string) =>
    upKilledAt(world, stack, () => eventually(async () => expect(await lab.has(n, path)).toBe(true), WAIT_MS));

  beforeAll(async () => {
    endpoint = startBalancer(lab, [1, 2]);
    archive = join(world.sandbox.directory, "ml.tar.gz");
    stack = world.stack(program(1));
    await stack.up();
    useKubeconfig(lab, (await stack.outputs()).kubeconfig);
    await lab.kubectl(["create", "configmap", "saved"]);
    expect(await backup([])).toMatchObject({ code: 0, stderr: "" });
  });

  test("a master that still has its data is not overwritten, although its API server is silent", async () => {
    await lab.sh(1, "rm /etc/kubernetes/manifests/kube-apiserver.yaml");
    await eventually(() => expect(lab.list("nodes")).rejects.toThrow());

    expect(await failure(stack.write(program(1, { restoreFrom: archive })).tryUp())).toContain(
      `No cluster is restored, because there is etcd data on ${lab.ip(1)}`,
    );
    expect(await lab.has(1, "/var/lib/etcd/member")).toBe(true);
  });

  test("it is killed before etcd is restored and again during it, and keeps what is written before it resumes", async () => {
    await lab.host(1).powerOff();
    stack.write(program(2, { restoreFrom: archive, forgetHosts: [lab.ip(1)] }));
    await killWhen(2, "/var/lib/compute-fleet/claim");
    await stack.pulumi("cancel", "--yes");
    await killWhen(2, "/var/lib/compute-fleet/founding");
    await stack.pulumi("cancel", "--yes");

    // The step goes on without Pulumi.
    await eventually(async () => expect(await lab.has(2, "/var/lib/compute-fleet/joined")).toBe(true), WAIT_MS);
    await lab.kubectl(["create", "configmap", "meanwhile"]);
    await stack.refresh("--clear-pending-creates");
    await stack.up();

    expect(await configMaps()).toEqual(["meanwhile", "saved"]);
    expect([Object.keys(await lab.nodes()), await lab.inService(), await etcdVoters(lab, 2)]).toEqual(
      Array(3).fill(["host-2"]),
    );
    expect((await world.get(KIND, "masters")).status).toMatchObject({ phase: "Running", machines: ["host-2"] });
    expect(atob((await world.get("secret", "ml-kubeconfig")).data.value)).toBe((await stack.outputs()).kubeconfig);
    expect(await lab.list("secrets", "-n", "kube-system")).toEqual([]);
    await stack.preview("--refresh", "--expect-no-changes");
  });

  test("a new stack restores the same backup, as a cluster that holds its own pool", async () => {
    await wipe(2);
    const credentials = { "sandbox-ssh": { privateKey: world.sandbox.lab!.privateKey } };
    stack = world.stack(program(2, { restoreFrom: archive, cluster: undefined, credentials, resetHosts: [lab.ip(2)] }));
    await stack.up();

    expect(await configMaps()).toEqual(["saved"]);
    expect(await lab.list(KIND)).toMatchObject([{ status: { phase: "Running", machines: ["host-2"] } }]);
  });

  test("a backup from outside the project takes a key, and its memory does not follow the snapshot", async () => {
    const [key, probe] = ["key", "probe.js"].map((name) => join(world.sandbox.directory, name));
    writeFileSync(key, world.sandbox.lab!.privateKey);
    writeFileSync(probe, 'process.on("exit", () => console.log("peak", process.resourceUsage().maxRSS / 1024));');
    expect(await backup(lab.via)).toMatchObject({ code: 1, stderr: expect.stringContaining("pass --ssh-key") });

    await lab.sh(2, "head -c 786432 /dev/urandom | base64 -w 0 >/tmp/filler");
    const measure = async (addedMiB: number) => {
      for (let n = 0; n < addedMiB; n++) await etcdctl(lab, 2, `put /filler/${addedMiB}/${n} </tmp/filler`);
      const { stdout, stderr } = await backup([...lab.via, "--ssh-key", key], { NODE_OPTIONS: `--require ${probe}` });
      expect(stderr).toBe("");
      const [snapshot, peak] = [/snapshot of ([\d.]+)/, /peak ([\d.]+)/].map((pattern) =>
        Number(pattern.exec(stdout)![1]),
      );
      process.stdout.write(`A snapshot of ${snapshot} MiB took ${Math.round(peak)} MiB of memory.\n`);
      return { snapshot, peak };
    };
    const [small, large] = [await measure(60), await measure(240)];
    rmSync(archive);
    expect(large.snapshot - small.snapshot).toBeGreaterThan(200);
    expect(large.peak - small.peak).toBeLessThan(60);
  });
});
