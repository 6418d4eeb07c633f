// Logs in to hosts that have joined, to read something or only to see that the login works.
import pLimit from "p-limit";
import { HostKeyChanged, HostUnreachable } from "../../clients/ssh/dial";
import { FleetError } from "../../common/errors";
import { sameJson, toJson } from "../../common/json";
import { listOf, quote } from "../../common/text";
import type { ReadContext } from "../../framework/hooks";
import type { Prior } from "../../framework/types";
import { addressOf } from "./addresses";
import type { PoolReadContext, PoolRequest } from "./context";
import { activeHosts, hostsOf } from "./hosts";
import { readMembership } from "./membership";
import { HOSTS_AT_ONCE } from "./operation";
import type { RemoteHost } from "./remote-host";
import type { PoolArgs, PoolMembership, PoolTypes } from "./schema";
import { SshConnections } from "./ssh-connections";

/** `ssh.connectTimeout` may allow for a boot, and a host that is off must not hold up a mere look for that long. */
const CONNECT_TIMEOUT = "10s";

const sharedConnections = new WeakMap<PoolReadContext, SshConnections>();

/** However many probes `work` makes, each host is logged in to once. */
export async function withSharedLogins<T>(
  context: PoolReadContext,
  membership: PoolMembership,
  work: (ssh: SshConnections) => Promise<T>,
): Promise<T> {
  const shared = sharedConnections.get(context);
  if (shared) return work(shared);
  const { request } = context;
  const args = { ...request.args, ssh: { ...request.args.ssh, connectTimeout: CONNECT_TIMEOUT } };
  // The context has getters that throw, so it cannot be copied.
  const withShortTimeout = Object.create(context, { request: { value: { ...request, args } } }) as PoolReadContext;
  const ssh = new SshConnections(withShortTimeout, toJson(membership));
  sharedConnections.set(context, ssh);
  try {
    return await work(ssh);
  } finally {
    sharedConnections.delete(context);
    await ssh.close();
  }
}

/** Runs `probe` on each of these members. The result has, by address, what it returned or why it failed. */
export async function probeHosts<T>(
  context: PoolReadContext,
  membership: PoolMembership,
  addresses: readonly string[],
  probe: (remote: RemoteHost) => Promise<T>,
): Promise<Map<string, T | FleetError>> {
  const results = new Map<string, T | FleetError>();
  const limit = pLimit(HOSTS_AT_ONCE);
  await withSharedLogins(context, membership, (ssh) => {
    const attempt = async (address: string): Promise<void> => {
      const member = membership.hosts[address];
      try {
        if (member) results.set(address, await probe(await ssh.open(address, member)));
      } catch (error) {
        if (!(error instanceof FleetError)) throw error;
        results.set(address, error);
      }
    };
    return Promise.all(addresses.map((address) => limit(attempt, address)));
  });
  return results;
}

/** The addresses of the pool's hosts whose way in is new, by the name of the login that is. */
export function findChangedLogins(args: PoolArgs, prior: Prior<PoolTypes>): Map<string, string[]> {
  const members = prior.mode === "direct" ? (prior.privateState.ledger?.hosts ?? {}) : {};
  const before = new Map(hostsOf(prior.args).map((host) => [addressOf(host), host.credentialRef.name]));
  const differs = (name: string, former: string | undefined): boolean =>
    name !== former || !sameJson(args.credentials?.[name], prior.args.credentials?.[name]);
  const bastion = args.ssh?.bastion?.credentialRef.name;
  const viaNewLogin = bastion !== undefined && differs(bastion, prior.args.ssh?.bastion?.credentialRef.name);

  const changed = new Map<string, string[]>();
  for (const host of activeHosts(args)) {
    const [address, own] = [addressOf(host), host.credentialRef.name];
    const name = differs(own, before.get(address)) ? own : viaNewLogin ? bastion : undefined;
    if (name && members[address]?.software) changed.set(name, [...(changed.get(name) ?? []), address]);
  }
  return changed;
}

/** The login was never offered. A bastion's failure is the cause of its hosts'. */
function wasNotOffered(error: unknown): boolean {
  if (error instanceof HostUnreachable || error instanceof HostKeyChanged) return true;
  return error instanceof Error && error.cause !== undefined && wasNotOffered(error.cause);
}

/** Throws if hosts refuse a changed login and none takes it. Those that are off count for nothing. */
export async function verifyLogins(context: ReadContext<PoolRequest & { prior: Prior<PoolTypes> }>): Promise<void> {
  const { request, log } = context;
  const { args, prior, store } = request;
  const membership = readMembership(request);
  const changed = findChangedLogins(args, prior);
  const isAtHand = (name: string | undefined): boolean =>
    name === undefined || store === "cluster" || args.credentials?.[name] !== undefined;
  const reachable = [...changed.values()]
    .flat()
    .filter(
      (address) => isAtHand(membership.hosts[address]?.credential) && isAtHand(args.ssh?.bastion?.credentialRef.name),
    );
  const results = await probeHosts(context, membership, reachable, (remote) => remote.read("true"));

  const failures: string[] = [];
  for (const [name, addresses] of changed) {
    const taking = addresses.filter((address) => typeof results.get(address) === "string");
    const refusing = addresses.filter((address) => {
      const result = results.get(address);
      return result instanceof FleetError && !wasNotOffered(result);
    });
    const why = (results.get(refusing[0] ?? "") as FleetError | undefined)?.message;
    if (why && taking.length === 0)
      failures.push(`No host takes the changed login ${quote(name)}, so it is not saved. ${why}`);
    else if (why) log.warn(`The changed login ${quote(name)} does not work on ${listOf(refusing)}. ${why}`);
    else if (taking.length === 0)
      log.warn(`The changed login ${quote(name)} is saved untried, since none of its hosts could be asked.`);
  }
  if (failures.length > 0) throw new FleetError(failures.join("\n"));
}
