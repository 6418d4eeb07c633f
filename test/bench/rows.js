// Each function is one round of one part of the benchmark, and returns its figures by name.
const { inSandbox, pair, stackOf, timed } = require("./harness");
const { hosts, pool } = require("./hosts");
const { repair } = require("./repair");
const { review } = require("./review");

const SPEC = { resources: { gpu: { quota: 1, limit: 8 }, cpu: { quota: 8000 }, memory: { quota: 64000 } } };
const UNLIMITED = { resources: { gpu: { quota: -1 }, cpu: { quota: -1 }, memory: { quota: -1 } } };

const PARALLEL = ["--parallel", "32"];

const declareQueues = (
  count,
  top = UNLIMITED,
) => `const parent = make("Queue", "top-${count}", { spec: ${JSON.stringify(top)} });
  for (let n = 1; n < ${count}; n++) {
    make("Queue", "q-${count}-" + n, { spec: { parentQueue: "top-${count}", ...${JSON.stringify(SPEC)} } }, { dependsOn: parent });
  }`;

const declareNamespaces = (count) =>
  `for (let n = 0; n < ${count}; n++) make("NamespaceSecurity", "n-${count}-" + n, {});`;

async function serverSeconds(sandbox) {
  const { stdout } = await timed(sandbox, ["kubectl", "get", "--raw", "/metrics"]);
  return Number(/^process_cpu_seconds_total (.+)$/m.exec(stdout)[1]);
}

const COMMANDS = {
  preview: ["preview", "--expect-no-changes"],
  export: ["stack", "export"],
  refresh: ["refresh", "--yes", "--skip-preview"],
  destroy: ["destroy", "--yes", "--skip-preview"],
};

/** Deploys a program on both sides, and then runs those of `COMMANDS` that `then` names. */
async function sideBySide(sandbox, program, { flags = [], checkpoints = false, then = [] } = {}) {
  const result = {};
  for (const side of ["floor", "ours"]) {
    const stack = await stackOf(sandbox, side, program, { checkpoints });
    const before = await serverSeconds(sandbox);
    result[side] = { up: await stack.up(...flags), serverSeconds: (await serverSeconds(sandbox)) - before };
    for (const name of then) result[side][name] = await stack.pulumi(...COMMANDS[name]);
  }
  return result;
}

const refreshFigures = (className, hundred, thousand) => ({
  ...pair(`refresh of 1,000 ${className} (s)`, thousand, ({ refresh }) => refresh.seconds),
  "requests to refresh 100": hundred.ours.refresh.requests,
  "requests to refresh 1,000": thousand.ours.refresh.requests,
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
    return previewFigures("preview of 5", await sideBySide(sandbox, program, { checkpoints: true, then: ["preview"] }));
  });

const queues = () =>
  inSandbox({}, async (sandbox) => {
    const hundred = await sideBySide(sandbox, declareQueues(100), { then: ["refresh"] });
    const then = ["preview", "export", "refresh", "destroy"];
    const thousand = await sideBySide(sandbox, declareQueues(1000), { then });

    const kind = { apiVersion: "scheduling.run.ai/v2", kind: "Queue" };
    const items = Array.from({ length: 1000 }, (_, n) => ({ ...kind, metadata: { name: `copy-${n}` }, spec: SPEC }));
    const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    return {
      ...previewFigures("preview of 1,000", thousand),
      ...pair("up of 1,000 queues (s)", thousand, ({ up }) => up.seconds),
      "API server's processor time for them (s)": thousand.ours.serverSeconds,
      "kubectl apply of 1,000 queues (s)": (
        await timed(sandbox, ["kubectl", "apply", "--server-side", "-f", "-"], { input })
      ).seconds,
      ...refreshFigures("queues", hundred, thousand),
      ...pair("destroy of 1,000 queues (s)", thousand, ({ destroy }) => destroy.seconds),
      ...perResource("1,000 queues", 1000, thousand),
      ...pair("state per queue (bytes)", thousand, (side) => side.export.stdout.length / 1000),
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
    const options = { flags: PARALLEL, then: ["refresh"] };
    const hundred = await sideBySide(sandbox, declareNamespaces(100), options);
    const thousand = await sideBySide(sandbox, declareNamespaces(1000), options);
    return {
      ...pair("up of 1,000 namespaces (s)", thousand, ({ up }) => up.seconds),
      "ledger writes for 1,000 namespaces": thousand.ours.up.ledgerWrites,
      ...refreshFigures("namespaces", hundred, thousand),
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
    const sides = await sideBySide(sandbox, program, { flags: PARALLEL });
    return {
      ...pair(`up of ${count} Teams (s)`, sides, ({ up }) => up.seconds),
      "API server's processor time for them (s)": sides.ours.serverSeconds,
      ...perResource(`${count} Teams`, count, sides),
    };
  });

/** A finite quota makes each child's check add up its siblings. */
const SCALED = {
  queues: (count) =>
    declareQueues(count, { resources: { gpu: { quota: count }, cpu: { quota: -1 }, memory: { quota: -1 } } }),
  namespaces: declareNamespaces,
};

/** What one resource costs at two sizes, on both sides, since Pulumi's own cost grows too. */
async function scale() {
  const figures = {};
  for (const [className, declare] of Object.entries(SCALED)) {
    for (const count of [500, 5000]) {
      const sides = await inSandbox({}, (sandbox) => sideBySide(sandbox, declare(count), { flags: PARALLEL }));
      const name = `${count} ${className}`;
      Object.assign(figures, perResource(name, count, sides), {
        [`${name}: ms each, floor`]: (1000 * sides.floor.up.seconds) / count,
        [`${name}: provider (MB)`]: sides.ours.up.megabytes,
      });
    }
  }
  return figures;
}

/** As users run: the file backend then writes the whole state at every step. */
const checkpoints = () =>
  inSandbox({}, async (sandbox) => {
    const sides = await sideBySide(sandbox, declareQueues(200), { checkpoints: true });
    return pair("up of 200 queues with checkpoints (s)", sides, ({ up }) => up.seconds);
  });

module.exports = { five, queues, changes, namespaces, teams, checkpoints, scale, hosts, pool, repair, review };
