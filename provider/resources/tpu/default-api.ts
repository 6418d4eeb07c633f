import type { Prior } from "../../framework/types";
import type { TpuKind, TpuTypes } from "./types";

type Deployed = Pick<Prior<TpuTypes>, "mode" | "privateState"> & { prior?: Prior<TpuTypes> };

/**
 * The kind as it holds for one resource. A node keeps the API that it was made through, and a new one gets v2, unless
 * Config Connector makes it. Release 0.1 recorded the API in the arguments alone, with the default v1.
 */
export function withDefaultApi(kind: TpuKind, { mode, privateState, prior }: Deployed): TpuKind {
  if (mode === "controller" && !privateState.api) return { ...kind, defaultApi: "v1" };
  const isOld = privateState.node !== undefined || prior?.mode === "controller";
  return { ...kind, defaultApi: privateState.api ?? prior?.args.api ?? (isOld ? "v1" : "v2") };
}
