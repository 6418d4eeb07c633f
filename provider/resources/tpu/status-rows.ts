// What `compute-fleet status` shows of TPUs.
import { type Condition, findCondition } from "../../clients/kubernetes/conditions";
import type { LiveObject } from "../../clients/kubernetes/objects";
import {
  NO_STATUS,
  type StatusReader,
  type StatusRow,
  statusRow,
  whyConditionNotReady,
} from "../../framework/commands/status";
import { TPU_KINDS } from "./inventory";
import { SLICES_ANNOTATION } from "./manifest";

/** An object of either kind. */
type LiveTpu = LiveObject<
  { acceleratorType?: string; acceleratorConfig?: object; zone?: string; location?: string },
  { conditions?: Condition[] }
>;

export async function readTpuRows(reader: StatusReader): Promise<StatusRow[]> {
  const rows = TPU_KINDS.map(async (kind) => (await reader.list<LiveTpu>(kind)).map((tpu) => tpuRow(kind.kind, tpu)));
  return (await Promise.all(rows)).flat();
}

function tpuRow(kind: string, tpu: LiveTpu): StatusRow {
  const { spec = {}, status } = tpu;
  const ready = findCondition(status?.conditions, "Ready");
  const hardware = spec.acceleratorType ?? Object.values(spec.acceleratorConfig ?? {}).join(" ");
  const slices = tpu.metadata.annotations?.[SLICES_ANNOTATION];
  const size = slices ? `${slices} slices of ${hardware}` : hardware;
  return statusRow(kind, tpu, {
    state: ready?.status === "True" ? "Ready" : (ready?.reason ?? "Unknown"),
    detail: [size, spec.zone ?? spec.location].join(" in "),
    problem: ready ? whyConditionNotReady(status?.conditions) : NO_STATUS,
  });
}
