import { v1, v2 } from "@google-cloud/tpu";
import { credentials as channels } from "@grpc/grpc-js";
import { FleetError } from "../../common/errors";
import { quote } from "../../common/text";
import type { SignIn } from "./access";
import { anonymousAuth, authenticate, renewToken } from "./credentials";
import { grpcProxyVariables } from "./proxy";

/** Google's clients, each made on first use. */
export interface TpuClients {
  readonly v1: v1.TpuClient;
  readonly v2: v2.TpuClient;
  /** To be awaited before each call. It throws a `TpuError`. */
  renewToken(timeoutMs: number): Promise<void>;
}

type ClientOptions = NonNullable<ConstructorParameters<typeof v2.TpuClient>[0]>;

function emulatorOptions(host: string): ClientOptions {
  const [, servicePath, port] = /^(?:http:\/\/)?([^/]+):(\d+)\/?$/.exec(host) ?? [];
  if (!servicePath) {
    throw new FleetError(`TPU_EMULATOR_HOST is ${quote(host)}, which is not HOST:PORT. Correct it, or unset it.`);
  }
  const sslCreds = channels.createInsecure();
  return { servicePath, port: Number(port), sslCreds, "grpc.enable_http_proxy": 0 };
}

export async function openTpuClients(signIn: SignIn): Promise<TpuClients> {
  const host = process.env.TPU_EMULATOR_HOST;
  if (!host) Object.assign(process.env, grpcProxyVariables(process.env));
  const auth = host ? anonymousAuth() : await authenticate(signIn);
  const options = { ...(host && emulatorOptions(host)), auth };
  const made: { v1?: v1.TpuClient; v2?: v2.TpuClient } = {};
  return {
    renewToken: (timeoutMs) => renewToken(auth, signIn, timeoutMs),
    get v1() {
      return (made.v1 ??= new v1.TpuClient({ ...options }));
    },
    get v2() {
      return (made.v2 ??= new v2.TpuClient({ ...options }));
    },
  };
}
