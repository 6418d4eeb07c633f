import { addressesOf, splitEndpoint } from "./addresses";
import type { ClusterSettings } from "./cluster-settings";
import { hostsOf } from "./hosts";
import type { PoolArgs } from "./schema";

const PROXIES = ["http_proxy", "https_proxy", "all_proxy"];

/**
 * `setup.env` as the hosts get it. A proxy is set in both cases, since apt reads only the lower, and the cluster's own
 * addresses are exempt from it.
 */
export function completeProxyVariables(args: PoolArgs, cluster: ClusterSettings): Record<string, string> {
  const given = args.setup?.env ?? {};
  const inBothCases = (name: string, value: string | undefined): [string, string][] =>
    value ? [name, name.toUpperCase()].map((key) => [key, value]) : [];
  const proxies = PROXIES.flatMap((name) => inBothCases(name, given[name] ?? given[name.toUpperCase()]));
  if (proxies.length === 0) return given;

  const exempt = [
    ...[given.NO_PROXY, given.no_proxy].flatMap((list) => list?.split(",").map((entry) => entry.trim()) ?? []),
    ...["localhost", "127.0.0.1", "::1", splitEndpoint(cluster.endpoint ?? "")?.host],
    ...hostsOf(args).flatMap(addressesOf).sort(),
    ...[...cluster.subnets, ".svc", `.${cluster.dnsDomain}`],
  ];
  // curl takes a star for every host only where it stands alone.
  const noProxy = exempt.includes("*") ? "*" : [...new Set(exempt.filter(Boolean))].join();
  return { ...Object.fromEntries(proxies), ...given, ...Object.fromEntries(inBothCases("no_proxy", noProxy)) };
}
