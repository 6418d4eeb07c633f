// The edits that a user makes to a program. Each changes `resource` or its group in place, or returns false if it does not apply.
import { ofKind, type Snapshot } from "./observer";
import { type Declared, gpus, type Group, hostEntry, machine } from "./program";
import type { Random } from "./random";

export interface Editing {
  random: Random;
  group: Group;
  resource: Declared;
  world: Snapshot;
  /** Names it in `--replace`. */
  forceReplacement(): void;
}

type Edits = Record<string, (editing: Editing) => unknown>;

const NODE_POOL = "kai.scheduler/node-pool";

const isComponent = ({ type }: Declared) => type === "Team" || type === "QueueTree";
const objectNameOf = ({ args, name }: Declared) => args.metadata?.name ?? name;
const present = ({ resources }: Group) => resources.filter(({ isRemoved }) => !isRemoved);

/** An edit that gives the field at a dotted path another of these values. */
const oneOf =
  (path: string, ...values: unknown[]) =>
  ({ random, resource }: Editing) => {
    const keys = path.split(".");
    const holder = keys.slice(0, -1).reduce((parent, key) => (parent[key] ??= {}), resource);
    const others = values.filter((value) => JSON.stringify(value) !== JSON.stringify(holder[keys.at(-1)!]));
    holder[keys.at(-1)!] = structuredClone(random.pick(others));
  };

const label = oneOf("args.metadata.labels", { tier: "a" }, { tier: "b" }, undefined);

const tenantFields = (at: string): Edits => ({
  enforce: oneOf(`${at}.enforce`, "deny", "warn", "off"),
  podSecurity: oneOf(`${at}.podSecurity`, "baseline", "privileged", undefined),
  exemptServiceAccounts: oneOf(`${at}.exemptServiceAccounts`, ["default"], undefined),
  injectDefaults: oneOf(`${at}.injectDefaults`, false, undefined),
  isolateNetwork: oneOf(`${at}.isolateNetwork`, true, false),
  sharedGroups: oneOf(`${at}.sharedGroups`, [5555], undefined),
});

const tpuFields: Edits = {
  label,
  description: oneOf("args.spec.description", "one", "two"),
  namespace: oneOf("args.metadata.namespace", "default", "apps", undefined),
  preemptible: oneOf("args.spec.schedulingConfig", { preemptible: true }, undefined),
};

const leavesOf = ({ args }: Declared) => Object.values<any>(args.queues)[0].children;

const FIELDS: Record<string, Edits> = {
  Queue: {
    label,
    quota: oneOf("args.spec.resources.gpu.quota", 0, 2, 4, 8, 16),
    limit: oneOf("args.spec.resources.gpu.limit", 16, 32, undefined),
    priority: oneOf("args.spec.priority", 50, 200, undefined),
    mode: oneOf("args.mode", "direct", "controller"),
    "node pool": ({ group, resource }) => {
      const labels = resource.args.metadata?.labels?.[NODE_POOL] ? undefined : { [NODE_POOL]: "h100" };
      for (const { args } of group.resources) args.metadata = { ...args.metadata, labels };
    },
    parentQueue: ({ group, resource }) => {
      const [top] = present(group);
      if (top === resource) return false;
      resource.args.spec.parentQueue = resource.args.spec.parentQueue ? undefined : objectNameOf(top!);
    },
  },
  QueueTree: {
    quota: ({ random, resource }) => {
      const leaves = leavesOf(resource);
      leaves[random.pick(Object.keys(leaves))] = gpus(random.below(8));
    },
    "add a queue": ({ random, group, resource }) => void (leavesOf(resource)[`${group.id}-${random.tag()}`] = gpus(2)),
    "drop a queue": ({ random, resource }) => {
      const names = Object.keys(leavesOf(resource));
      return names.length > 1 && delete leavesOf(resource)[random.pick(names)];
    },
  },
  NamespaceSecurity: {
    label,
    ...tenantFields("args.spec"),
    members: oneOf("args.spec.members", { users: ["lead@example.com"] }, undefined),
    createNamespace: oneOf("args.spec.createNamespace", false, undefined),
    deleteVolumes: oneOf("args.deleteVolumes", true, undefined),
  },
  Team: {
    ...tenantFields("args.namespace"),
    quota: oneOf("args.queue.resources.gpu.quota", 0, 2, 4, 8),
    members: oneOf("args.members.groups", ["a"], ["a", "b"]),
    "name of the queue": ({ random, group, resource }) =>
      void (resource.args.queue.metadata = { name: `${group.id}-${random.tag()}` }),
  },
  TPUNode: {
    ...tpuFields,
    acceleratorType: oneOf("args.spec.acceleratorType", "v2-8", "v3-8"),
    tensorflowVersion: oneOf("args.spec.tensorflowVersion", "2.12.0", "2.13.0"),
  },
  TPUVirtualMachine: {
    ...tpuFields,
    acceleratorType: oneOf("args.spec.acceleratorType", "v4-8", "v4-16"),
    runtimeVersion: oneOf("args.spec.runtimeVersion", "tpu-ubuntu2204-base", "tpu-vm-v4-base"),
    "secret metadata": oneOf(
      "args.spec.metadata",
      { token: { secret: "first-secret" } },
      { token: { secret: "second-secret" } },
    ),
    queued: oneOf("args.queued", { spot: true }, undefined),
  },
  MachineInventoryPool: {
    label,
    maxUnavailable: oneOf("args.maxUnavailable", 1, 2),
    members: ({ random, group, resource: { args } }) => {
      const dropped = args.spec.machineInventories.length === group.hosts.length && random.pick(group.hosts);
      args.spec.machineInventories = group.hosts.filter((name) => name !== dropped).map((name) => ({ name }));
    },
    "add a machine": ({ random, group, resource }) =>
      group.resources.length < 3 &&
      group.resources.push(machine(`${group.id}-${random.tag()}`, objectNameOf(resource))),
  },
  BaremetalMachine: {
    label,
    version: oneOf("args.version", "v1.34.3", "v1.34.4"),
    "secret userData": oneOf(
      "args.bootstrap",
      ...["a", "b"].map((word) => ({ userData: `#cloud-config\nruncmd: ["kubeadm join", "echo ${word}"]\n` })),
      undefined,
    ),
  },
  MachinePool: {
    label,
    kubeletArgs: (editing) =>
      editing.group.hosts.length > 0 && oneOf("args.setup", { kubeletArgs: { "max-pods": "50" } }, undefined)(editing),
    "labels of a host": ({ random, resource: { args } }) =>
      args.spec.pool.length > 0 && (random.pick<any>(args.spec.pool).labels = { rack: random.tag() }),
    "NoExecute taint": ({ random, resource: { args } }) =>
      args.spec.pool.length > 0 &&
      (random.pick<any>(args.spec.pool).taints = [{ key: random.tag(), effect: "NoExecute" }]),
    skipHosts: ({ random, resource: { args } }) =>
      args.spec.pool.length > 0 &&
      void (args.skipHosts = args.skipHosts ? undefined : [random.pick<any>(args.spec.pool).ip]),
    "add a host": ({ group, resource: { args }, world }) => {
      const ip = group.hosts.find((address) => !args.spec.pool.some((host: any) => host.ip === address));
      if (!ip) return false;
      args.spec.pool.push(hostEntry(ip));
      // Only SSH could tell a preview that a host is still joined.
      Object.assign(args, {
        forgetHosts: undefined,
        resetHosts: world.hosts[ip]!.joined ? group.hosts : args.resetHosts,
      });
    },
    "drop a host": ({ random, resource: { args }, world }) => {
      if (args.spec.pool.length < 2) return false;
      const [{ ip }] = args.spec.pool.splice(random.below(args.spec.pool.length), 1);
      // The pods of a Node that is only forgotten go a minute later, in another deployment's time.
      const hasPods = ofKind(world, "Pod").some(({ spec }) => spec.nodeName === world.hosts[ip]!.name);
      if (!hasPods && random.chance(0.5)) args.forgetHosts = [ip];
    },
  },
};

/** Renames or moves a resource, and mostly says so in an alias. */
const moving = (move: (editing: Editing) => void) => (editing: Editing) => {
  const { random, resource } = editing;
  const former = { name: resource.name, parent: resource.options.parent };
  move(editing);
  if (random.chance(0.75)) resource.options.aliases = [former, ...(resource.options.aliases ?? []).slice(0, 1)];
};

const NAMES: Edits = {
  "logical name": moving(({ random, group, resource }) => void (resource.name = `${group.id}-${random.tag()}`)),
  parent: moving(({ resource }) => void (resource.options.parent = !resource.options.parent)),
  "name of the object": ({ random, group, resource }) => {
    if (isComponent(resource)) return false;
    const [former, name] = [objectNameOf(resource), `${group.id}-${random.tag()}`];
    resource.args.metadata = { ...resource.args.metadata, name };
    for (const { spec = {} } of group.resources.map(({ args }) => args)) {
      if (spec.parentQueue === former) spec.parentQueue = name;
      if (spec.machineInventoryPoolRef?.name === former) spec.machineInventoryPoolRef.name = name;
    }
  },
};

const OPTIONS: Edits = {
  onDelete: oneOf("args.onDelete", "delete", "release", undefined),
  protect: ({ resource: { options }, random }) =>
    (options.protect || random.chance(0.3)) && void (options.protect = !options.protect),
  retainOnDelete: ({ resource: { options }, random }) =>
    (options.retainOnDelete || random.chance(0.5)) && void (options.retainOnDelete = !options.retainOnDelete),
  ignoreChanges: (editing) =>
    !isComponent(editing.resource) && oneOf("options.ignoreChanges", ["metadata.labels"], undefined)(editing),
  dependsOn: ({ group, resource }) => {
    const [first] = present(group);
    return (
      first !== resource && void (resource.options.dependsOn = resource.options.dependsOn ? undefined : [first!.name])
    );
  },
  deletedWith: ({ group, resource }) => {
    const [first] = present(group);
    return (
      first !== resource && void (resource.options.deletedWith = resource.options.deletedWith ? undefined : first!.name)
    );
  },
  "--replace": ({ resource, forceReplacement }) => !isComponent(resource) && forceReplacement(),
};

const REMOVALS: Edits = {
  "remove it": ({ resource }) => void (resource.isRemoved = true),
  "remove its group": ({ group }) => group.resources.forEach((resource) => (resource.isRemoved = true)),
};

/** What has left the program comes back, and takes over whatever was left of it. */
function restore({ random, group }: Editing) {
  const isFresh = group.hosts.length === 0 && present(group).length === 0 && random.chance(0.3);
  if (isFresh) {
    const text = JSON.stringify(group.resources).replace(new RegExp(`${group.id}-\\w+`, "g"), `$&${random.tag()}`);
    group.resources = JSON.parse(text);
  }
  for (const resource of group.resources.filter(({ isRemoved }) => isRemoved)) {
    resource.isRemoved = false;
    resource.args.adopt = isFresh ? undefined : true;
  }
}

/** Mostly lifts the guards, since a refused edit does nothing that could be compared. */
export function setSwitches({ random, resource: { type, args } }: Pick<Editing, "random" | "resource">) {
  const lifts = random.chance(0.85) || undefined;
  if (/^(TPU|BaremetalMachine)/.test(type)) args.allowWipe = lifts;
  if (/^(MachinePool|BaremetalMachine)/.test(type)) args.allowPodLoss = lifts;
  if (type === "MachinePool") args.rollout = lifts && { maxRemove: 3 };
  if (lifts && random.chance(0.3)) args.onDelete ??= "delete";
}

/** Makes one edit to the group, and returns its kind and its description. */
export function editGroup(base: Omit<Editing, "resource" | "forceReplacement">, replaced: Declared[]) {
  const { random, group } = base;
  for (;;) {
    const resource = random.pick(group.resources);
    const editing = { ...base, resource, forceReplacement: () => void replaced.push(resource) };
    if (resource.isRemoved) {
      restore(editing);
      return { kind: "adoption", text: `${group.id}: bring back what was removed` };
    }
    const kinds = { field: FIELDS[resource.type]!, name: NAMES, option: OPTIONS, removal: REMOVALS };
    const kind = random.pick(["field", "field", "field", "field", "name", "option", "option", "removal"]);
    const [name, edit] = random.pick(Object.entries<Edits[string]>(kinds[kind]));
    const title = `${resource.type} ${resource.name}`;
    if (edit(editing) === false) continue;
    if (!resource.isRemoved && name !== "onDelete") setSwitches(editing);
    return { kind, text: `${title}: ${name}` };
  }
}
