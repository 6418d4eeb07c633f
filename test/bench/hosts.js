// The parts of the benchmark that join hosts.
const { readFileSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");
const { settingsOf } = require("../../dist/provider/resources/machine-pool/software");
const { inSandbox, pair, stackOf, timed } = require("./harness");

const hostsOf = (sandbox) => JSON.parse(sandbox.env.COMPUTE_FLEET_HOSTS);

function declarePool(pool) {
  const spec = { version: "1.34.3", cri: { type: "containerd", version: "1.7.24" }, pool };
  return `make("MachinePool", "gpu", ${JSON.stringify({ spec })});`;
}

const HOSTS = 20;

/** The least that joins them: a parallel `ssh … kubeadm join` with a token at hand, and a wait for Ready. `run` times that script. */
const joinBy = (run) =>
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
    return (await run(sandbox, script)).seconds;
  });

const inShell = (sandbox, script) => timed(sandbox, ["sh", "-ec", script], { timeoutMs: 10 * 60_000 });

/** As every other floor does, this pays for starting Pulumi, the program and a provider. */
async function inPulumi(sandbox, script) {
  const program = `new dynamic.Resource({
    create: async ({ script }) => (require("child_process").execFileSync("sh", ["-ec", script]), { id: "none" }),
  }, "join", ${JSON.stringify({ script })});`;
  return (await stackOf(sandbox, "floor", program)).up();
}

async function hosts() {
  const [bare, floor] = [await joinBy(inShell), await joinBy(inPulumi)];
  return inSandbox({ hosts: HOSTS + 1 }, async (sandbox) => {
    const program = (count) => declarePool(hostsOf(sandbox).slice(0, count));
    const stack = await stackOf(sandbox, "ours", program(HOSTS));
    const ours = (await stack.up()).seconds;
    stack.write(program(HOSTS + 1));
    const { sshTargets } = await stack.up();
    return {
      ...pair("joining 20 hosts (s)", { floor, ours }, (seconds) => seconds),
      "the floor with no Pulumi (s)": bare,
      "ratio to that": ours / bare,
      "SSH connections to add 1 host to 20": sshTargets.length,
    };
  });
}

/** Copies the pool's one Node and its entry in the membership. Returns the copies' hosts, which are dialled on loopback. */
async function addStandIns(sandbox, count) {
  const kubectl = async (args, input) => (await timed(sandbox, ["kubectl", ...args], { input })).stdout;
  const getOnly = async (kind) => JSON.parse(await kubectl(["get", kind, "-o", "json"])).items[0];
  const [node, pool, [host]] = [await getOnly("nodes"), await getOnly("upmachinepool"), hostsOf(sandbox)];
  const membership = JSON.parse(pool.metadata.annotations["compute-fleet/hosts"]);
  const standIns = Array.from({ length: count }, (_, n) => ({
    ip: `198.18.${Math.floor(n / 250)}.${1 + (n % 250)}`,
    publicIp: `127.1.${Math.floor(n / 250)}.${1 + (n % 250)}`,
    name: `stand-in-${n}`,
    machineId: String(n).padStart(32, "0"),
  }));
  const items = standIns.map(({ ip, publicIp, name, machineId }) => {
    const member = membership.hosts[host.ip];
    const software = { ...member.software, ...settingsOf({ ip }) };
    membership.hosts[ip] = { ...member, dial: publicIp, node: name, machineId, software };
    const { labels } = node.metadata;
    const annotations = { ...node.metadata.annotations, "compute-fleet/software": JSON.stringify(software) };
    const addresses = [{ type: "InternalIP", address: ip }];
    const status = { ...node.status, addresses, nodeInfo: { ...node.status.nodeInfo, machineID: machineId } };
    return { apiVersion: "v1", kind: "Node", metadata: { name, labels, annotations }, status };
  });
  pool.metadata.annotations["compute-fleet/hosts"] = JSON.stringify(membership);
  await kubectl(["create", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  await kubectl(["replace", "-f", "-"], JSON.stringify(pool));
  return standIns.map(({ ip, publicIp }) => ({ ...host, ip, publicIp }));
}

/** The seconds that a pool takes to grow by one real host to `count`, and to be previewed before that. */
const growPool = (count) =>
  inSandbox({ hosts: 2 }, async (sandbox) => {
    const [first, added] = hostsOf(sandbox);
    const stack = await stackOf(sandbox, "ours", declarePool([first]));
    await stack.up();
    const pool = [first, ...(await addStandIns(sandbox, count - 2))];
    stack.write(declarePool(pool));
    await stack.up();
    const unchanged = await stack.pulumi("preview", "--expect-no-changes");
    stack.write(declarePool([...pool, added]));
    return {
      "unchanged preview": unchanged.seconds,
      "preview of one more host": (await stack.pulumi("preview")).seconds,
      "adding it": (await stack.up()).seconds,
    };
  });

async function pool() {
  const [small, large] = [await growPool(5), await growPool(500)];
  const figures = Object.keys(small).flatMap((name) => [
    [`${name} (s), 5 hosts`, small[name]],
    [`${name} (s), 500 hosts`, large[name]],
    [`${name}, ratio`, large[name] / small[name]],
  ]);
  return Object.fromEntries(figures);
}

module.exports = { hosts, pool };
