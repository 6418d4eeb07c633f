// For programs under test, in place of @pulumi/kubernetes, whose plugin needs the internet.
const pulumi = require("@pulumi/pulumi");

async function kubectl(verb, { manifest, kubeconfig }) {
  const file = `${manifest.metadata.name}.kubeconfig`;
  if (kubeconfig) require("node:fs").writeFileSync(file, kubeconfig, { mode: 0o600 });
  const args = [verb, "-f", "-", ...(kubeconfig ? ["--kubeconfig", file] : [])];
  const running = require("node:util").promisify(require("node:child_process").execFile)("kubectl", args);
  running.child.stdin.end(JSON.stringify(manifest));
  await running;
}

const provider = {
  create: (inputs) => kubectl("create", inputs).then(() => ({ id: inputs.manifest.metadata.name, outs: inputs })),
  diff: async () => ({ changes: false }),
  // It waits for the object alone, so the pods of a Deployment or a Job may outlast it.
  delete: (_, outputs) => kubectl("delete", outputs),
};

function classOf(apiVersion, kind) {
  return class extends pulumi.dynamic.Resource {
    constructor(name, args, kubeconfig) {
      super(provider, name, { manifest: { apiVersion, kind, ...args }, kubeconfig }, {}, "workloads", kind);
    }
  };
}

const { Pod, Secret, ConfigMap } = Object.fromEntries(
  ["Pod", "Secret", "ConfigMap"].map((kind) => [kind, classOf("v1", kind)]),
);
const Deployment = classOf("apps/v1", "Deployment");
const Job = classOf("batch/v1", "Job");

exports.batch = { v1: { Job } };

exports.Provider = class extends pulumi.ComponentResource {
  constructor(name) {
    super("workloads:index:Provider", name);
  }
};

const declared = new Map();
pulumi.runtime.registerStackTransformation(({ type, name, resource }) => {
  declared.set(`${type.split(":").at(-1)} ${name}`, resource);
});

function find(className, name) {
  const resource = declared.get(`${className} ${name}`);
  if (name && !resource) throw new Error(`The program has no ${className} "${name}".`);
  return resource;
}

/** See `addWorkloads` in programs.ts. */
exports.declareWorkloads = ({ image, nodeName, ...names }) => {
  const tenant = find("NamespaceSecurity", names.tenant);
  const queue = find("Queue", names.queue);
  const pool = find("MachinePool", names.pool);
  const machine = find("BaremetalMachine", names.machine);
  const kubeconfig = find("MachinePool", names.masters)?.kubeconfig;
  const namespace = tenant?.metadata.name ?? "default";
  const template = (name, restartPolicy) => ({
    metadata: { labels: pulumi.output(queue?.podLabels).apply((labels) => ({ ...labels, workload: name })) },
    spec: {
      restartPolicy,
      // A machine's Node is simulated, with no kubelet to end its pods.
      ...(machine && { nodeName: machine.spec.providerID.apply(() => nodeName), terminationGracePeriodSeconds: 0 }),
      nodeSelector: pool?.nodeSelector,
      tolerations: pool?.tolerations,
      securityContext: tenant?.podSecurityContext,
      containers: [{ name, image, imagePullPolicy: "Never", securityContext: tenant?.containerSecurityContext }],
    },
  });
  const named = (name) => ({ name, namespace });

  const selector = { matchLabels: { workload: "web" } };
  new Deployment(
    "web",
    { metadata: named("web"), spec: { selector, template: template("web", "Always") } },
    kubeconfig,
  );
  new Job(
    "batch",
    { metadata: named("batch"), spec: { backoffLimit: 0, template: template("batch", "Never") } },
    kubeconfig,
  );
  const { metadata, spec } = template("bare", "Never");
  new Pod("bare", { metadata: { ...metadata, ...named("bare") }, spec }, kubeconfig);
  new Secret("token", { metadata: named("token"), stringData: { token: "none" } }, kubeconfig);
  new ConfigMap("settings", { metadata: named("settings"), data: { level: "debug" } }, kubeconfig);
};
