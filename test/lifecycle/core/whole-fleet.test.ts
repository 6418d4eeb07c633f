// Promises that hold for every class at once: the roles and the secrets.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { utils } from "ssh2";
import { secretPatterns } from "../../../provider/framework/schema/secrets";
import { resourceTypes } from "../../../provider/resources";
import { kubeconfigWithRole } from "../../support/roles";
import { describeWithHosts, useSandbox } from "../../support/world";

const KINDS = "queues,tpunodes,tpuvirtualmachines,bmm,mip,upmachinepool";

/** Every class, as first deployed and with an update to each. `more` adds arguments by class, or to `all`. */
const program = (step: 1 | 2, more: Record<string, object> = {}) => `const more = ${JSON.stringify(more)};
  const make = (type, name, args) => new fleet[type](name, { cluster: { installCrds: true }, ...args, ...more.all, ...more[type] });
  const [host] = JSON.parse(process.env.COMPUTE_FLEET_HOSTS);
  const projectRef = { external: "my-project" };
  make("MachinePool", "gpu", { spec: { version: "1.34.3", cri: { type: "containerd", version: "1.7.24" }, pool: [{ ...host, labels: { step: "${step}" } }] } });
  make("MachineInventoryPool", "rack", { maxUnavailable: ${step}, spec: { clusterName: "prod", machineInventories: [{ name: "inventory-1" }] } });
  make("BaremetalMachine", "worker", { version: "v1.34.${step + 2}", allowWipe: true, spec: { machineInventoryPoolRef: { name: "rack" } } });
  make("TPUNode", "old", { api: "v1", allowWipe: true, spec: { projectRef, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.1${step + 1}.0" } });
  make("TPUVirtualMachine", "new", { spec: { projectRef, location: "us-central2-b", acceleratorType: "v4-8", runtimeVersion: "tpu-ubuntu2204-base", description: "${step}" } });
  make("Queue", "research", {});
  make("Queue", "vision", { spec: { parentQueue: "research", priority: ${step} } });
  make("NamespaceSecurity", "team", { spec: { enforce: "${step === 1 ? "warn" : "deny"}" } });`;

describeWithHosts("a stack with every class", () => {
  const world = useSandbox({ hosts: 1, inventories: 1 });

  async function expectNothingLeft() {
    expect(await world.list(`nodes,${KINDS}`)).toEqual([]);
    expect([await world.get("namespaces", "team"), await world.sandbox.tpu.nodes()]).toEqual([undefined, []]);
  }

  test("is previewed by the previewer role, which can change nothing, and deployed by the deployer role", async () => {
    const stack = world.stack(program(1));
    const as: Record<string, { KUBECONFIG: string }> = {};
    for (const role of ["previewer", "deployer"] as const) {
      as[role] = { KUBECONFIG: join(stack.directory, role) };
      writeFileSync(as[role].KUBECONFIG, await kubeconfigWithRole(world, role));
    }
    const by = (role: string) => Object.assign(stack, { env: as[role] });
    const said: string[] = [];

    said.push((await by("previewer").preview()).text);
    said.push((await by("deployer").up()).text);
    stack.write(program(2));
    said.push((await by("previewer").preview()).text);
    expect((await by("previewer").tryUp("--target", "**::vision")).text).toMatch(
      /cannot patch resource "queues".*Grant that permission/,
    );
    for (const command of [["status"], ["repair"], ["queues"], ["convert", "--from-cluster"]]) {
      const { code, stdout, stderr } = await world.cli(command, { env: as.previewer });
      expect([code, stdout + stderr]).toEqual([0, expect.not.stringContaining("forbidden")]);
    }
    expect(
      (await world.sandbox.run("kubectl", ["auth", "can-i", "get", "secrets"], { env: as.previewer })).stdout,
    ).toBe("no\n");

    said.push((await by("deployer").up("--refresh")).text);
    expect((await world.get("nodes", "host-1")).metadata.labels.step).toBe("2");
    said.push((await by("deployer").destroy()).text);
    expect(said.join()).not.toMatch(/not checked|forbidden/i);
    await expectNothingLeft();
  });

  test("shows none of its secrets in the state, the output, the objects, rendered files or a host's processes", async () => {
    const [host] = world.sandbox.hosts;
    const key = utils.generateKeyPairSync("rsa", {
      bits: 2048,
      passphrase: "planted-passphrase",
      cipher: "aes256-ctr",
    });
    const setUp = `useradd -m -G sudo ops; chpasswd; mkdir ~ops/.ssh; echo "$1" > ~ops/.ssh/authorized_keys`;
    expect(await host!.exec(["sh", "-ec", setUp, "-", key.public], { input: "ops:planted-sudo\n" })).toMatchObject({
      code: 0,
    });

    const kubeconfig = `# planted-kubeconfig\n${readFileSync(world.sandbox.env.KUBECONFIG!, "utf8")}`;
    const login = {
      username: "ops",
      password: "planted-password",
      privateKey: key.private,
      passphrase: "planted-passphrase",
      sudoPassword: "planted-sudo",
    };
    const gcp = {
      credentials: JSON.stringify({
        type: "service_account",
        client_email: "ci@example.com",
        private_key: "planted-key",
      }),
    };
    const certificateKey = "c0ffee".repeat(10) + "0000";
    const secrets: Record<string, any> = {
      all: { cluster: { installCrds: true, kubeconfig } },
      MachinePool: {
        credentials: { "sandbox-ssh": login },
        ssh: { knownHosts: `${host!.ip} ${(await host!.exec(["cat", "/etc/ssh/ssh_host_ed25519_key.pub"])).stdout}` },
        setup: {
          env: { TOKEN: "planted-env" },
          files: [{ path: "/etc/token", content: "planted-file" }],
          preJoin: "sleep 1",
        },
        kubeadm: { certificateKey },
      },
      BaremetalMachine: {
        bootstrap: { userData: "#cloud-config\nruncmd: [kubeadm join --token planted-user-data]\n" },
        wait: false,
      },
      TPUNode: { gcp },
      TPUVirtualMachine: { gcp: { accessToken: "planted-token" } },
    };
    // The two TPU classes share these fields, and a resource takes only one of them.
    const logins = { gcp: { ...gcp, ...secrets.TPUVirtualMachine.gcp } };
    for (const { className, schema } of resourceTypes) {
      // A pool of workers takes no `controlPlane`. The tests of its manifests look for their secrets.
      for (const path of secretPatterns(schema).filter(([key]) => key !== "controlPlane")) {
        const given = path.reduce((value, key) => (key === "*" ? Object.values(value)[0] : value?.[key]), {
          ...secrets.all,
          ...secrets[className],
          ...logins,
        });
        expect([className, path, given]).toEqual([className, path, expect.anything()]);
      }
    }

    const watch = "touch /run/watching; while [ -e /run/watching ]; do ps -eo args; sleep 0.05; done | sort -u";
    const processes = host!.exec(["sh", "-c", watch]);
    const stack = world.stack(program(1, secrets));
    const seen = [(await stack.pulumi("up", "--yes", "--diff")).text];
    seen.push(
      (await stack.refresh("--diff")).text,
      await stack.export(),
      JSON.stringify(await world.list(`nodes,namespaces,machineinventories,${KINDS}`)),
    );
    seen.push((await stack.destroy("--diff")).text);
    await host!.exec(["rm", "/run/watching"]);
    expect((await processes).stdout).toContain("kubeadm join");
    seen.push((await processes).stdout, (await host!.exec(["journalctl", "--no-pager"])).stdout);

    const rendering = {
      ...secrets,
      all: { cluster: { kubeconfig, renderYamlToDirectory: "out" } },
      BaremetalMachine: {},
      NamespaceSecurity: { spec: { uidRange: "1000680000/10000" } },
    };
    seen.push((await stack.write(program(1, rendering).replace(/version: "v[\d.]+", /, "")).up("--diff")).text);
    const files = readdirSync(join(stack.directory, "out"));
    expect(files).toHaveLength(14);
    seen.push(...files.map((name) => readFileSync(join(stack.directory, "out", name), "utf8")));

    const markers = new RegExp(`planted-|${certificateKey}|${key.private.split("\n")[5]!.replaceAll("+", "\\+")}`);
    expect(seen.flatMap((text) => text.split("\n")).filter((line) => markers.test(line))).toEqual([]);
  });
});
