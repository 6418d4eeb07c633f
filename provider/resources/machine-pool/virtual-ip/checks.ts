// The checks of `controlPlane.virtualIP` that need nothing but the arguments.
import { isIPv6 } from "node:net";
import { valueAt } from "../../../common/json";
import { quote } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import { addressesOf, addressOf, canonicalAddress } from "../addresses";
import { declaredEndpoint, hostsOf, virtualAddressOf } from "../hosts";
import type { PoolArgs } from "../schema";

const PATH = ["controlPlane", "virtualIP", "address"];

export function* checkVirtualAddress(args: PoolArgs): Iterable<Diagnostic> {
  const address = virtualAddressOf(args);
  if (!address) return;
  const given = `controlPlane.virtualIP.address is ${quote(address)}`;
  const family = isIPv6(address) ? "ipv6" : "ip";
  for (const [index, host] of hostsOf(args).entries()) {
    if ([...addressesOf(host), canonicalAddress(host.publicIp ?? "")].includes(address))
      yield error(PATH, `${given}, which is the address of spec.pool[${index}]. Use a free one in the same subnet.`);
    else if (!host[family] && addressOf(host))
      yield error(PATH, `${given}, but spec.pool[${index}] has no ${family}. Set that, or use the hosts' IP version.`);
  }
}

/** keepalived moves an address, and forwards no port. */
export function* checkVirtualPort(args: PoolArgs): Iterable<Diagnostic> {
  const address = virtualAddressOf(args);
  const endpoint = declaredEndpoint(args);
  if (!address || endpoint?.host !== address) return;
  const ports = [
    valueAt(args.kubeadm?.initConfiguration, ["localAPIEndpoint", "bindPort"]),
    ...(hostsOf(args).length > 1
      ? [valueAt(args.kubeadm?.joinConfiguration, ["controlPlane", "localAPIEndpoint", "bindPort"])]
      : []),
  ];
  const other = ports.map((port) => Number(port ?? 6443)).find((port) => port !== endpoint.port);
  if (other === undefined) return;
  yield error(
    ["controlPlane", "endpoint"],
    `The endpoint is port ${endpoint.port} of the virtual IP, but an API server listens on ${other}. Give controlPlane.endpoint the API servers' port.`,
  );
}
