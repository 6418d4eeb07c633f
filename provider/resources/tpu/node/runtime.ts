// The TPU VM runtime that stands for a TensorFlow version.
import { sizeOf } from "../accelerators";
import type { Args } from "./schema";

/** From 2.15 on a runtime names its device interface, and the newer chips have only PJRT. */
const FIRST_PJRT_MINOR = 15;
const LAST_V4_MINOR = 10;

function parseVersion(version: string): { minor: number; patch: string } | undefined {
  const [, minor, patch = "0"] = /^2\.(\d+)(?:\.(\d+))?$/.exec(version) ?? [];
  return minor === undefined ? undefined : { minor: Number(minor), patch };
}

/** `2.16.1` on several hosts is `tpu-vm-tf-2.16.1-pod-pjrt`. What begins with a letter is a runtime's name already. */
export function runtimeOf({ tensorflowVersion, acceleratorType }: Args["spec"]): string {
  const version = parseVersion(tensorflowVersion);
  if (!version) return tensorflowVersion.replace(/^(?=\d)/, "tpu-vm-tf-");
  const { minor, patch } = version;
  const parts = [
    `tpu-vm-tf-2.${minor}.${patch}`,
    (sizeOf({ acceleratorType })?.workers ?? 1) > 1 && "pod",
    minor >= FIRST_PJRT_MINOR && "pjrt",
    minor <= LAST_V4_MINOR && acceleratorType.startsWith("v4-") && "v4",
  ];
  return parts.filter(Boolean).join("-");
}

export function isTooOldForChips({ tensorflowVersion, acceleratorType }: Args["spec"]): boolean {
  const version = parseVersion(tensorflowVersion);
  return version !== undefined && version.minor < FIRST_PJRT_MINOR && /^(v5litepod|v5p|v6e)-/.test(acceleratorType);
}
