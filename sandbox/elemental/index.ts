import { FleetError, messageOf } from "../../provider/common/errors";
import { quote } from "../../provider/common/text";
import { connect, type Kube } from "../../provider/clients/kubernetes/connect";
import { ignoring } from "../../provider/clients/kubernetes/errors";
import { CONFIG_MAP, NAMESPACE, POD, qualifiedName, SECRET } from "../../provider/clients/kubernetes/objects";
import { type Fault, Host, type HostReport, type World } from "./host";
import type { Pod } from "./kubelet";
import { installInventoryCrd, PLAN_SECRET_TYPE, register } from "./operator";
import { watch } from "./watch";

export interface ElementalOptions {
  /** The path of an administrator's kubeconfig. */
  kubeconfig: string;
  /** Registers `inventory-1` to `inventory-N` in `default`. */
  inventories: number;
  kubernetesVersion: string;
}

export interface InventoryOptions {
  /** Default: `default`. */
  namespace?: string;
  /** Default: the inventory's name, which for every second host has a prefix, as in Alauda's operator. */
  planSecretName?: string;
  /** Added to the MachineInventory's `spec`. */
  spec?: object;
  /** How long installing an image takes. Default: no time. */
  installMs?: number;
  /** What `elemental upgrade` prints when it succeeds. Default: one short line. */
  installOutput?: string;
  /** How long after its plan a host reboots. A real one takes a minute. Default: 150. */
  rebootMs?: number;
}

/** What a test can do to the simulated hosts. Each is known by its inventory's name. */
export interface ElementalControls {
  /** Registers one more host, and resolves when it is Ready. */
  addInventory(name: string, options?: InventoryOptions): Promise<void>;
  /** Makes a host fail until `recover`. `output` is what the failing instruction prints. */
  fail(name: string, at?: Fault, output?: string): Promise<void>;
  /** Makes installing this image fail on every host. */
  breakImage(image: string): Promise<void>;
  /** Cuts the power: the agent answers nothing and the Node turns Unknown, while the inventory stays Ready. */
  silence(name: string): Promise<void>;
  /** Ends a fault, and boots a silent host. */
  recover(name: string): Promise<void>;
  /** Resolves when the host is up again and its agent has run the current plan once more. */
  reboot(name: string): Promise<void>;
  /** What a host has run and installed so far. */
  inspect(name: string): Promise<HostReport>;
  /** The image catalog as it was at the start: the sandbox's version, `v1.34.3` and `v1.34.4`. */
  catalog(): Promise<Record<string, string>>;
}

export interface Elemental {
  controls: ElementalControls;
  stop(): Promise<void>;
}

/** Well within the 40 s after which the node controller calls a Node dead. */
const HEARTBEAT_MS = 10_000;

async function publishCatalog(kube: Kube, versions: string[]): Promise<Record<string, string>> {
  const data = Object.fromEntries(versions.map((version) => [version, `images.test/baremetal-base-image:${version}`]));
  await kube.create(NAMESPACE, { metadata: { name: "cpaas-system" } }).catch(ignoring(409));
  await kube.apply(CONFIG_MAP, { metadata: { namespace: "cpaas-system", name: "elemental-image-catalog" }, data });
  return data;
}

/** A simulation of Elemental's operator, its agents and the Nodes that their hosts become. It executes no plan. */
export async function startElemental(options: ElementalOptions): Promise<Elemental> {
  const kube = await connect({ kubeconfig: options.kubeconfig });
  const ownVersion = options.kubernetesVersion.replace(/^v?/, "v");
  const [catalog] = await Promise.all([
    publishCatalog(kube, [ownVersion, "v1.34.3", "v1.34.4"]),
    installInventoryCrd(kube),
  ]);
  const stopping = new AbortController();
  const world: World = {
    kube,
    signal: stopping.signal,
    brokenImages: new Set(),
    versionOf: (image) => Object.keys(catalog).find((version) => catalog[version] === image) ?? ownVersion,
  };
  const hosts = new Map<string, Host>();
  const controls = controlsOf(world, hosts, catalog);
  const names = Array.from({ length: options.inventories }, (_, index) => `inventory-${index + 1}`);
  await Promise.all(names.map((name) => controls.addInventory(name)));

  const forEachHost = (work: (host: Host) => Promise<void> | false | undefined): void => {
    for (const host of hosts.values()) {
      Promise.resolve(work(host)).catch((error: unknown) => world.signal.aborted || console.error(messageOf(error)));
    }
  };
  const heartbeats = setInterval(() => forEachHost((host) => host.kubelet?.heartbeat()), HEARTBEAT_MS);
  const watches = [
    watch(kube, SECRET, `type=${PLAN_SECRET_TYPE}`, world.signal, ({ metadata }) =>
      forEachHost((host) => qualifiedName(host.planSecret) === qualifiedName(metadata) && host.notice()),
    ),
    watch<Pod>(kube, POD, "spec.nodeName!=", world.signal, (pod) =>
      forEachHost(({ kubelet }) => kubelet?.node.name === pod.spec?.nodeName && kubelet?.tend(pod)),
    ),
  ];
  return {
    controls,
    async stop() {
      clearInterval(heartbeats);
      stopping.abort();
      await Promise.all(watches);
    },
  };
}

function controlsOf(world: World, hosts: Map<string, Host>, catalog: Record<string, string>): ElementalControls {
  const withHost = async <T>(name: string, use: (host: Host) => T | Promise<T>): Promise<T> => {
    const host = hosts.get(name);
    if (!host) throw new FleetError(`There is no simulated host ${quote(name)}. Make it with addInventory.`);
    return await use(host);
  };
  return {
    async addInventory(name, options = {}) {
      const { namespace = "default", planSecretName, spec, installMs = 0, installOutput, rebootMs = 150 } = options;
      if (hosts.has(name)) throw new FleetError(`The simulated host ${quote(name)} exists. Choose another name.`);
      const number = hosts.size + 1;
      const secret = { namespace, name: planSecretName ?? (number % 2 === 0 ? `global-bm-plan-${name}` : name) };
      // 198.18.0.0/15 is reserved for tests, and never routed.
      const address = `198.18.${Math.floor(number / 250)}.${(number % 250) + 1}`;
      const host = new Host(world, { namespace, name }, secret, address);
      host.installMs = installMs;
      host.installOutput = installOutput;
      host.rebootMs = rebootMs;
      hosts.set(name, host);
      const observedNetwork = { interfaces: [{ name: "eth0", addresses: [`${address}/15`] }] };
      await register(world.kube, host.inventory, { observedNetwork, ...spec }, secret);
      await host.notice();
    },
    fail: (name, at = "plan", output = "simulated failure\n") =>
      withHost(name, (host) => void (host.fault = { at, output })),
    breakImage: (image) => Promise.resolve(void world.brokenImages.add(image)),
    silence: (name) => withHost(name, (host) => host.powerOff()),
    recover: (name) =>
      withHost(name, (host) => {
        host.fault = undefined;
        return host.powerOn();
      }),
    reboot: (name) => withHost(name, (host) => host.reboot()),
    inspect: (name) => withHost(name, (host) => structuredClone(host.report)),
    catalog: () => Promise.resolve(catalog),
  };
}
