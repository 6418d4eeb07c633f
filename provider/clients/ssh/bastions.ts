// A bastion's sshd drops logins beyond ten at a time, so all who go through it at once share one connection.
import { createHash } from "node:crypto";
import type { SshServer } from "./dial";
import { SshSession } from "./session";
import { expectedKeys } from "./trust";

export interface SharedBastion {
  session: Promise<SshSession>;
  /** Call it once. The connection closes with its last user. */
  release(): Promise<void>;
}

const inUse = new Map<string, { session: Promise<SshSession>; users: number }>();

/** Two users share only if each would have logged in the same way, and would trust the same keys. */
function identify(server: SshServer): string {
  const { host, port, login, pinned, personal } = server;
  const trust = [expectedKeys(server), pinned !== undefined, (pinned ?? personal)?.revoked];
  return createHash("sha256")
    .update(JSON.stringify([host, port, login, trust]))
    .digest("hex");
}

export function shareBastion(server: SshServer, timeoutMs: number): SharedBastion {
  const id = identify(server);
  const existing = inUse.get(id);
  const shared = existing ?? { session: SshSession.open(server, timeoutMs), users: 0 };
  const forget = (): void => void (inUse.get(id) === shared && inUse.delete(id));
  if (!existing) {
    inUse.set(id, shared);
    // Whoever comes after a failure or a loss dials anew.
    shared.session.then((session) => session.onLoss(forget), forget);
  }
  shared.users++;
  return {
    session: shared.session,
    async release() {
      if (--shared.users > 0) return;
      forget();
      (await shared.session.catch(() => undefined))?.close();
    },
  };
}
