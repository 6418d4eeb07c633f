import { createHash, scryptSync } from "node:crypto";
import { matchesVersion, plainVersion } from "../../clients/kubernetes/nodes/versions";
import { addressesOf } from "./addresses";
import type { HostSoftware, PoolArgs } from "./schema";
import type { Host } from "./spec";

const sorted = (record: Record<string, string> = {}): string => JSON.stringify(Object.entries(record).sort());
const slowDigests = new Map<string, string>();

/** Anyone who reads a Node sees the digest, and the text may hold a password, so it is hashed as one. */
export function slowDigest(text: string, salt: string): string {
  const key = JSON.stringify([salt, text]);
  const digest = slowDigests.get(key) ?? scryptSync(text, salt, 16).toString("hex");
  slowDigests.set(key, digest);
  return digest;
}

export function kubeletFlags(host: Host, setup: PoolArgs["setup"]): Record<string, string> {
  return { "node-ip": addressesOf(host).join(), ...setup?.kubeletArgs };
}

export function settingsOf(host: Host, setup: PoolArgs["setup"]): Pick<HostSoftware, "settings" | "flags"> {
  const env = setup?.env ? slowDigest(sorted(setup.env), "compute-fleet") : "";
  const digest = createHash("sha256").update(sorted(kubeletFlags(host, setup)) + env);
  return { settings: digest.digest("hex").slice(0, 12), flags: setup?.kubeletArgs && Object.keys(setup.kubeletArgs) };
}

/** A full version, or a minor one. */
export function wantedContainerd({ spec }: Pick<PoolArgs, "spec">): string {
  return plainVersion(spec.cri.version).replace(/^v/, "");
}

export function wantedSoftware({ spec, setup }: Pick<PoolArgs, "spec" | "setup">, host: Host): HostSoftware {
  return { version: plainVersion(spec.version), cri: wantedContainerd({ spec }), ...settingsOf(host, setup) };
}

/** What a host runs once its kubelet has the host's addresses in the place of `formerNodeIp`, and nothing else has changed. */
export function softwareAtNewAddress(
  running: HostSoftware,
  formerNodeIp: string,
  host: Host,
  setup: PoolArgs["setup"],
): HostSoftware {
  const [ip, ipv6] = formerNodeIp.split(",");
  const wasCurrent = running.settings === settingsOf({ ...host, ip, ipv6 }, setup).settings;
  return wasCurrent ? { ...running, settings: settingsOf(host, setup).settings } : running;
}

export function sameSoftware(running: HostSoftware, wanted: HostSoftware): boolean {
  return (
    running.version === wanted.version &&
    matchesVersion(running.cri, wanted.cri) &&
    running.settings === wanted.settings
  );
}
