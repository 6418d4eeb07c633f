import { parse } from "yaml";
import { cleanPlan, reprovisionPlan } from "../../../provider/resources/baremetal-machine/machine/agent-plans";
import { normaliseUserData } from "../../../provider/resources/baremetal-machine/machine/user-data";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";
import { unpackCloudInit } from "./cloud-init";
import { decoded } from "./rack";

const SEED = "/var/lib/cloud/seed/nocloud";
const AWKWARD = `it's a "name" $(touch /tmp/ran) \`touch /tmp/ran\`; touch /tmp/ran $HOME *`;
const RECORDERS = `
mkdir /opt/recorders
for name in elemental cloud-init shutdown; do
  printf '#!/bin/sh\\nprintf "%%s|" %s "$@" >> /tmp/calls; echo >> /tmp/calls\\n' $name > /opt/recorders/$name
  chmod +x /opt/recorders/$name
done`;

describeWithHosts("the plans, on a real host", () => {
  const world = useSandbox({ hosts: 1, inventories: 1 });
  const host = () => world.sandbox.hosts[0]!;
  const inventory: any = { metadata: { name: "inventory-1" } };

  async function sh(script: string, args: string[] = [], input?: string) {
    const { code, stdout, stderr } = await host().exec(["sh", "-euc", script, "sh", ...args], { input });
    if (code !== 0) throw new Error(stdout + stderr);
    return stdout;
  }
  const write = (path: string, mode: string, text: string) =>
    sh('install -D -m "$2" /dev/null "$1"; cat > "$1"', [path, mode], text);

  /** What the agent does: it writes the files that differ, then runs each command, with no shell, until one fails. */
  async function runAsAgent(text: string) {
    const { files = [], instructions } = JSON.parse(text);
    for (const { path, content, permissions } of files) {
      if ((await host().exec(["cat", path])).stdout !== decoded(content))
        await write(path, permissions, decoded(content));
    }
    for (const { command, args, env } of instructions) {
      const { code, stdout } = await host().exec([
        "env",
        "PATH=/opt/recorders:/usr/sbin:/usr/bin",
        ...env,
        command,
        ...args,
      ]);
      if (code !== 0) throw new Error(stdout);
    }
  }

  const snapshot = () =>
    sh(`grep -vx 'shutdown|-c|' /tmp/calls
      systemctl show -p ActiveState -p InvocationID kubelet containerd
      find /var/lib/cloud /var/lib/elemental /run/compute-fleet /etc/kubernetes /var/lib/kubelet/config.yaml -printf '%p %s %C@\\n'`);
  const currentPlan = async () => decoded((await world.get("secret", "inventory-1")).data.plan);
  const validate = (path: string) => sh('/usr/bin/cloud-init schema --config-file "$1"', [path]);

  beforeAll(async () => {
    await sh(RECORDERS);
    await unpackCloudInit(host());
  });

  test("a machine's plan installs once, its user data joins the host, and its clean plan takes the host out", async () => {
    // The simulated twin of this host answers the plan, and leaves the Node to the real one.
    await world.sandbox.elemental.fail("inventory-1", "join");
    const stack = world.stack(`
      const cluster = { installCrds: true };
      const machineInventories = [{ name: "inventory-1", hostname: "${host().name}" }];
      new fleet.MachineInventoryPool("rack", { cluster, spec: { clusterName: "prod", machineInventories } });
      new fleet.BaremetalMachine("worker", {
        cluster, image: ${JSON.stringify(AWKWARD)}, spec: { machineInventoryPoolRef: { name: "rack" } },
      }, { customTimeouts: { create: "4m" } });`);
    const deployment = stack.tryUp();
    await eventually(async () => expect(await currentPlan()).not.toBe("{}"));
    const plan = await currentPlan();

    await runAsAgent(plan);
    expect((await sh("cat /tmp/calls")).split("\n")).toEqual([
      "shutdown|-c|",
      `elemental|upgrade|--reboot=false|--system|${AWKWARD}|`,
      "cloud-init|clean|--logs|--seed|",
      "shutdown|-r|+1|",
      "",
    ]);
    expect(await sh(`stat -c '%a %n' ${SEED}/*`)).toBe(
      ["meta-data", "network-config", "user-data"].map((name) => `600 ${SEED}/${name}\n`).join(""),
    );
    expect(await validate(`${SEED}/user-data`)).toContain("Valid cloud-config");
    await sh(
      `/usr/bin/cloud-init devel net-convert -p ${SEED}/network-config -k yaml -D debian -O networkd -d /tmp/network`,
    );
    expect(await sh("cat /tmp/network/etc/systemd/network/*")).toContain("Address=198.18.0.2/15");

    // The part of the boot: the new image's containerd, and cloud-init's write_files and runcmd.
    await sh("systemctl start containerd");
    const userData = parse(await sh(`cat ${SEED}/user-data`));
    for (const { path, permissions, content } of userData.write_files) await write(path, permissions, content);
    for (const command of userData.runcmd) await sh('"$@"', command);
    const { code, text } = await deployment;
    expect({ code, text }).toMatchObject({ code: 0 });
    expect((await world.get("node", host().name)).spec.providerID).toBe("baremetal:///inventory-1");
    const token = parse(userData.write_files[0].content).discovery.bootstrapToken.token;
    expect(text + (await stack.export())).not.toContain(token);

    const inService = await snapshot();
    await runAsAgent(plan);
    expect(await snapshot()).toBe(inService);
    await sh("test ! -e /tmp/ran");

    // A drain leaves a DaemonSet's pod running.
    const labels = { app: "daemon" };
    const template = {
      metadata: { labels },
      spec: { containers: [{ name: "main", image: world.sandbox.lab.workloadImage, imagePullPolicy: "Never" }] },
    };
    await world.apply({
      apiVersion: "apps/v1",
      kind: "DaemonSet",
      metadata: { name: "daemon" },
      spec: { selector: { matchLabels: labels }, template },
    });
    await world.kubectl(["rollout", "status", "daemonset/daemon", "--timeout", "180s"]);
    const containers = () => sh("grep -l kubepods /proc/[0-9]*/cgroup || true");
    expect(await containers()).not.toBe("");

    // The copies that the agent and cloud-init keep.
    await write("/var/lib/elemental/agent/applied/20260101-000000-applied.plan", "0600", token);
    await write("/var/lib/cloud/instances/first/user-data.txt", "0600", token);
    const copies = () =>
      sh('grep -rlsF "$1" /run/compute-fleet /run/kubeadm /var/lib/cloud /var/lib/elemental || true', [token]);
    expect((await copies()).trim().split("\n")).toHaveLength(5);

    await stack.destroy();
    await runAsAgent(await currentPlan());
    const cleaned = await snapshot();
    expect(cleaned).not.toMatch(/ActiveState=active|kubelet\.conf|nocloud/);
    expect([await containers(), await copies()]).toEqual(["", ""]);
    await runAsAgent(await currentPlan());
    expect(await snapshot()).toBe(cleaned);
  });

  test("a wipe empties the node's folders, but not a pod's volume or a managed one", async () => {
    const volume = "/var/lib/kubelet/pods/1/volumes/my data";
    const withVolume = { ...inventory, status: { storage: { appliedVolumes: [{ mountPath: "/var/lib/etcd" }] } } };
    await sh(
      `mkdir -p /srv/data /var/lib/etcd "$1"; echo precious > /srv/data/file; touch /var/lib/kubelet/.old
      mount --bind /srv/data "$1"; mount --bind /srv/data /var/lib/etcd`,
      [volume],
    );
    const plan = reprovisionPlan({
      id: "second",
      inventory: withVolume,
      hostname: "h",
      image: "next",
      userData: "#cloud-config\n",
    });

    const busy = await sh('systemd-run --unit holder --working-directory "$1" sleep 600', [volume]).then(() =>
      runAsAgent(plan).catch(String),
    );
    expect(busy).toContain("These are still mounted");
    await sh("systemctl stop holder");
    await runAsAgent(plan);
    await runAsAgent(cleanPlan("third", withVolume));
    expect(await sh("find /var/lib/kubelet /var/lib/containerd /etc/kubernetes -mindepth 1; cat /srv/data/file")).toBe(
      "precious\n",
    );
  });

  test("cloud-init reads a user's own user data as it was written, with only the host's identity added", async () => {
    const own = `#cloud-config
ssh_pwauth: no
package_update: yes
write_files:
  - { path: /etc/motd, permissions: "0644", content: ${JSON.stringify(AWKWARD)} }
  - path: /etc/blob
    content: !!binary aGVsbG8=
runcmd:
  - [sh, -c, y]
  - >
    echo ${AWKWARD}
    folded
`;
    const volumes = [
      { mountPath: `/mnt/${AWKWARD}`, filesystemType: "xfs", filesystemUUID: "1", effectiveRequired: true },
    ];
    await write("/tmp/own", "0600", own);
    await write(
      "/tmp/ours",
      "0600",
      normaliseUserData(own, { hostname: "no", providerID: "baremetal:///h", volumes }, "It"),
    );
    const read = async (path: string) =>
      JSON.parse(
        await sh(
          'python3 -c "import sys, json, yaml; print(json.dumps(yaml.safe_load(open(sys.argv[1])), default=repr))" "$1"',
          [path],
        ),
      );
    const [before, after] = [await read("/tmp/own"), await read("/tmp/ours")];

    const { hostname, mounts, write_files, runcmd, ...rest } = after;
    expect({ ...rest, write_files: write_files.slice(0, 2), runcmd: runcmd.slice(1) }).toEqual(before);
    expect(hostname).toBe("no");
    await expect(sh(runcmd[0])).rejects.toThrow();
    await sh("test ! -e /tmp/ran");
    expect(await validate("/tmp/ours")).toContain("Valid cloud-config");
  });
});
