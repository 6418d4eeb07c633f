import { protos } from "@google-cloud/tpu";
import { setTimeout as sleep } from "node:timers/promises";
import { backOffMs, type Deadline } from "../../common/wait";
import type { TpuClients } from "./clients";
import { toTpuError, type GoogleFailure, isTpuError } from "./errors";
import {
  anyReservationName,
  nodeName,
  type NodeAddress,
  parseResourceName,
  queuedResourceName,
  zonePath,
} from "./names";
import {
  type TpuApiVersion,
  type CatalogName,
  type CloudNode,
  type QueuedResource,
  fromV1Node,
  isOwnCidrBlock,
  type NodeSettings,
  type ProjectListing,
  type QueueingOptions,
  type Timestamp,
  toV1Node,
} from "./nodes";

const { v1, v2 } = protos.google.cloud.tpu;

/** How long a read goes on being retried, unless it is over a rate limit, which may last for more than a minute. */
const TIMEOUT_MS = 20_000;
const CALL_MS = { shortest: 5_000, longest: 60_000 };

const RUNTIMES = { v1: "tensorflowVersions", v2: "runtimeVersions" };

interface CallOptions {
  timeout: number;
  retry: null;
}

interface PageReply {
  nextPageToken?: string | null;
  unreachable?: string[] | null;
}

interface Decoded {
  apiVersion?: string | number;
  state?: string | number;
}

interface DecodedQueuedResource {
  name: string;
  createTime?: Timestamp;
  state?: { state?: string; failedData?: { error?: QueuedResource["error"] } };
  spot?: object;
  reservationName?: string;
  tpu?: { nodeSpec?: { node?: NodeSettings; multisliceParams?: { nodeCount?: number; nodeIdPrefix?: string } }[] };
}

const PLAIN = { enums: String, longs: String };

/** The client gives `null` for an unset message, which `toObject` leaves out. */
function decodeNode(api: TpuApiVersion, message: object): CloudNode {
  const { apiVersion, state, ...fields }: Decoded =
    api === "v1"
      ? v1.Node.toObject(v1.Node.fromObject(message), PLAIN)
      : v2.Node.toObject(v2.Node.fromObject(message), PLAIN);
  const madeBy = String(apiVersion ?? "");
  return {
    ...((api === "v1" ? fromV1Node(fields) : fields) as NodeSettings & { name: string }),
    api: madeBy.startsWith("V1") ? "v1" : /^(V2|4)/.test(madeBy) ? "v2" : api,
    state: String(state ?? "STATE_UNSPECIFIED"),
  };
}

function decodeQueuedResource(message: object): QueuedResource {
  const decoded = v2.QueuedResource.toObject(v2.QueuedResource.fromObject(message), PLAIN) as DecodedQueuedResource;
  const [first, ...others] = decoded.tpu?.nodeSpec ?? [];
  const { nodeCount, nodeIdPrefix } = first?.multisliceParams ?? {};
  const isPrefix = !nodeIdPrefix || nodeIdPrefix === parseResourceName(decoded.name).id;
  return {
    name: decoded.name,
    createTime: decoded.createTime,
    state: decoded.state?.state ?? "STATE_UNSPECIFIED",
    error: decoded.state?.failedData?.error,
    settings: first?.node && {
      ...first.node,
      schedulingConfig: {
        ...first.node.schedulingConfig,
        ...(decoded.spot && { spot: true }),
        ...(decoded.reservationName && { reserved: true }),
      },
    },
    labels: first?.node?.labels,
    asksForSeveral: others.length > 0 || first?.multisliceParams !== undefined,
    slices: others.length === 0 && isPrefix ? nodeCount : undefined,
  };
}

function withoutSharedRange(settings: NodeSettings): NodeSettings {
  return isOwnCidrBlock(settings.cidrBlock) ? settings : { ...settings, cidrBlock: undefined };
}

function queueingPolicy({ validUntil, validForMs }: QueueingOptions): object | undefined {
  if (validUntil) return { validUntilTime: { seconds: Math.floor(validUntil.getTime() / 1000) } };
  return validForMs === undefined ? undefined : { validUntilDuration: { seconds: Math.ceil(validForMs / 1000) } };
}

/**
 * One version of the Cloud TPU API. Reads are retried. A change is sent once, because only a look at the node can
 * tell whether a failed one arrived, and returns the name of its operation.
 */
export class TpuApi {
  constructor(
    private readonly clients: TpuClients,
    readonly version: TpuApiVersion,
    private readonly deadline: Deadline,
  ) {}

  async getNode(name: string): Promise<CloudNode | undefined> {
    const reply = await this.find<[object, ...unknown[]]>(name, (options) => this.client.getNode({ name }, options));
    return reply && decodeNode(this.version, reply[0]);
  }

  async listNodes(address: Omit<NodeAddress, "id">): Promise<CloudNode[]> {
    const parent = zonePath(address);
    const [nodes] = await this.read<[object[], ...unknown[]]>(parent, (options) =>
      this.client.listNodes({ parent }, options),
    );
    return nodes.map((node) => decodeNode(this.version, node));
  }

  /** Of every zone. Requests are read first, so that the nodes of one that is ACTIVE are listed too. */
  async listProject(project: string): Promise<ProjectListing> {
    const parent = zonePath({ project, zone: "-" });
    const unreachable = new Set<string>();
    // Left to read the pages itself, the client drops `unreachable`.
    const readPages = async (method: "listNodes" | "listQueuedResources"): Promise<object[]> => {
      const items: object[] = [];
      let pageToken: string | null | undefined;
      do {
        const [page, , reply] = await this.read<[object[], unknown, PageReply]>(parent, (options) =>
          this.clients.v2[method]({ parent, pageToken }, { ...options, autoPaginate: false }),
        );
        items.push(...page);
        for (const zone of reply.unreachable ?? []) unreachable.add(zone.replace(/^.*\//, ""));
        pageToken = reply.nextPageToken;
      } while (pageToken);
      return items;
    };
    const requests = (await readPages("listQueuedResources")).map(decodeQueuedResource);
    const nodes = (await readPages("listNodes")).map((node) => decodeNode("v2", node));
    return { requests, nodes, unreachable: [...unreachable].sort() };
  }

  async getQueuedResource(name: string): Promise<QueuedResource | undefined> {
    const reply = await this.find(name, (options) => this.clients.v2.getQueuedResource({ name }, options));
    return reply && decodeQueuedResource(reply[0]);
  }

  async isListed(address: Omit<NodeAddress, "id">, catalog: CatalogName, id: string): Promise<boolean> {
    const collection = catalog === "type" ? "acceleratorTypes" : RUNTIMES[this.version];
    const name = `${zonePath(address)}/${collection}/${id}`;
    const reply = await this.find<unknown>(name, (options) => {
      if (catalog === "type") return this.client.getAcceleratorType({ name }, options);
      return this.version === "v1"
        ? this.clients.v1.getTensorFlowVersion({ name }, options)
        : this.clients.v2.getRuntimeVersion({ name }, options);
    });
    return reply !== undefined;
  }

  /** The ids of the accelerator types or the runtimes that a zone lists. */
  async listCatalog(address: Omit<NodeAddress, "id">, catalog: CatalogName): Promise<string[]> {
    const parent = zonePath(address);
    const [entries] = await this.read<[{ name?: string | null }[], ...unknown[]]>(parent, (options) => {
      if (catalog === "type") return this.client.listAcceleratorTypes({ parent }, options);
      return this.version === "v1"
        ? this.clients.v1.listTensorFlowVersions({ parent }, options)
        : this.clients.v2.listRuntimeVersions({ parent }, options);
    });
    return entries.map(({ name }) => parseResourceName(name ?? "").id);
  }

  /** Throws the failure of an operation on `target`. One that the service no longer knows counts as done. */
  async isOperationDone(name: string, target: string): Promise<boolean> {
    const request = new protos.google.longrunning.GetOperationRequest({ name });
    const reply = await this.find(target, (options) => this.client.getOperation(request, options));
    if (reply?.[0].error) throw toTpuError(reply[0].error, target, "operation");
    return reply === undefined || reply[0].done;
  }

  createNode(address: NodeAddress, settings: NodeSettings): Promise<string> {
    const node: object = this.version === "v1" ? toV1Node(settings) : withoutSharedRange(settings);
    const request = { parent: zonePath(address), nodeId: address.id, node };
    return this.change(nodeName(address), (options) =>
      this.version === "v1"
        ? this.clients.v1.createNode(request, options)
        : this.clients.v2.createNode(request, options),
    );
  }

  /** Asks for a node through a queued resource of the same id. */
  createQueuedResource(address: NodeAddress, settings: NodeSettings, queueing: QueueingOptions): Promise<string> {
    const parent = zonePath(address);
    // The request names the tier. That of its node is not heeded.
    const { schedulingConfig, ...node } = withoutSharedRange(settings);
    const ids = queueing.slices
      ? { multisliceParams: { nodeCount: queueing.slices, nodeIdPrefix: address.id } }
      : { nodeId: address.id };
    const queuedResource: object = {
      tpu: { nodeSpec: [{ parent, ...ids, node }] },
      spot: queueing.spot ? {} : undefined,
      reservationName:
        queueing.reservationName ?? (schedulingConfig?.reserved ? anyReservationName(address) : undefined),
      queueingPolicy: queueingPolicy(queueing),
    };
    const request = { parent, queuedResourceId: address.id, queuedResource };
    return this.change(queuedResourceName(address), (options) =>
      this.clients.v2.createQueuedResource(request, options),
    );
  }

  reimageNode(name: string, tensorflowVersion: string | undefined): Promise<string> {
    return this.change(name, (options) => this.clients.v1.reimageNode({ name, tensorflowVersion }, options));
  }

  updateNode(name: string, settings: NodeSettings, paths: string[]): Promise<string> {
    const node: object = { ...settings, name };
    return this.change(name, (options) => this.clients.v2.updateNode({ node, updateMask: { paths } }, options));
  }

  deleteNode(name: string): Promise<string> {
    return this.change(name, (options) => this.client.deleteNode({ name }, options));
  }

  deleteQueuedResource(name: string, { withNode }: { withNode: boolean }): Promise<string> {
    return this.change(name, (options) => this.clients.v2.deleteQueuedResource({ name, force: withNode }, options));
  }

  private get client(): TpuClients[TpuApiVersion] {
    return this.clients[this.version];
  }

  private async call<T>(name: string, send: (options: CallOptions) => Promise<T>): Promise<T> {
    const timeout = Math.min(Math.max(this.deadline.remainingMs, CALL_MS.shortest), CALL_MS.longest);
    await this.clients.renewToken(timeout);
    try {
      return await send({ timeout, retry: null });
    } catch (error) {
      throw toTpuError(error as GoogleFailure, name, "call");
    }
  }

  private async change(
    name: string,
    send: (options: CallOptions) => Promise<[{ name?: string }, ...unknown[]]>,
  ): Promise<string> {
    const [operation] = await this.call(name, send);
    return operation.name ?? "";
  }

  private async read<T>(name: string, send: (options: CallOptions) => Promise<T>): Promise<T> {
    const retryDeadline = this.deadline.within(TIMEOUT_MS);
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.call(name, send);
      } catch (error) {
        const isLimited = isTpuError(error, "rate-limit");
        const { remainingMs } = isLimited ? this.deadline : retryDeadline;
        if (!isTpuError(error, "transient", "rate-limit") || remainingMs === 0) throw error;
        await sleep(Math.min(backOffMs(attempt, 100, isLimited ? 30_000 : 4000), remainingMs));
      }
    }
  }

  private find<T>(name: string, send: (options: CallOptions) => Promise<T>): Promise<T | undefined> {
    return this.read(name, send).catch((error: unknown) => {
      if (!isTpuError(error, "not-found")) throw error;
      return undefined;
    });
  }
}
