// Finds a keepalived that has stopped or was edited, and one that the state does not know of.
import { FleetError } from "../../../common/errors";
import { listOf } from "../../../common/text";
import type { PoolReadContext } from "../context";
import { probeHosts } from "../logins";
import type { KeepalivedSettings, PoolMembership } from "../schema";
import { holdsVirtualIP, type KeepalivedFacts, readKeepalivedFacts } from "./facts";
import { renderConfig, type SettingsByHost } from "./settings";

function isIntact(settings: KeepalivedSettings, { isRunning, config }: KeepalivedFacts): boolean {
  const [source = "", address = ""] = [/^ *interface (\S+)/m, / dev (\S+)/].map((name) => name.exec(config)?.[1]);
  return isRunning && config === renderConfig(settings, { source, address: settings.device ?? address });
}

/** `found` has the masters that could be asked. Those that the next deployment has to put right are marked as stale. */
export function compareKeepalived(
  applied: SettingsByHost,
  found: ReadonlyMap<string, KeepalivedFacts>,
): { keepalived?: SettingsByHost; drift?: string; warning?: string } {
  const stale = [...found].flatMap(([member, facts]) => {
    const known = applied[member];
    if (known && !known.stale && isIntact(known, facts)) return [];
    const settings = known ?? (facts.configured && { address: facts.configured, source: member, peers: [] });
    return settings ? [[member, { ...settings, stale: true }] as const] : [];
  });
  const keepalived = { ...applied, ...Object.fromEntries(stale) };
  const holders = [...found].filter(([, facts]) => holdsVirtualIP(facts)).map(([member]) => member);
  return {
    keepalived: Object.keys(keepalived).length > 0 ? keepalived : undefined,
    drift:
      stale.length > 0
        ? `keepalived has stopped, or has other settings, on ${listOf(stale.map(([member]) => member).sort())}.`
        : undefined,
    warning:
      holders.length > 1
        ? `${listOf(holders.sort())} each hold the virtual IP. Let IP protocol 112, VRRP, pass between them.`
        : undefined,
  };
}

/** `masters` are the addresses of those that are worth asking. */
export async function refreshVirtualIP(
  context: PoolReadContext,
  membership: PoolMembership,
  masters: string[],
): Promise<{ keepalived?: SettingsByHost; drift?: string }> {
  const found = new Map<string, KeepalivedFacts>();
  const applied = context.request.privateState.keepalived ?? {};
  for (const [address, facts] of await probeHosts(context, membership, masters, readKeepalivedFacts)) {
    if (!(facts instanceof FleetError)) found.set(address, facts);
    else if (applied[address]) context.log.warn(`Not checked: keepalived on ${address}. ${facts.message}`);
  }
  const { warning, ...refreshed } = compareKeepalived(applied, found);
  if (warning) context.log.warn(warning);
  return refreshed;
}
