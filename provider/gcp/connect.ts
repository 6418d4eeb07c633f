import type { Deadline } from "../common/wait";
import type { Clients } from "./clients";
import type { Api } from "./nodes";
import type { TpuApi } from "./tpu-api";

export type { TpuApi };

export interface Access {
  /** A key file's content or path. */
  credentials?: string;
  /** They come from the state, so a path may be another machine's. The ambient ones are then used. */
  saved?: boolean;
}

const opened = new Map<string, Promise<Clients>>();

export const isEmulated = (): boolean => Boolean(process.env.TPU_EMULATOR_HOST);

/** Loads Google's client on first use, which keeps it out of a preview that has nothing to ask. */
export async function connect(version: Api, access: Access, deadline: Deadline): Promise<TpuApi> {
  const [{ openClients }, { isAtHand }, { TpuApi }] = await Promise.all([
    import("./clients"),
    import("./credentials"),
    import("./tpu-api"),
  ]);
  const credentials = access.saved && !isAtHand(access.credentials ?? "") ? undefined : access.credentials;
  const key = JSON.stringify([process.env.TPU_EMULATOR_HOST, credentials]);
  const clients = opened.get(key) ?? openClients(credentials);
  opened.set(key, clients);
  clients.catch(() => opened.delete(key));
  return new TpuApi(await clients, version, deadline);
}
