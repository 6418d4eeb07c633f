import type { Deadline } from "../../common/wait";
import type { SignIn } from "./access";
import type { TpuClients } from "./clients";
import type { TpuApiVersion } from "./nodes";
import type { TpuApi } from "./tpu-api";

export type { TpuApi };

const opened = new Map<string, Promise<TpuClients>>();

export const isEmulated = (): boolean => Boolean(process.env.TPU_EMULATOR_HOST);

/** Loads Google's client on first use, which keeps it out of a preview that has nothing to ask. */
export async function connectTpuApi(version: TpuApiVersion, signIn: SignIn, deadline: Deadline): Promise<TpuApi> {
  const [{ openTpuClients }, { TpuApi }] = await Promise.all([import("./clients"), import("./tpu-api")]);
  const key = JSON.stringify([process.env.TPU_EMULATOR_HOST, signIn]);
  const clients = opened.get(key) ?? openTpuClients(signIn);
  opened.set(key, clients);
  clients.catch(() => opened.delete(key));
  return new TpuApi(await clients, version, deadline);
}
