import type { IncomingMessage } from "node:http";
import { get } from "node:https";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { Kube } from "../../provider/clients/kubernetes/client";
import { Credentials } from "../../provider/clients/kubernetes/credentials";
import { type Kind, type LiveObject, pathOf } from "../../provider/clients/kubernetes/objects";

const RECONNECT_MS = 500;

/** Reports every object that matches, and then each change, until `signal` aborts. After a break it starts over. */
export async function watch<T extends LiveObject>(
  kube: Kube,
  kind: Kind,
  fieldSelector: string,
  signal: AbortSignal,
  changed: (object: T) => void,
): Promise<void> {
  const credentials = Credentials.of(kube.target);
  // Any other starting point needs a cache that is up to date with etcd, which etcd before 3.4.31 cannot confirm.
  const url = `${kube.target.server}${pathOf(kind, {})}?watch=true&resourceVersion=0&fieldSelector=${encodeURIComponent(fieldSelector)}`;
  while (!signal.aborted) {
    try {
      const { tls, headers } = await credentials.get();
      const stream = await new Promise<IncomingMessage>((resolve, reject) => {
        get(url, { ...tls, headers, signal }, resolve).on("error", reject);
      });
      for await (const line of createInterface({ input: stream })) {
        const event = JSON.parse(line) as { type?: string; object: T };
        if (event.type === "ADDED" || event.type === "MODIFIED") changed(event.object);
      }
    } catch {
      // The API server is restarting, or the simulation is stopping.
    }
    await sleep(RECONNECT_MS, undefined, { signal }).catch(() => undefined);
  }
}
