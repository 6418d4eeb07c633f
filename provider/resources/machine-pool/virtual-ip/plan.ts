// The virtual IP's part of a pool's plan.
import { listOf } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import type { Effect } from "../../../framework/effects";
import { addressOf } from "../addresses";
import { declaredEndpoint, hostsOf, isLeftAlone, virtualAddressOf } from "../hosts";
import type { PlanInput } from "../plan/input";
import { findOutdated, sourceOf } from "./settings";

export interface VirtualIPStep {
  action: "syncVirtualIP";
  effects?: Effect[];
}

/** The members once the deployment is over. */
function listFinalMembers({ args, membership }: PlanInput): string[] {
  return hostsOf(args)
    .map(addressOf)
    .filter((address) => address in membership.hosts || !isLeftAlone(args, address));
}

function listEffects(input: PlanInput): Effect[] {
  const { args, request } = input;
  const applied = request.privateState.keepalived ?? {};
  const address = virtualAddressOf(args);
  const outdated = findOutdated(args, listFinalMembers(input), applied);
  const effect = (verb: Effect["verb"], name: string, hosts: string[]): Effect => ({
    verb,
    target: { kind: "virtual IP", name, detail: `keepalived on ${listOf(hosts)}` },
  });
  const hostsWith = (name: string): string[] => outdated.filter((host) => applied[host]?.address === name);
  const former = new Set(outdated.flatMap((host) => applied[host]?.address ?? []).filter((name) => name !== address));
  const removals = [...former].map((name) => effect("delete", name, hostsWith(name)));
  if (!address || outdated.length === 0) return removals;
  if (Object.values(applied).some((settings) => settings?.address === address))
    return [...removals, effect("update", address, outdated)];
  return [...removals, { ...effect("create", address, outdated), possible: Boolean(args.adopt) && !request.prior }];
}

/**
 * The cluster may be out of reach until the step `before` has run. The step `after` follows the hosts that have joined
 * and left. `restartsApiServers` makes the address go away for a moment if there is only one.
 */
export function planVirtualIP(
  input: PlanInput,
  restartsApiServers: boolean,
): Record<"before" | "after", VirtualIPStep[]> {
  const { args, request, membership } = input;
  const effects = listEffects(input);
  const joined = Object.keys(membership.hosts).filter((address) => membership.hosts[address]?.software);
  const isOutdated = findOutdated(args, joined, request.privateState.keepalived ?? {}).length > 0;
  const comesFirst = request.prior && (isOutdated || (restartsApiServers && virtualAddressOf(args)));
  return {
    before: comesFirst ? [{ action: "syncVirtualIP" }] : [],
    after: effects.length > 0 ? [{ action: "syncVirtualIP", effects }] : [],
  };
}

/** A master that is not told of a new one does not advertise to it, and both would hold the address. */
function* checkPeersCanFollow(input: PlanInput): Iterable<Diagnostic> {
  const { args, request, changes } = input;
  const address = virtualAddressOf(args);
  if (!address) return;
  for (const member of listFinalMembers(input).filter((member) => isLeftAlone(args, member))) {
    const settings = request.privateState.keepalived?.[member];
    if (settings?.address !== address) continue;
    const unknown = changes.join.find(({ host }) => !settings.peers.includes(sourceOf(host, address) ?? ""));
    if (!unknown) continue;
    yield error(
      ["spec", "pool"],
      `spec.pool adds ${unknown.address} while ${member} is left alone, so both could take the virtual IP ${address}. ` +
        `Bring ${member} back first. If it is gone for good, take it out of spec.pool and add it to forgetHosts.`,
    );
  }
}

/** A refresh may find that the masters of an adopted cluster carry its endpoint. */
function* checkEndpointIsCarried(input: PlanInput): Iterable<Diagnostic> {
  const address = declaredEndpoint(input.args)?.host;
  if (!listEffects(input).some(({ verb, target }) => verb === "delete" && target.name === address)) return;
  yield error(
    ["controlPlane", "virtualIP"],
    `The masters carry the endpoint as a virtual IP, which the program lacks. Set controlPlane.virtualIP.address to "${address}".`,
  );
}

export const virtualIPChecks = [checkPeersCanFollow, checkEndpointIsCarried];
