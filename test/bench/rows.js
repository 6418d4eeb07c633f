// Each function is one round of one part of the benchmark, and returns its figures by name.
const { readFileSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");
const { inSandbox, stackOf, timed } = require("./harness");
const { repair } = require("./repair");
const { review } = require("./review");

const SPEC = { resources: { gpu: { quota: 1, limit: 8 }, cpu: { quota: 8000 }, memory: { quota: 64000 } } };
const UNLIMITED = { resources: { gpu: { quota: -1 }, cpu: { quota: -1 }, memory: { quota: -1 } } };

async function serverSeconds(sandbox) {
  const { stdout } = await timed(sandbox, ["kubectl", "get", "--raw", "/metrics"]);
  return Number(/^process_cpu_seconds_total (.+)$/m.exec(stdout)[1]);
}

/** Deploys a program on both sides, and previews it unchanged if asked to. */
async function sideBySide(sandbox, program, { flags = [], checkpoints = false, preview = false } = {}) {
  const result = {};
  for (const side of ["floor", "ours"]) {
    const stack = await stackOf(sandbox, side, program, { checkpoints });
    const before = await serverSeconds(sandbox);
    result[side] = { up: await stack.up(...flags), serverSeconds: (await serverSeconds(sandbox)) - before };
    if (!preview) continue;
    result[side].preview = await stack.pulumi("preview", "--expect-no-changes");
    result[side].bytes = (await stack.pulumi("stack", "export")).stdout.length;
  }
  return result;
}

const pair = (name, { floor, ours }, read) => ({
  [`${name}, floor`]: read(floor),
  [`${name}, ours`]: read(ours),
  [`${name}, ratio`]: read(ours) / read(floor),
});

const previewFigures = (name, sides) => ({
  ...pair(`${name} (s)`, sides, ({ preview }) => preview.seconds),
  [`${name}: requests and clients loaded`]: sides.ours.preview.requests + Number(sides.ours.preview.clients),
});

const perResource = (name, count, { ours: { up } }) => ({
  [`${name}: ms each`]: (1000 * up.seconds) / count,
  [`${name}: requests each`]: up.requests / count,
});

const five = () =>
  inSandbox({ inventories: 1 }, async (sandbox) => {
    const program = `
      make("MachinePool", "gpu", { mode: "controller", wait: false, spec: { version: "1.34.3", cri: { type: "containerd", version: "1.7.24" }, pool: [{ ip: "192.0.2.11", credentialRef: { name: "ssh" } }] } });
      make("MachineInventoryPool", "rack", { spec: { clusterName: "prod", machineInventories: [{ name: "inventory-1" }] } });
      make("TPUNode", "trainer", { spec: { projectRef: { external: "my-project" }, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.13.0" } });
      make("Queue", "research", { spec: ${JSON.stringify(SPEC)} });
      make("NamespaceSecurity", "research", {});`;
    return previewFigures("preview of 5", await sideBySide(sandbox, program, { checkpoints: true, preview: true }));
  });

const queues = () =>
  inSandbox({}, async (sandbox) => {
    const program = (count) => `const parent = make("Queue", "top-${count}", { spec: ${JSON.stringify(UNLIMITED)} });
      for (let n = 1; n < ${count}; n++) {
        make("Queue", "q-${count}-" + n, { spec: { parentQueue: "top-${count}", ...${JSON.stringify(SPEC)} } }, { dependsOn: parent });
      }`;
    const hundred = await sideBySide(sandbox, program(100));
    const thousand = await sideBySide(sandbox, program(1000), { preview: true });

    const { items } = JSON.parse((await timed(sandbox, ["kubectl", "get", "queues", "-o", "json"])).stdout);
    const copies = items
      .filter(({ metadata }) => metadata.name.includes("-1000"))
      .map(({ apiVersion, kind, metadata, spec }) => ({
        apiVersion,
        kind,
        metadata: { name: `copy-${metadata.name}` },
        spec,
      }));
    const input = JSON.stringify({ apiVersion: "v1", kind: "List", items: copies });
    return {
      ...previewFigures("preview of 1,000", thousand),
      ...pair("up of 1,000 queues (s)", thousand, ({ up }) => up.seconds),
      "API server's processor time for them (s)": thousand.ours.serverSeconds,
      "kubectl apply of 1,000 queues (s)": (
        await timed(sandbox, ["kubectl", "apply", "--server-side", "-f", "-"], { input })
      ).seconds,
      ...perResource("100 queues", 100, hundred),
      ...perResource("1,000 queues", 1000, thousand),
      ...pair("state per queue (bytes)", thousand, ({ bytes }) => bytes / 1000),
      "provider at 1,000 queues (MB)": thousand.ours.up.megabytes,
    };
  });

/** A preview in which every queue has changed, so that each is read, planned, tried in a dry run and logged. */
const changes = () =>
  inSandbox({}, async (sandbox) => {
    const count = Number(process.env.BENCH_CHANGES ?? 1000);
    const program = (priority) =>
      `for (let n = 0; n < ${count}; n++) make("Queue", "q-" + n, { spec: { priority: ${priority}, ...${JSON.stringify(SPEC)} } });`;
    const sides = {};
    for (const side of ["floor", "ours"]) {
      const stack = await stackOf(sandbox, side, program(1), { checkpoints: false });
      await stack.up();
      stack.write(program(2));
      sides[side] = await stack.pulumi("preview");
    }
    return {
      ...pair(`preview of ${count} changed queues (s)`, sides, ({ seconds }) => seconds),
      "requests each": sides.ours.requests / count,
    };
  });

const namespaces = () =>
  inSandbox({}, async (sandbox) => {
    const program = (count) => `for (let n = 0; n < ${count}; n++) make("NamespaceSecurity", "n-${count}-" + n, {});`;
    const options = { flags: ["--parallel", "32"] };
    const hundred = await sideBySide(sandbox, program(100), options);
    const thousand = await sideBySide(sandbox, program(1000), options);
    return {
      ...pair("up of 1,000 namespaces (s)", thousand, ({ up }) => up.seconds),
      "ledger writes for 1,000 namespaces": thousand.ours.up.ledgerWrites,
      ...perResource("100 namespaces", 100, hundred),
      ...perResource("1,000 namespaces", 1000, thousand),
      "provider at 1,000 namespaces (MB)": thousand.ours.up.megabytes,
    };
  });

/** The floor of a Team is a component with two idle resources, one of which takes a name from the other. */
const teams = () =>
  inSandbox({}, async (sandbox) => {
    const count = Number(process.env.BENCH_TEAMS ?? 200);
    const program = `const { ComponentResource } = require("@pulumi/pulumi");
      const queue = ${JSON.stringify(SPEC)};
      for (let n = 0; n < ${count}; n++) {
        const [name, members] = ["team-" + n, { groups: ["team-" + n] }];
        if (typeof fleet !== "undefined") make("Team", name, { members, queue });
        else {
          const parent = new ComponentResource("compute-fleet:index:Team", name);
          const { metadata } = make("Queue", name, { metadata: { name }, spec: queue }, { parent });
          make("NamespaceSecurity", name, { spec: { members, queues: { default: metadata.name }, isolateNetwork: true } }, { parent });
          parent.registerOutputs();
        }
      }`;
    const sides = await sideBySide(sandbox, program, { flags: ["--parallel", "32"] });
    return {
      ...pair(`up of ${count} Teams (s)`, sides, ({ up }) => up.seconds),
      "API server's processor time for them (s)": sides.ours.serverSeconds,
      ...perResource(`${count} Teams`, count, sides),
    };
  });

const HOSTS = 20;

/** The least that joins them: a parallel `ssh … kubeadm join` with a token at hand, and a wait for Ready. */
const bareJoin = () =>
  inSandbox({ hosts: HOSTS }, async (sandbox) => {
    const input = readFileSync(sandbox.env.KUBECONFIG, "utf8");
    const makeToken = "cat > /run/admin; kubeadm token create --print-join-command --kubeconfig /run/admin";
    const command = (await sandbox.hosts[0].exec(["sh", "-ec", makeToken], { input })).stdout.trim();
    const key = join(sandbox.directory, "bench-key");
    writeFileSync(key, sandbox.lab.privateKey, { mode: 0o600 });
    const ssh = `ssh -F /dev/null -i ${key} -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null`;
    const script = `command -v ssh
      for ip in ${sandbox.hosts.map(({ ip }) => ip).join(" ")}; do ${ssh} "root@$ip" "${command}" > /dev/null & done; wait
      until [ "$(kubectl get nodes --no-headers | grep -c ' Ready')" = ${HOSTS} ]; do sleep 0.5; done`;
    return (await timed(sandbox, ["sh", "-ec", script], { timeoutMs: 10 * 60_000 })).seconds;
  });

async function hosts() {
  const floor = await bareJoin();
  return inSandbox({ hosts: HOSTS + 1 }, async (sandbox) => {
    const program = (
      count,
    ) => `make("MachinePool", "gpu", { spec: { version: "1.34.3", cri: { type: "containerd", version: "1.7.24" },
      pool: JSON.parse(process.env.COMPUTE_FLEET_HOSTS).slice(0, ${count}) } });`;
    const stack = await stackOf(sandbox, "ours", program(HOSTS));
    const ours = (await stack.up()).seconds;
    stack.write(program(HOSTS + 1));
    const { sshTargets } = await stack.up();
    return {
      ...pair("joining 20 hosts (s)", { floor, ours }, (seconds) => seconds),
      "SSH connections to add 1 host to 20": sshTargets.length,
    };
  });
}

module.exports = { five, queues, changes, namespaces, teams, hosts, repair, review };
