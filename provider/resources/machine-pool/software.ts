import { createHash, scryptSync } from "node:crypto";
import { plainVersion } from "../../clients/kubernetes/nodes/versions";
import { addressesOf } from "./hosts";
import type { Args } from "./schema";
import type { Host } from "./spec";

/** What a host runs. To change any of it, the host is drained. */
export interface Software {
  version: string;
  cri: string;
  /** A digest of the kubelet's flags and the environment. */
  settings: string;
  /** The names of the flags from `setup.kubeletArgs`, so that one that is dropped can be removed. */
  flags?: string[];
}

const sorted = (record: Record<string, string> = {}): string => JSON.stringify(Object.entries(record).sort());
const envDigests = new Map<string, string>();

/** Anyone who reads a Node sees the digest, and the environment may hold a proxy's password. */
function slowDigest(env: Record<string, string> | undefined): string {
  if (!env) return "";
  const text = sorted(env);
  const digest = envDigests.get(text) ?? scryptSync(text, "compute-fleet", 16).toString("hex");
  envDigests.set(text, digest);
  return digest;
}

export function kubeletFlags(host: Host, setup: Args["setup"]): Record<string, string> {
  return { "node-ip": addressesOf(host).join(), ...setup?.kubeletArgs };
}

export function settingsOf(host: Host, setup: Args["setup"]): Pick<Software, "settings" | "flags"> {
  const digest = createHash("sha256").update(sorted(kubeletFlags(host, setup)) + slowDigest(setup?.env));
  return { settings: digest.digest("hex").slice(0, 12), flags: setup?.kubeletArgs && Object.keys(setup.kubeletArgs) };
}

export function wantedSoftware({ spec, setup }: Args, host: Host): Software {
  return { version: plainVersion(spec.version), cri: plainVersion(spec.cri.version), ...settingsOf(host, setup) };
}

export function sameSoftware(a: Software, b: Software): boolean {
  return a.version === b.version && a.cri === b.cri && a.settings === b.settings;
}
