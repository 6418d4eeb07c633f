import type { Deadline } from "../../common/wait";
import { type Access, findUnsupportedCredentials } from "./access";
import type { Clients } from "./clients";
import { TpuError } from "./errors";
import type { Api } from "./nodes";
import type { TpuApi } from "./tpu-api";

export type { TpuApi };

const opened = new Map<string, Promise<Clients>>();

export const isEmulated = (): boolean => Boolean(process.env.TPU_EMULATOR_HOST);

/** Loads Google's client on first use, which keeps it out of a preview that has nothing to ask. */
export async function connect(version: Api, access: Access, deadline: Deadline): Promise<TpuApi> {
  const problem = findUnsupportedCredentials(access, process.env);
  if (problem) throw new TpuError(problem, "credentials");
  const [{ openClients }, { TpuApi }] = await Promise.all([import("./clients"), import("./tpu-api")]);
  const { credentials } = access;
  const key = JSON.stringify([process.env.TPU_EMULATOR_HOST, credentials]);
  const clients = opened.get(key) ?? openClients(credentials);
  opened.set(key, clients);
  clients.catch(() => opened.delete(key));
  return new TpuApi(await clients, version, deadline);
}
