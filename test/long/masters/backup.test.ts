import { readdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { etcdVoters, sandboxKubeadm, useKubeconfig } from "../../lifecycle/machine-pool/control-plane";
import { failure, KIND, Lab } from "../../lifecycle/machine-pool/support";
import { recover, upKilledAt } from "../../support/kills/trial";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

jest.setTimeout(30 * 60_000);

const ENCRYPTION_FILE = "/etc/kubernetes/pki/encryption.json";
const ENCRYPTION = JSON.stringify({
  apiVersion: "apiserver.config.k8s.io/v1",
  kind: "EncryptionConfiguration",
  resources: [
    { resources: ["secrets"], providers: [{ secretbox: { keys: [{ name: "a", secret: btoa("k".repeat(32)) }] } }] },
  ],
});
const UID_RANGE = "openshift.io/sa.scc.uid-range";

describeWithHosts("a cluster that is backed up, grows, loses every master and is restored", () => {
  const world = useSandbox({ hosts: 5, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  const MASTERS = [1, 2, 3];
  const AT_BACKUP = { workers: [4], tenants: ["early"], accelerator: "v6e-4", quota: 4, setting: "old" };
  const LATER = { workers: [4, 5], tenants: ["early", "late"], accelerator: "v6e-8", quota: 6, setting: "new" };
  let stack, before;

  function declare({ workers, tenants, accelerator, quota, setting }, restoreFrom?: string) {
    const credentials = { "sandbox-ssh": { privateKey: world.sandbox.lab!.privateKey } };
    const kubeadm: any = sandboxKubeadm(lab);
    kubeadm.clusterConfiguration.apiServer = {
      extraArgs: [{ name: "encryption-provider-config", value: ENCRYPTION_FILE }],
    };
    kubeadm.clusterConfiguration.scheduler = {
      extraArgs: [{ name: "v", value: setting === "new" ? "1" : "0" }],
    };
    const configMap = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "network" }, data: { setting } };
    const masters = lab.args(MASTERS, {
      cluster: undefined,
      credentials,
      kubeadm,
      spec: { role: "master", clusterName: "ml" },
      controlPlane: { virtualIP: { address: "10.77.0.250" }, restoreFrom, manifests: [JSON.stringify(configMap)] },
    });
    return stack.write(`
      const masters = new fleet.MachinePool("masters", ${JSON.stringify(masters)});
      const cluster = { kubeconfig: masters.kubeconfig, installCrds: true };
      new fleet.MachinePool("workers", { ...${JSON.stringify(lab.args(workers, { credentials }))}, cluster });
      for (const name of ${JSON.stringify(tenants)}) new fleet.NamespaceSecurity(name, { cluster, spec: { enforce: "off" } });
      new fleet.Queue("research", { cluster, spec: { resources: { gpu: { quota: ${quota} } } } });
      new fleet.TPUVirtualMachine("trainer", { cluster, allowWipe: true, replacement: "createFirst", spec: {
        projectRef: { external: "ml" }, location: "us-west4-a", acceleratorType: "${accelerator}", runtimeVersion: "v2-alpha-tpuv6e",
      } });
      exports.kubeconfig = masters.kubeconfig;`);
  }

  const archive = () => join(stack.directory, "ml.tar.gz");
  const backup = (...args: string[]) =>
    world.cli(["backup", "masters", "--output", archive(), ...args], { cwd: stack.directory, env: stack.env });
  const blocks = async () =>
    Object.fromEntries(
      (await lab.list("namespaces")).flatMap(({ metadata: { name, annotations } }) =>
        annotations?.[UID_RANGE] ? [[name, annotations[UID_RANGE]]] : [],
      ),
    );
  const wipeMasters = () =>
    Promise.all(
      MASTERS.map((n) =>
        lab.sh(n, "kubeadm reset --force --skip-phases remove-etcd-member; rm -rf /var/lib/etcd/member"),
      ),
    );
  const kubeletIdentity = (n: number) => lab.sh(n, "sha256sum </var/lib/kubelet/pki/kubelet-client-current.pem");

  beforeAll(async () => {
    stack = world.stack();
    stack.env.KUBECONFIG = "/nonexistent";
    // The program does not know this file, so only the backup can bring it back.
    for (const n of MASTERS) await lab.sh(n, `mkdir -p /etc/kubernetes/pki; cat >${ENCRYPTION_FILE}`, ENCRYPTION);
    await declare(AT_BACKUP).up();
    useKubeconfig(lab, (await stack.outputs()).kubeconfig);
    await lab.kubectl(["create", "secret", "generic", "-n", "early", "token", "--from-literal=value=precious"]);
  });

  test("a backup needs only the stack, is for its owner alone, and is an ordinary tar file", async () => {
    expect(await backup()).toMatchObject({ code: 0, stdout: expect.stringContaining("Saved and verified") });

    expect(statSync(archive()).mode & 0o777).toBe(0o600);
    const { stdout } = await world.sandbox.run("tar", ["-tzf", archive()]);
    const keys = ["ca", "front-proxy-ca", "etcd/ca"].flatMap((name) => [`${name}.crt`, `${name}.key`]);
    const files = [...keys, "sa.key", "sa.pub", "encryption.json"].map((name) => `files/etc/kubernetes/pki/${name}`);
    expect(stdout.trim().split("\n")).toEqual(["backup.json", ...files, "snapshot.db"]);
  });

  test("the cluster gets a host, a tenant and another TPU, and a restore over it is refused", async () => {
    await declare(LATER).up();
    before = { blocks: await blocks(), tpus: await world.sandbox.tpu.nodes("ml"), kubelet: await kubeletIdentity(5) };
    expect(before.tpus).toMatchObject([{ acceleratorType: "v6e-8" }]);

    expect(await failure(declare(LATER, "ml.tar.gz").tryUp())).toContain("but the cluster is alive");
  });

  test("without its masters, a backup keeps the file that it has, and a damaged one is refused with no login", async () => {
    await wipeMasters();
    const good = readFileSync(archive());
    expect(await backup()).toMatchObject({ code: 1, stderr: expect.stringContaining("No master has a working etcd") });
    expect(readFileSync(archive()).equals(good)).toBe(true);
    expect(readdirSync(stack.directory).filter((name) => name.startsWith("ml.tar.gz"))).toEqual(["ml.tar.gz"]);

    stack.writeFile("cut.tar.gz", good.subarray(0, -100));
    const preview = async () =>
      expect(await failure(declare(LATER, "cut.tar.gz").tryPreview())).toContain('"cut.tar.gz", which is damaged');
    expect(await lab.loginsDuring(MASTERS, preview)).toEqual([0, 0, 0]);
  });

  test("one up restores it, and the state wins", async () => {
    // The new tenant comes first, so it asks for a block before the later one has its own back.
    declare({ ...LATER, tenants: ["new", ...LATER.tenants] }, "ml.tar.gz");
    const { text } = await stack.preview();
    expect(text).toMatch(/Restores cluster "ml" \(from the backup of 20\S+, on /);
    expect(text).toContain(
      '"workers": After a restore, each host that has no Node in the backup has its kubelet restarted',
    );
    for (const name of ["late", "research", "trainer"])
      expect(text).toContain(`"${name}": A backup is older than the state`);
    await stack.up();

    const all = [1, 2, 3, 4, 5].map((n) => `host-${n}`);
    await eventually(async () => expect(await lab.inService()).toEqual(all));
    expect(await etcdVoters(lab, 1)).toEqual(all.slice(0, 3));
    expect(await kubeletIdentity(5)).toBe(before.kubelet);
    expect((await lab.list(KIND)).map(({ status }) => status.machines)).toEqual([all.slice(0, 3), all.slice(3)]);

    const { new: fresh, ...others } = await blocks();
    expect(others).toEqual(before.blocks);
    expect(fresh).toMatch(/^\d+\/10000$/);
    expect(Object.values(others)).not.toContain(fresh);
    expect(await world.sandbox.tpu.nodes("ml")).toEqual(before.tpus);
    const [tpu] = await lab.list("tpuvirtualmachines");
    expect(tpu.metadata.annotations["compute-fleet/creation-id"]).toBe(before.tpus[0].labels["compute-fleet-id"]);
    expect(await lab.list("queues")).toMatchObject([{ spec: { resources: { gpu: { quota: 6 } } } }]);
    expect(await lab.kubectl(["get", "configmap", "network", "-o", "jsonpath={.data.setting}"])).toBe("new");
    const [secret] = await lab.list("secrets", "-n", "early");
    expect(atob(secret.data.value)).toBe("precious");
    expect(Number(tpu.metadata.resourceVersion)).toBeGreaterThan(1e9);
    for (const n of MASTERS) {
      expect(await lab.sh(n, "grep -e --v= /etc/kubernetes/manifests/kube-scheduler.yaml")).toBe("- --v=1");
      expect(await lab.sh(n, "systemctl is-active compute-fleet-keepalived")).toBe("active");
      expect(await lab.sh(n, "ls /var/lib/compute-fleet")).not.toContain("restore");
    }
  });

  test("the workers run pods, and the next preview is clean although the file is gone", async () => {
    expect(await lab.runPod({ name: "after" }, { nodeName: "host-5" })).toBe("hello");
    renameSync(archive(), join(stack.directory, "again.tar.gz"));
    await stack.preview("--refresh", "--expect-no-changes");

    const remove = () => declare({ ...LATER, tenants: ["new", ...LATER.tenants] }).up();
    expect(await lab.loginsDuring(MASTERS, remove)).toEqual([0, 0, 0]);
  });

  test("a second restore of that backup is killed as a master joins, and the state wins through a refresh", async () => {
    const expected = await blocks();
    // The backup still has the worker that leaves here.
    await declare({ ...LATER, workers: [5], tenants: ["new", ...LATER.tenants] }).up();
    await wipeMasters();
    declare({ ...LATER, workers: [5], tenants: ["newer", "new", ...LATER.tenants] }, "again.tar.gz");
    const isJoining = async () => expect(await lab.has(2, "/etc/kubernetes/manifests/etcd.yaml")).toBe(true);
    await upKilledAt(world, stack, () => eventually(isJoining, 10 * 60_000));
    await recover(stack);

    const all = [1, 2, 3, 5].map((n) => `host-${n}`);
    await eventually(async () => expect([await lab.inService(), Object.keys(await lab.nodes())]).toEqual([all, all]));
    expect(await etcdVoters(lab, 1)).toEqual(["host-1", "host-2", "host-3"]);
    const { newer, ...others } = await blocks();
    expect(others).toEqual(expected);
    expect(Object.values(others)).not.toContain(newer);
    expect([await world.sandbox.tpu.nodes("ml"), await kubeletIdentity(5)]).toEqual([before.tpus, before.kubelet]);
    await stack.preview("--refresh", "--expect-no-changes");
  });
});
