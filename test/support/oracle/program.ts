// A program as data. It is made of groups that do not touch each other, so that one deployment can try an edit in each.
import { cri } from "../../lifecycle/machine-pool/support";

export interface Declared {
  type: string;
  name: string;
  args: any;
  /** `parent` is true for a child of the program's one component, and `dependsOn` holds logical names. */
  options: any;
  /** It has been taken out of the program, and may come back. */
  isRemoved?: boolean;
}

export interface Group {
  /** Every name in it starts with this and a dash. */
  id: string;
  resources: Declared[];
  /** The inventories or the addresses that it may use. */
  hosts: string[];
}

export const PROGRAM = `const made = {};
const component = new pulumi.ComponentResource("test:index:Component", "component");
for (const { type, name, args, options } of require("./program.json")) {
  const { parent, deletedWith, dependsOn = [], aliases = [], ...others } = options;
  const parentOf = (isChild) => (isChild ? component : undefined);
  made[name] = new fleet[type](name, { cluster: { installCrds: true }, ...JSON.parse(JSON.stringify(args), (_, value) => value?.secret ? pulumi.secret(value.secret) : value) }, {
    ...others,
    parent: parentOf(parent),
    deletedWith: made[deletedWith],
    dependsOn: dependsOn.flatMap((other) => made[other] ?? []),
    aliases: aliases.map((alias) => ({ name: alias.name, parent: parentOf(alias.parent) })),
  });
}`;

export const gpus = (quota: number) => ({ resources: { gpu: { quota } } });

/** Only the TPUs follow the stack's namespace, since hosts and their logins cannot move to another. */
const inDefault = (name: string) => ({ name, namespace: "default" });

export const machine = (name: string, pool: string): Declared =>
  declare("BaremetalMachine", name, {
    metadata: { namespace: "default" },
    version: "v1.34.3",
    spec: { machineInventoryPoolRef: { name: pool } },
  });

export const hostEntry = (ip: string) => ({ ip, credentialRef: { name: "sandbox-ssh" } });

export function declare(type: string, name: string, args: object = {}): Declared {
  return { type, name, args, options: {} };
}

const pool = (id: string, hosts: string[], more: object) =>
  declare("MachinePool", `${id}-pool`, {
    metadata: { namespace: "default" },
    spec: { version: "1.34.3", cri, pool: hosts.map(hostEntry) },
    ...more,
  });

const FIRST_RESOURCES = {
  queues: (id: string) => [
    declare("Queue", `${id}-top`, { metadata: { name: `${id}-top` }, spec: gpus(16) }),
    declare("Queue", `${id}-leaf`, { spec: { parentQueue: `${id}-top`, ...gpus(4) } }),
  ],
  tree: (id: string) => [
    declare("QueueTree", `${id}-tree`, {
      queues: { [`${id}-root`]: { children: { [`${id}-a`]: gpus(4), [`${id}-b`]: gpus(2) } } },
    }),
  ],
  tenant: (id: string) => [declare("NamespaceSecurity", `${id}-ns`, { spec: { enforce: "warn" } })],
  team: (id: string) => [declare("Team", `${id}-team`, { members: { groups: [id] }, queue: gpus(4), namespace: {} })],
  node: (id: string) => [
    declare("TPUNode", `${id}-tpu`, {
      spec: { zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.12.0" },
    }),
  ],
  slice: (id: string) => [
    declare("TPUVirtualMachine", `${id}-tpu`, {
      spec: { location: "us-central2-b", acceleratorType: "v4-8", runtimeVersion: "tpu-ubuntu2204-base" },
    }),
  ],
  rack: (id: string, hosts: string[]) => [
    declare("MachineInventoryPool", `${id}-pool`, {
      metadata: inDefault(`${id}-pool`),
      spec: { clusterName: "prod", machineInventories: hosts.map((name) => ({ name })) },
    }),
    machine(`${id}-worker`, `${id}-pool`),
  ],
  pool: (id: string, hosts: string[]) => [pool(id, hosts.slice(0, 2), { install: { skip: true } })],
  /** Its hosts are an operator's, and none runs. */
  operated: (id: string) => [pool(id, [], { mode: "controller", wait: false })],
};

export type GroupKind = keyof typeof FIRST_RESOURCES;

export function makeGroups(kinds: GroupKind[], addresses: string[]): Group[] {
  return kinds.map((kind, index) => {
    const id = `${kind}${index}`;
    const hosts = kind === "rack" ? [1, 2, 3].map((n) => `${id}-host${n}`) : kind === "pool" ? addresses : [];
    return { id, hosts, resources: FIRST_RESOURCES[kind](id, hosts) };
  });
}

export function urnOf(stack: string, { type, name, options }: Declared) {
  const parent = options.parent ? "test:index:Component$" : "";
  return `urn:pulumi:${stack}::fleet::${parent}pulumi-nodejs:dynamic/compute-fleet:${type}::${name}`;
}
