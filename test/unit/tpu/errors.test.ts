import { toTpuError } from "../../../provider/clients/gcp/errors";
import { pauseAfterRefusalMs } from "../../../provider/resources/tpu/steps/converge";

test.each([
  [8, "Maximum number of DeleteNode requests per minute", "rate-limit"],
  [10, "unable to queue the operation", "busy"],
  [8, "Insufficient reserved capacity", "reservation"],
  [9, "Insufficient reserved capacity", "reservation"],
  [3, "update is not supported while in state PREEMPTED", "preempted"],
  [3, "the accelerator v6e-8 was not found in zone z", "not-offered"],
  [3, "Accelerator type v4-8 as preemptible (true) and reserved (false) is not available in zone z", "not-offered"],
  [8, "Quota 'TPUV5PerProjectPerZoneForTPUAPI' exhausted. Limit 8 in zone z", "quota"],
  [8, "Quota 'APerZoneForTPUAPI' exhausted. Quota limit 'APerRegionForTPUAPI' has been exceeded", "regional-quota"],
  [9, "Your request to provision TPU Node has been denied", "v1-denied"],
  [9, "DeleteQueuedResource is not supported when state is PROVISIONING", "busy"],
  [13, "Quota 'IN_USE_ADDRESSES' exceeded", "addresses"],
])("code %i with %j is %s, in a call and in an operation", (code, message, kind) => {
  for (const source of ["call", "operation"] as const) {
    expect(toTpuError({ code, message }, "projects/p/locations/z/nodes/n", source).kind).toBe(kind);
  }
});

test("under the default time-out the pauses grow to half a minute, and differ between clients", () => {
  const pause = (attempt: number) => pauseAfterRefusalMs(attempt, 30 * 60_000);
  expect(pause(0)).toBeLessThan(250);
  const late = Array.from({ length: 20 }, (_, index) => pause(7 + index * 100));
  expect(late.filter((ms) => !(ms >= 15_000 && ms <= 30_000))).toEqual([]);
  expect(new Set(late).size).toBeGreaterThan(1);
});
