import { protos } from "@google-cloud/tpu";
import { setTimeout as sleep } from "node:timers/promises";
import { backOffMs, type Deadline } from "../../common/wait";
import type { Clients } from "./clients";
import { explain, type Failure, isTrouble } from "./errors";
import { nodeName, type Place, placeOf, requestName, zonePath } from "./names";
import {
  type Api,
  type Catalog,
  type CloudNode,
  type CloudRequest,
  fromV1,
  type NodeSettings,
  type Queueing,
  type Timestamp,
  toV1,
} from "./nodes";

const { v1, v2 } = protos.google.cloud.tpu;

/** How long a read goes on being retried. */
const TIMEOUT_MS = 20_000;
const CALL_MS = { shortest: 5_000, longest: 60_000 };

const RUNTIMES = { v1: "tensorflowVersions", v2: "runtimeVersions" };

interface CallOptions {
  timeout: number;
  retry: null;
}

interface Decoded {
  apiVersion?: string | number;
  state?: string | number;
}

interface DecodedRequest {
  name: string;
  createTime?: Timestamp;
  state?: { state?: string; failedData?: { error?: CloudRequest["error"] } };
  spot?: object;
  tpu?: { nodeSpec?: { node?: NodeSettings; multisliceParams?: object }[] };
}

const PLAIN = { enums: String, longs: String };

/** The client gives `null` for an unset message, which `toObject` leaves out. */
function decodeNode(api: Api, message: object): CloudNode {
  const { apiVersion, state, ...fields }: Decoded =
    api === "v1"
      ? v1.Node.toObject(v1.Node.fromObject(message), PLAIN)
      : v2.Node.toObject(v2.Node.fromObject(message), PLAIN);
  const madeBy = String(apiVersion ?? "");
  return {
    ...((api === "v1" ? fromV1(fields) : fields) as NodeSettings & { name: string }),
    api: madeBy.startsWith("V1") ? "v1" : /^(V2|4)/.test(madeBy) ? "v2" : api,
    state: String(state ?? "STATE_UNSPECIFIED"),
  };
}

function decodeRequest(message: object): CloudRequest {
  const decoded = v2.QueuedResource.toObject(v2.QueuedResource.fromObject(message), PLAIN) as DecodedRequest;
  const [first, ...others] = decoded.tpu?.nodeSpec ?? [];
  return {
    name: decoded.name,
    createTime: decoded.createTime,
    state: decoded.state?.state ?? "STATE_UNSPECIFIED",
    error: decoded.state?.failedData?.error,
    settings: first?.node && {
      ...first.node,
      schedulingConfig: { ...first.node.schedulingConfig, ...(decoded.spot && { spot: true }) },
    },
    labels: first?.node?.labels,
    asksForSeveral: others.length > 0 || first?.multisliceParams !== undefined,
  };
}

function queueingPolicy({ validUntil, validForMs }: Queueing): object | undefined {
  if (validUntil) return { validUntilTime: { seconds: Math.floor(validUntil.getTime() / 1000) } };
  return validForMs === undefined ? undefined : { validUntilDuration: { seconds: Math.ceil(validForMs / 1000) } };
}

/**
 * One version of the Cloud TPU API. Reads are retried. A change is sent once, because only a look at the node can
 * tell whether a failed one arrived, and returns the name of its operation.
 */
export class TpuApi {
  constructor(
    private readonly clients: Clients,
    readonly version: Api,
    private readonly deadline: Deadline,
  ) {}

  async getNode(name: string): Promise<CloudNode | undefined> {
    const reply = await this.find<[object, ...unknown[]]>(name, (options) => this.client.getNode({ name }, options));
    return reply && decodeNode(this.version, reply[0]);
  }

  async listNodes(place: Omit<Place, "id">): Promise<CloudNode[]> {
    const parent = zonePath(place);
    const [nodes] = await this.read<[object[], ...unknown[]]>(parent, (options) =>
      this.client.listNodes({ parent }, options),
    );
    return nodes.map((node) => decodeNode(this.version, node));
  }

  async getRequest(name: string): Promise<CloudRequest | undefined> {
    const reply = await this.find(name, (options) => this.clients.v2.getQueuedResource({ name }, options));
    return reply && decodeRequest(reply[0]);
  }

  async isListed(place: Omit<Place, "id">, catalog: Catalog, id: string): Promise<boolean> {
    const collection = catalog === "type" ? "acceleratorTypes" : RUNTIMES[this.version];
    const name = `${zonePath(place)}/${collection}/${id}`;
    const reply = await this.find<unknown>(name, (options) => {
      if (catalog === "type") return this.client.getAcceleratorType({ name }, options);
      return this.version === "v1"
        ? this.clients.v1.getTensorFlowVersion({ name }, options)
        : this.clients.v2.getRuntimeVersion({ name }, options);
    });
    return reply !== undefined;
  }

  /** The ids of the accelerator types or the runtimes that a zone lists. */
  async listCatalog(place: Omit<Place, "id">, catalog: Catalog): Promise<string[]> {
    const parent = zonePath(place);
    const [entries] = await this.read<[{ name?: string | null }[], ...unknown[]]>(parent, (options) => {
      if (catalog === "type") return this.client.listAcceleratorTypes({ parent }, options);
      return this.version === "v1"
        ? this.clients.v1.listTensorFlowVersions({ parent }, options)
        : this.clients.v2.listRuntimeVersions({ parent }, options);
    });
    return entries.map(({ name }) => placeOf(name ?? "").id);
  }

  /** Throws the failure of an operation on `target`. One that the service no longer knows counts as done. */
  async isDone(name: string, target: string): Promise<boolean> {
    const request = new protos.google.longrunning.GetOperationRequest({ name });
    const reply = await this.find(target, (options) => this.client.getOperation(request, options));
    if (reply?.[0].error) throw explain(reply[0].error, target, "operation");
    return reply === undefined || reply[0].done;
  }

  createNode(place: Place, settings: NodeSettings): Promise<string> {
    const node: object = this.version === "v1" ? toV1(settings) : settings;
    const request = { parent: zonePath(place), nodeId: place.id, node };
    return this.change(nodeName(place), (options) =>
      this.version === "v1"
        ? this.clients.v1.createNode(request, options)
        : this.clients.v2.createNode(request, options),
    );
  }

  /** Asks for a node through a queued resource of the same id. */
  queueFor(place: Place, settings: NodeSettings, queueing: Queueing): Promise<string> {
    const parent = zonePath(place);
    const queuedResource: object = {
      tpu: { nodeSpec: [{ parent, nodeId: place.id, node: settings }] },
      spot: queueing.spot ? {} : undefined,
      reservationName: queueing.reservationName,
      queueingPolicy: queueingPolicy(queueing),
    };
    const request = { parent, queuedResourceId: place.id, queuedResource };
    return this.change(requestName(place), (options) => this.clients.v2.createQueuedResource(request, options));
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

  deleteRequest(name: string, { withNode }: { withNode: boolean }): Promise<string> {
    return this.change(name, (options) => this.clients.v2.deleteQueuedResource({ name, force: withNode }, options));
  }

  private get client(): Clients[Api] {
    return this.clients[this.version];
  }

  private async call<T>(name: string, send: (options: CallOptions) => Promise<T>): Promise<T> {
    const timeout = Math.min(Math.max(this.deadline.remainingMs, CALL_MS.shortest), CALL_MS.longest);
    try {
      return await send({ timeout, retry: null });
    } catch (error) {
      throw explain(error as Failure, name, "call");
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
    const patience = this.deadline.within(TIMEOUT_MS);
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.call(name, send);
      } catch (error) {
        if (!isTrouble(error, "passing") || patience.remainingMs === 0) throw error;
        await sleep(Math.min(backOffMs(attempt, 100, 4000), patience.remainingMs));
      }
    }
  }

  private find<T>(name: string, send: (options: CallOptions) => Promise<T>): Promise<T | undefined> {
    return this.read(name, send).catch((error: unknown) => {
      if (!isTrouble(error, "not-found")) throw error;
      return undefined;
    });
  }
}
