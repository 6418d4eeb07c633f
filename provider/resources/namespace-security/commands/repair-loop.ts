// A program imports this file, so it loads the work itself on first use.
import { durationInMs } from "../../../common/duration";
import { FleetError, messageOf } from "../../../common/errors";
import { quote } from "../../../common/text";
import { connect, type Kube } from "../../../clients/kubernetes/connect";
import type { Connection } from "../../../clients/kubernetes/connection";
import type { SettingNames, SettingsText } from "../ids/settings";
import type { RepairReport } from "./report";

export interface RepairOptions {
  /** A kubeconfig's path or content, and its context. Defaults to `KUBECONFIG`. */
  cluster?: Connection;
  /** Writes the rebuilt ledger. Without it a repair only reports. */
  apply?: boolean;
  /** Counts the blocks of deleted namespaces as leaks. A namespace that gets one can read the files that it owns. */
  freeRetired?: boolean;
  /** Settings to judge by and to store. Each defaults to the ledger's own, then to OpenShift's. */
  allocator?: Partial<SettingsText>;
  /** `direct` writes the ledger although someone else installed its CRD. Never use it on OpenShift. */
  mode?: "direct";
  /** The pause between the passes of `runUntil`, such as `90s`. The default is `10m`. */
  interval?: string;
  /** Gets each report of `runUntil`. */
  onReport?(report: RepairReport): void;
  /** Gets the error of each pass of `runUntil` that fails. The default prints it. */
  onError?(error: unknown): void;
  /** @internal What messages call the settings. */
  names?: SettingNames;
}

const OPTION_NAMES: SettingNames = {
  uidRange: "allocator.uidRange",
  mcsRange: "allocator.mcsRange",
  mcsLabelsPerProject: "allocator.mcsLabelsPerProject",
};

/**
 * Rebuilds the ledger of UID blocks from the namespaces, and reports what is wrong with either. It never edits a
 * namespace, and it is safe beside running deployments.
 *
 * @example
 * const report = await new fleet.Repair({ apply: true }).runOnce();
 */
export class Repair {
  private readonly intervalMs: number;
  private kube?: Kube;

  constructor(private readonly options: RepairOptions = {}) {
    const { interval = "10m" } = options;
    this.intervalMs = durationInMs(String(interval)) ?? 0;
    if (this.intervalMs <= 0) {
      throw new FleetError(
        `interval is ${quote(interval)}, which is not a length of time. Write it as in "90s" or "10m".`,
      );
    }
  }

  async runOnce(): Promise<RepairReport> {
    const { repair } = await import("./repair");
    return repair(await this.connect(), { names: OPTION_NAMES, ...this.options });
  }

  /** Runs a pass now and after each interval, also when one fails. It resolves once `signal` has ended the loop. */
  async runUntil(signal: AbortSignal): Promise<void> {
    const { pause } = await import("./shared");
    while (!signal.aborted) {
      await this.runOnce().then(
        (report) => this.options.onReport?.(report),
        (error: unknown) =>
          this.options.onError ? this.options.onError(error) : console.error(`Repair failed: ${messageOf(error)}`),
      );
      await pause(this.intervalMs, signal);
    }
  }

  private async connect(): Promise<Kube> {
    return (this.kube ??= await connect(this.options.cluster));
  }
}
