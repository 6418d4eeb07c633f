// What the service checks, fills in and rewrites when it accepts a node.
import { acceleratorOf } from "./accelerators";
import { requireOffered } from "./catalog";
import { type Cloud, placeOf, projectNumber } from "./cloud";
import { invalid, noSuchTier, v1Denied } from "./errors";
import { type ApiVersion, type EmulatedNode, type NetworkConfig, secondsOf } from "./messages";

const scope = (name: string): string => `https://www.googleapis.com/auth/${name}`;
const DEFAULT_SCOPES = [
  "devstorage.read_write",
  "logging.write",
  "service.management",
  "servicecontrol",
  "cloud-platform",
  "pubsub",
].map(scope);

/** The disks as the service stores them. One VM alone can write to a disk. */
export function attachDisks(disks: EmulatedNode["dataDisks"], workers: number): EmulatedNode["dataDisks"] {
  const attached = disks?.map((disk) => (disk.mode === "READ_ONLY" ? disk : { ...disk, mode: "READ_WRITE" }));
  if (workers > 1 && attached?.some(({ mode }) => mode === "READ_WRITE")) {
    throw invalid("A disk in mode READ_WRITE cannot be attached to several workers");
  }
  return attached;
}

export function checkLabels(labels: Record<string, string>): void {
  if (Object.keys(labels).length > 64) throw invalid("A node takes at most 64 labels");
  for (const [key, value] of Object.entries(labels)) {
    if (!/^[a-z][-a-z0-9_]{0,62}$/.test(key) || !/^[-a-z0-9_]{0,63}$/.test(value)) {
      throw invalid(`The label "${key}": "${value}" is not allowed`);
    }
  }
}

/** Gives each worker an external address, or takes it away, as the node's network settings say. */
export function assignExternalIps(node: EmulatedNode): void {
  const wanted = [node.networkConfig, ...(node.networkConfigs ?? [])].some((config) => config?.enableExternalIps);
  node.networkEndpoints.forEach((endpoint, worker) => {
    endpoint.accessConfig = {
      externalIp: wanted ? `203.0.113.${((Number(node.id?.slice(-4)) + worker) % 254) + 1}` : "",
    };
  });
}

function asV1(node: EmulatedNode, serial: number): Partial<EmulatedNode> {
  const number = projectNumber(placeOf(node.name).project);
  if (!node.tensorflowVersion) throw invalid("The field tensorflow_version is required");
  if (node.cidrBlock && node.useServiceNetworking) throw invalid("cidr_block cannot be used with service networking");
  const network = node.network || "default";
  const [, owner, name = network] = /projects\/([^/]+)\/global\/networks\/(.+)$/.exec(network) ?? [];
  return {
    network: `projects/${owner ? projectNumber(owner) : number}/global/networks/${name}`,
    cidrBlock: node.cidrBlock || `10.${200 + ((serial >> 8) % 50)}.${serial % 256}.0/29`,
    serviceAccount: `service-${number}@cloud-tpu.iam.gserviceaccount.com`,
  };
}

function asV2(node: EmulatedNode, serial: number): Partial<EmulatedNode> {
  const { project, zone } = placeOf(node.name);
  const several = node.networkConfigs ?? [];
  if (!node.runtimeVersion) throw invalid("The field runtime_version is required");
  if (node.networkConfig && several.length > 0) throw invalid("network_config and network_configs are both set");
  const expand = (given: string | undefined, prefix: string): string =>
    /projects\/.*/.exec(given ?? "")?.[0] ?? `projects/${project}/${prefix}/${given || "default"}`;
  const complete = (config: NetworkConfig | null | undefined): NetworkConfig => ({
    ...{ enableExternalIps: false, canIpForward: false, queueCount: 0, ...config },
    network: expand(config?.network, "global/networks"),
    subnetwork: expand(config?.subnetwork, `regions/${zone.replace(/-[^-]+$/, "")}/subnetworks`),
  });
  const account = typeof node.serviceAccount === "object" ? node.serviceAccount : null;
  return {
    id: String(7_000_000_000_000_000_000n + BigInt(serial)),
    networkConfig: several.length > 0 ? null : complete(node.networkConfig),
    networkConfigs: several.map(complete),
    cidrBlock: node.cidrBlock || "10.128.0.0/20",
    serviceAccount: {
      email: account?.email || `${projectNumber(project)}-compute@developer.gserviceaccount.com`,
      scope: [...new Set([...(account?.scope.length ? account.scope : DEFAULT_SCOPES), scope("pubsub")])],
    },
  };
}

export function newNode(cloud: Cloud, version: ApiVersion, name: string, request: EmulatedNode | null): EmulatedNode {
  if (!/\/nodes\/[\w.~+%-]+$/.test(name)) throw invalid("The node id is missing or malformed");
  if (!request) throw invalid("The field node is required");
  if ([...request.description].length > 512) throw invalid("The description is longer than 512 characters");
  if (request.cidrBlock && !request.cidrBlock.endsWith("/29")) throw invalid("The CIDR block must be a /29");
  checkLabels(request.labels);
  requireOffered(cloud, version, name, request);
  const { project, zone } = placeOf(name);
  if (version === "v1" && cloud.project(project).condition === "v2-only") throw v1Denied();
  if (cloud.zoneCondition(name) === "no-such-tier") throw noSuchTier(request.acceleratorType, zone);

  const serial = cloud.nextSerial();
  const { workers, ...hardware } = acceleratorOf(request.acceleratorType, request.acceleratorConfig);
  const node: EmulatedNode = {
    ...request,
    ...hardware,
    ...(version === "v1" ? asV1 : asV2)({ ...request, name }, serial),
    name,
    apiVersion: version.toUpperCase(),
    state: "CREATING",
    dataDisks: attachDisks(request.dataDisks, workers),
    createTime: secondsOf(Date.now()),
    schedulingConfig: request.schedulingConfig ?? {},
  };
  const [a = 10, b = 0, c = 0, d = 0] = node.cidrBlock.split(/[./]/).map(Number);
  const first = d + 2 + (node.cidrBlock.endsWith("/29") ? 0 : serial * 4);
  node.networkEndpoints = Array.from({ length: workers }, (_, worker) => ({
    ipAddress: `${a}.${b}.${(c + ((first + worker) >> 8)) % 256}.${(first + worker) % 256}`,
    port: 8470,
  }));
  if (version === "v2") assignExternalIps(node);
  return node;
}
