// A simulation of the Cloud TPU API, v1 and v2, served over gRPC from Google's own definitions.
import * as grpc from "@grpc/grpc-js";
import { fromJSON } from "@grpc/proto-loader";
import { promisify } from "node:util";
import { catalogService } from "./catalog";
import { Cloud, find } from "./cloud";
import { controlsOf, type TpuControls } from "./controls";
import { Refusal } from "./errors";
import { nodeService } from "./nodes";
import { descriptor, encode } from "./protos";
import { queuedResourceService } from "./queued-resources";
import { Traffic } from "./traffic";

export type { TpuControls };

export interface TpuEmulator {
  /** `127.0.0.1:PORT`, for `TPU_EMULATOR_HOST`. */
  address: string;
  controls: TpuControls;
  stop(): Promise<void>;
}

interface Request {
  name?: string;
  parent?: string;
  nodeId?: string;
  queuedResourceId?: string;
  node?: { name: string } | null;
}

function targetOf({ name, parent, nodeId, queuedResourceId, node }: Request): string {
  if (nodeId) return `${parent}/nodes/${nodeId}`;
  if (queuedResourceId) return `${parent}/queuedResources/${queuedResourceId}`;
  return name ?? parent ?? node?.name ?? "";
}

function asStatus(error: unknown): Partial<grpc.StatusObject> {
  if (!(error instanceof Refusal)) return { code: grpc.status.INTERNAL, details: String(error) };
  const metadata = new grpc.Metadata();
  metadata.set("grpc-status-details-bin", encode("google.rpc.Status", { ...error.status, details: error.details }));
  return { code: error.code, details: error.message, metadata };
}

function handlerOf(
  cloud: Cloud,
  traffic: Traffic,
  method: string,
  answer: (request: never) => object,
): grpc.handleUnaryCall<Request, object> {
  const verb = /^[A-Z][a-z]+/.exec(method)?.[0].toLowerCase() ?? "";
  const subject = /Operation|AcceleratorType|(Runtime|TensorFlow)Version/.exec(method)?.[0].toLowerCase() ?? "node";
  const permission = `tpu.${subject}s.${verb}`;
  return ({ request }, reply) => {
    for (const holder of [request, request.node ?? {}] as Request[]) {
      for (const key of ["name", "parent"] as const) holder[key] &&= cloud.withProjectId(holder[key]);
    }
    const target = targetOf(request);
    const write = verb !== "get" && verb !== "list";
    const fault = traffic.receive({ method, target, write });
    let outcome: Parameters<typeof reply> = [null];
    try {
      cloud.authorize(target, permission);
      if (write) cloud.requireBelowRateLimit(target, method);
      if (fault?.kind !== "drop") outcome = [null, answer(request as never)];
    } catch (error) {
      outcome = [asStatus(error)];
    }
    if (!fault) reply(...outcome);
    else if (fault.kind !== "hang") {
      reply({ code: fault.code ?? grpc.status.UNAVAILABLE, details: fault.message ?? "Connection dropped" });
    }
  };
}

export async function startTpuEmulator(): Promise<TpuEmulator> {
  const cloud = new Cloud();
  const traffic = new Traffic();
  const definitions = fromJSON(descriptor, { longs: String, enums: String, defaults: true, oneofs: true });
  const services = {
    "google.cloud.tpu.v1.Tpu": { ...nodeService(cloud, "v1"), ...catalogService(cloud) },
    "google.cloud.tpu.v2.Tpu": {
      ...nodeService(cloud, "v2"),
      ...queuedResourceService(cloud),
      ...catalogService(cloud),
    },
    "google.longrunning.Operations": { GetOperation: ({ name }: { name: string }) => find(cloud.operations, name) },
  };

  const server = new grpc.Server();
  for (const [name, answers] of Object.entries(services)) {
    const handlers = Object.entries(answers).map(
      ([method, answer]) => [method, handlerOf(cloud, traffic, method, answer)] as const,
    );
    server.addService(definitions[name] as grpc.ServiceDefinition, Object.fromEntries(handlers));
  }
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", grpc.ServerCredentials.createInsecure());

  return {
    address: `127.0.0.1:${port}`,
    controls: controlsOf(cloud, traffic),
    stop() {
      cloud.stopped = true;
      server.forceShutdown();
      return Promise.resolve();
    },
  };
}
