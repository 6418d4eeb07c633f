export interface TpuCall {
  /** Such as `CreateNode` or `GetOperation`. */
  method: string;
  /** The full name of what it is about. */
  target: string;
  write: boolean;
}

/** Trouble for the next calls that match. */
export interface TpuFault {
  /**
   * - `drop`: the call fails and does nothing.
   * - `lose-reply`: it takes effect, and then fails.
   * - `hang`: it takes effect, and is never answered.
   */
  kind: "drop" | "lose-reply" | "hang";
  /** A method's name, or `write` for any that changes something. Left out, every method. */
  method?: string;
  /** Left out, every project. */
  project?: string;
  /** How many matching calls pass first. */
  skip?: number;
  /** How many it hits. The default is one. */
  times?: number;
  /** The gRPC status. The default is 14, UNAVAILABLE. */
  code?: number;
  message?: string;
}

export const inProject = (name: string, project: string | undefined): boolean =>
  project === undefined || name.startsWith(`projects/${project}/`);

/** The calls received, and the faults that await them. */
export class Traffic {
  readonly calls: TpuCall[] = [];
  faults: TpuFault[] = [];

  /** Records a call, and uses up the fault that hits it. */
  receive(call: TpuCall): TpuFault | undefined {
    this.calls.push(call);
    for (const fault of this.faults) {
      const { method = call.method, project, skip = 0, times = 1 } = fault;
      const matches = (method === "write" ? call.write : method === call.method) && inProject(call.target, project);
      if (!matches || times === 0) continue;
      if (skip === 0) return Object.assign(fault, { times: times - 1 });
      fault.skip = skip - 1;
    }
    return undefined;
  }
}
