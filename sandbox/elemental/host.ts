import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../provider/common/errors";
import type { Kube } from "../../provider/clients/kubernetes/client";
import { ignoring } from "../../provider/clients/kubernetes/errors";
import { type ObjectRef, SECRET, type Secret, secretText } from "../../provider/clients/kubernetes/objects";
import { Kubelet } from "./kubelet";
import { mirror } from "./operator";
import { identityIn, outputOf, parsePlan, type Plan, stepsOf, survivesReboot, userDataOf } from "./plan";
import { withResult } from "./result";

/** `install`: `elemental upgrade` fails. `plan`: every instruction fails. `join`: the host boots, and no Node appears. */
export type Fault = "install" | "plan" | "join";

export interface PlanRun {
  checksum: string;
  /** An agent runs a plan when it is new, again whenever the agent starts, and again after a failure. */
  cause: "new" | "start" | "retry";
  succeeded: boolean;
  /** The image that this run installed, if it installed one. */
  installed?: string;
  plan: Plan;
  /** Milliseconds since 1970. */
  startedAt: number;
}

export interface HostReport {
  runs: PlanRun[];
  boots: number;
  /** The files that plans, the agent and the join have left on it. */
  files: string[];
  image?: string;
  userData?: string;
  /** Each Node that it registered, and whether the bootstrap token in its user data existed at that moment. */
  joins: { node: string; tokenExisted: boolean; at: number }[];
}

export interface World {
  kube: Kube;
  signal: AbortSignal;
  /** Images that no host can install. */
  brokenImages: Set<string>;
  versionOf(image: string | undefined): string;
}

const RETRY_MS = 30_000;
/** At a longer line the agent stops reading, so the command blocks and the plan never ends. */
const LONGEST_LINE_BYTES = 64 * 1024;
const KUBELET_CREDENTIALS = "/etc/kubernetes/kubelet.conf";
const SEED = "/var/lib/cloud/seed/nocloud/user-data";
/** The agent keeps a copy of each plan here, with the files in it. */
const APPLIED_PLANS = "/var/lib/elemental/agent/applied";

/** One host: its agent, its disk and its kubelet. It does one thing at a time. */
export class Host {
  readonly report: HostReport = { runs: [], boots: 0, files: [], joins: [] };
  kubelet?: Kubelet;
  fault?: { at: Fault; output: string };
  installMs = 0;
  installOutput?: string;
  rebootMs = 0;

  private poweredOn = true;
  private agentJustStarted = true;
  private agentHangs = false;
  private firstBoot = false;
  private readonly dueReboots = new Set<PlanRun>();
  private lastFailure = 0;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly world: World,
    readonly inventory: ObjectRef,
    readonly planSecret: ObjectRef,
    private readonly address: string,
  ) {}

  /** Looks at the plan Secret, as agent and operator do whenever it changes. */
  notice(): Promise<void> {
    return this.inTurn(() => this.reconcile());
  }

  powerOff(): Promise<void> {
    return this.inTurn(async () => {
      this.poweredOn = false;
      await this.kubelet?.vanish();
    });
  }

  powerOn(): Promise<void> {
    return this.inTurn(async () => (this.poweredOn ? undefined : this.boot()));
  }

  reboot(): Promise<void> {
    return this.inTurn(() => this.boot());
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    const turn = this.queue.then(() => (this.world.signal.aborted ? undefined : work()));
    this.queue = turn.catch((error: unknown) => {
      if (this.world.signal.aborted) return;
      console.error(`${this.inventory.name}: ${messageOf(error)}`);
      this.later(1000, () => this.notice());
    });
    return turn;
  }

  private later(ms: number, work: () => Promise<void>): void {
    setTimeout(() => void work().catch(() => undefined), ms).unref();
  }

  private async reconcile(): Promise<void> {
    const { kube } = this.world;
    const secret = await kube.get<Secret>(SECRET, this.planSecret);
    if (!secret) return;
    await mirror(kube, this.inventory, secret);
    const plan = parsePlan(secretText(secret, "plan") ?? "");
    const checksum = createHash("sha256")
      .update(Buffer.from(secret.data?.plan ?? "", "base64"))
      .digest("hex");
    const cause = this.causeToRun(secret, checksum);
    if (!this.poweredOn || this.agentHangs || !plan || !cause) return;

    const run: PlanRun = { checksum, cause, succeeded: false, plan, startedAt: Date.now() };
    this.report.runs.push(run);
    const printed = await this.execute(run);
    if (!printed) return;
    const result = { checksum, succeeded: run.succeeded, afterStart: this.agentJustStarted, printed };
    const written = await kube.replace(SECRET, withResult(secret, result)).catch(ignoring(404, 409));
    // An agent whose write-back conflicts exits, and systemd starts it again.
    this.agentJustStarted = !written;
    if (written) await mirror(kube, this.inventory, written);
  }

  private causeToRun(secret: Secret, checksum: string): PlanRun["cause"] | undefined {
    if (secretText(secret, "failed-checksum") === checksum) {
      const allowed = Number(secretText(secret, "max-failures")) || Infinity;
      const givenUp = Number(secretText(secret, "failure-count")) >= allowed;
      return givenUp || Date.now() - this.lastFailure < RETRY_MS ? undefined : "retry";
    }
    if (secretText(secret, "applied-checksum") !== checksum) return "new";
    return this.agentJustStarted ? "start" : undefined;
  }

  private has(path: string): boolean {
    return this.report.files.includes(path);
  }

  private write(path: string): void {
    if (!this.has(path)) this.report.files.push(path);
  }

  /** `target` is a file, a folder, or a folder's `*`. */
  private remove(target: string): void {
    const folder = `${target.replace(/\/\*$/, "")}/`;
    this.report.files = this.report.files.filter((path) => path !== target && !path.startsWith(folder));
  }

  /** Returns what the instructions printed, by name, or `undefined` if the agent hangs. */
  private async execute(run: PlanRun): Promise<Record<string, string> | undefined> {
    const printed: Record<string, string> = {};
    this.write(`${APPLIED_PLANS}/${run.checksum}`);
    for (const { path } of run.plan.files ?? []) this.write(path);
    for (const step of stepsOf(run.plan)) {
      const isSkipped = step.unless !== undefined && this.has(step.unless);
      const failure = isSkipped ? undefined : this.failureOf(step.installs);
      const success = step.installs && !isSkipped ? (this.installOutput ?? `Installed ${step.installs}\n`) : "";
      const output = outputOf(step, failure ?? success, failure !== undefined);
      this.agentHangs = output.split("\n").some((line) => Buffer.byteLength(line) >= LONGEST_LINE_BYTES);
      if (this.agentHangs) return undefined;
      if (step.name && step.saveOutput) printed[step.name] = output;
      if (isSkipped) continue;
      if (failure !== undefined) {
        this.lastFailure = Date.now();
        this.later(RETRY_MS + 100, () => this.notice());
        return printed;
      }
      if (step.cancelsReboot) this.dueReboots.clear();
      if (step.stopsKubelet && this.kubelet) this.kubelet.running = false;
      for (const target of step.removes) this.remove(target);
      if (step.installs) {
        await sleep(this.installMs, undefined, { signal: this.world.signal });
        this.report.image = run.installed = step.installs;
        this.report.userData = userDataOf(run.plan);
        this.remove(KUBELET_CREDENTIALS);
        this.write(SEED);
        this.firstBoot = true;
      }
      if (step.touches) this.write(step.touches);
      if (step.reboots) this.scheduleReboot(run);
    }
    run.succeeded = true;
    return printed;
  }

  private scheduleReboot(run: PlanRun): void {
    this.dueReboots.add(run);
    this.later(this.rebootMs, () =>
      this.inTurn(async () => (this.poweredOn && this.dueReboots.has(run) ? this.boot() : undefined)),
    );
  }

  private failureOf(image: string | undefined): string | undefined {
    if (this.fault?.at === "plan" || (this.fault?.at === "install" && image)) return this.fault.output;
    return image && this.world.brokenImages.has(image) ? `cannot pull ${image}: manifest unknown\n` : undefined;
  }

  /** The agent is quicker than the kubelet, which comes back for as long as it has its credentials. */
  private async boot(): Promise<void> {
    const { firstBoot } = this;
    this.firstBoot = false;
    this.poweredOn = this.agentJustStarted = true;
    this.agentHangs = false;
    this.dueReboots.clear();
    this.report.boots++;
    this.report.files = this.report.files.filter(survivesReboot);
    await this.reconcile();
    if (this.firstBoot) return;
    if (firstBoot && this.has(SEED)) await this.join();
    else if (this.has(KUBELET_CREDENTIALS)) await this.kubelet?.start();
  }

  /** The part of cloud-init and kubeadm. They try once. */
  private async join(): Promise<void> {
    const { kube } = this.world;
    const { hostname: name = this.inventory.name, providerID, token } = identityIn(this.report.userData ?? "");
    this.kubelet = undefined;
    if (!providerID || this.fault?.at === "join") return;
    const version = this.world.versionOf(this.report.image);
    const kubelet = new Kubelet(kube, { name, providerID, address: this.address, version });
    if (await kubelet.nameIsTaken()) return;
    const tokenSecret = { namespace: "kube-system", name: `bootstrap-token-${token?.slice(0, 6)}` };
    const tokenExisted = token !== undefined && (await kube.get(SECRET, tokenSecret)) !== undefined;
    this.report.joins.push({ node: name, tokenExisted, at: Date.now() });
    this.kubelet = kubelet;
    this.write(KUBELET_CREDENTIALS);
    await kubelet.start();
  }
}
