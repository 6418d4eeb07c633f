import type { Deadline } from "../../common/wait";
import { type GcpAccess, findUnsupportedCredentials } from "./access";
import type { TpuClients } from "./clients";
import { TpuError } from "./errors";
import type { TpuApiVersion } from "./nodes";
import type { TpuApi } from "./tpu-api";

export type { TpuApi };

const opened = new Map<string, Promise<TpuClients>>();

export const isEmulated = (): boolean => Boolean(process.env.TPU_EMULATOR_HOST);

/** Loads Google's client on first use, which keeps it out of a preview that has nothing to ask. */
export async function connectTpuApi(version: TpuApiVersion, access: GcpAccess, deadline: Deadline): Promise<TpuApi> {
  const problem = findUnsupportedCredentials(access, process.env);
  if (problem) throw new TpuError(problem, "credentials");
  const [{ openTpuClients }, { TpuApi }] = await Promise.all([import("./clients"), import("./tpu-api")]);
  const { credentials } = access;
  const key = JSON.stringify([process.env.TPU_EMULATOR_HOST, credentials]);
  const clients = opened.get(key) ?? openTpuClients(credentials);
  opened.set(key, clients);
  clients.catch(() => opened.delete(key));
  return new TpuApi(await clients, version, deadline);
}
