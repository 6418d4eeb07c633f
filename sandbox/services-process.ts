// Runs inside the sandbox's network, apart from its owner, so that a test that blocks cannot stall the simulations.
import { request } from "node:https";
import { messageOf } from "../provider/common/errors";
import type { ElementalOptions } from "./elemental";
import type { KaiOptions } from "./kai/service";

export interface ApiRequest {
  url: string;
  ca: string;
  token: string;
  method: string;
  body?: object;
}

export interface Call {
  id: number;
  service: string;
  method: string;
  args: unknown[];
}

export interface Reply {
  id: number;
  result?: unknown;
  error?: string;
}

const REQUEST_MS = 30_000;

const main = {
  /** Returns the emulator's address. */
  async startTpu(): Promise<string> {
    const { startTpuEmulator } = await import("./tpu");
    const { address, controls } = await startTpuEmulator();
    services.tpu = controls;
    return address;
  },

  /** Loading takes a second, which can pass while the API server starts. */
  async loadElemental(): Promise<void> {
    await import("./elemental");
  },

  async startElemental(options: ElementalOptions): Promise<void> {
    const { startElemental } = await import("./elemental");
    services.elemental = (await startElemental(options)).controls;
  },

  async startKai(options: KaiOptions): Promise<void> {
    const { KaiService } = await import("./kai/service");
    services.kai = await KaiService.start(options);
  },

  /** A request to the API server, which the owner cannot reach from outside the lab. Status 0 means no answer. */
  askApiServer({ url, ca, token, method, body }: ApiRequest): Promise<{ status: number; text: string }> {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    return new Promise((resolve) => {
      const fail = (error: Error): void => resolve({ status: 0, text: error.message });
      request(url, { method, ca, headers, signal: AbortSignal.timeout(REQUEST_MS) }, (response) => {
        let text = "";
        response.setEncoding("utf8").on("data", (chunk: string) => (text += chunk));
        response.on("error", fail).on("end", () => resolve({ status: response.statusCode ?? 0, text }));
      })
        .on("error", fail)
        .end(body && JSON.stringify(body));
    });
  },
};

export type MainService = typeof main;

const services: Record<string, object> = { main };

async function answer({ id, service, method, args }: Call): Promise<Reply> {
  try {
    const target = services[service] as Record<string, ((...args: unknown[]) => unknown) | undefined> | undefined;
    if (!target?.[method]) throw new Error(`sandbox.${service} has no method ${method}.`);
    return { id, result: await target[method](...args) };
  } catch (error) {
    return { id, error: messageOf(error) };
  }
}

process.on("message", (call: Call) => void answer(call).then((reply) => process.send?.(reply)));
