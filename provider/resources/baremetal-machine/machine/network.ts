import type { JsonObject } from "../../../common/json";
import type { Inventory, ObservedNetwork } from "../inventory";

const isLocalOnly = (address: string): boolean => /^(127\.|169\.254\.|::1(\/|$)|fe[89ab]\w:)/i.test(address);

function addressedInterfaces({ interfaces = [] }: ObservedNetwork): Required<ObservedNetwork>["interfaces"] {
  return interfaces
    .map((nic) => ({ ...nic, addresses: nic.addresses?.filter((address) => !isLocalOnly(address)) }))
    .filter(({ addresses }) => addresses?.length);
}

export function observedAddresses({ spec }: Inventory): string[] {
  const addresses = addressedInterfaces(spec?.observedNetwork ?? {}).flatMap((nic) => nic.addresses ?? []);
  return addresses.map((address) => address.replace(/\/\d+$/, ""));
}

/** cloud-init's `network-config`, so that the host comes back at the addresses it has. */
export function networkConfig({ spec }: Inventory): JsonObject | undefined {
  // An explicit `spec.network` is Elemental's to apply.
  if ((spec?.network?.configurator ?? "none") !== "none") return { config: "disabled" };
  const observed = spec?.observedNetwork ?? {};
  const nics = addressedInterfaces(observed);
  if (nics.length === 0) return undefined;

  const ethernets = nics.map(({ name, mac, mtu, addresses }) => {
    const routes = (observed.routes ?? [])
      .filter((route) => route.gateway && (route.interface ?? nics[0]?.name) === name)
      .map(({ destination, gateway, metric }) => {
        const everywhere = gateway?.includes(":") ? "::/0" : "0.0.0.0/0";
        return { to: destination === "default" ? everywhere : destination, via: gateway, metric };
      });
    const nameservers = { addresses: observed.dnsServers ?? [], search: observed.searchDomains ?? [] };
    const matched = mac && { match: { macaddress: mac.toLowerCase() }, "set-name": name };
    return [name, { ...matched, mtu, addresses, routes, nameservers }] as const;
  });
  return { version: 2, ethernets: Object.fromEntries(ethernets) };
}
