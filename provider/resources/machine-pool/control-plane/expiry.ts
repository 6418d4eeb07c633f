// When the masters' certificates are due for renewal.
import { durationInMs } from "../../../common/duration";
import { addressOf } from "../addresses";
import { activeHosts, isMaster } from "../hosts";
import type { PoolArgs, PoolMembership } from "../schema";

const RENEW_BEFORE = "2160h";

export function isDueForRenewal(args: PoolArgs, expiry: string | undefined): boolean {
  const margin = durationInMs(args.controlPlane?.renewBefore ?? RENEW_BEFORE) ?? 0;
  return expiry !== undefined && Date.parse(expiry) - Date.now() < margin;
}

/** The addresses of the masters that have joined and are not left alone. */
export function listActiveMasters(args: PoolArgs, membership: PoolMembership | undefined): string[] {
  if (!isMaster(args)) return [];
  return activeHosts(args)
    .map(addressOf)
    .filter((address) => membership?.hosts[address]?.software);
}

/** A master whose certificates have never been read is taken to have had them with the kubeconfig. */
export function listMastersDue(
  args: PoolArgs,
  membership: PoolMembership | undefined,
  kubeconfigExpiry: string | undefined,
): string[] {
  return listActiveMasters(args, membership).filter((address) =>
    isDueForRenewal(args, membership?.hosts[address]?.certificateExpiry ?? kubeconfigExpiry),
  );
}
