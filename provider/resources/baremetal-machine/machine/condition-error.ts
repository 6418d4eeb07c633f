import { FleetError } from "../../../common/errors";

/** The condition that each reason turns false. The first four reasons are upstream's. */
const CONDITIONS = {
  PoolMissing: "InventoryAllocated",
  PoolExhausted: "InventoryAllocated",
  BootstrapWaiting: "BootstrapReady",
  ImageCatalogMiss: "ImageResolved",
  BootstrapInvalid: "BootstrapReady",
  HostnameTaken: "InventoryAllocated",
  HostLost: "InventoryAllocated",
  PlanSecretMissing: "PlanApplied",
  PlanReplaced: "PlanApplied",
  ReprovisionFailed: "PlanApplied",
  CleanFailed: "PlanApplied",
};

/** A failure that the machine's status reports, in a condition that is False. */
export class ConditionError extends FleetError {
  constructor(
    readonly reason: keyof typeof CONDITIONS,
    message: string,
  ) {
    super(message);
  }

  get condition(): string {
    return CONDITIONS[this.reason];
  }

  /** The machine stays Pending, as upstream's does. */
  get leavesPending(): boolean {
    return ["PoolMissing", "PoolExhausted", "BootstrapWaiting"].includes(this.reason);
  }
}
