import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { messageOf } from "../../provider/common/errors";
import type { Kube } from "../../provider/kubernetes/client";
import { ignoring } from "../../provider/kubernetes/errors";
import { type ObjectRef, SECRET, type Secret, secretText } from "../../provider/kubernetes/objects";
import { Kubelet } from "./kubelet";
import { mirror } from "./operator";
import { identityIn, parsePlan, type Plan, stepsOf, survivesReboot, userDataOf } from "./plan";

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
const BOOT_MS = 150;

/** One host: its agent, its disk and its kubelet. It does one thing at a time. */
export class Host {
  readonly report: HostReport = { runs: [], boots: 0, joins: [] };
  kubelet?: Kubelet;
  fault?: { at: Fault; output: string };
  installMs = 0;

  private poweredOn = true;
  private agentJustStarted = true;
  private firstBoot = false;
  private files: string[] = [];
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
    if (!this.poweredOn || !plan || !cause) return;

    const run: PlanRun = { checksum, cause, succeeded: false, plan, startedAt: Date.now() };
    this.report.runs.push(run);
    const output = await this.execute(run);
    const written = await kube.replace(SECRET, withResult(secret, run, output)).catch(ignoring(404, 409));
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

  /** Returns what the instructions printed, by name. */
  private async execute(run: PlanRun): Promise<Record<string, string>> {
    for (const step of stepsOf(run.plan)) {
      if (step.unless && this.files.includes(step.unless)) continue;
      const failure = this.failureOf(step.installs);
      if (failure !== undefined) {
        this.lastFailure = Date.now();
        this.later(RETRY_MS + 100, () => this.notice());
        return step.name && step.saveOutput ? { [step.name]: failure } : {};
      }
      if (step.stopsKubelet && this.kubelet) this.kubelet.running = false;
      if (step.installs) {
        await sleep(this.installMs, undefined, { signal: this.world.signal });
        this.report.image = run.installed = step.installs;
        this.report.userData = userDataOf(run.plan);
        this.firstBoot = true;
      }
      if (step.touches) this.files.push(step.touches);
      if (step.reboots) this.later(BOOT_MS, () => this.inTurn(async () => (this.poweredOn ? this.boot() : undefined)));
    }
    run.succeeded = true;
    return {};
  }

  private failureOf(image: string | undefined): string | undefined {
    if (this.fault?.at === "plan" || (this.fault?.at === "install" && image)) return this.fault.output;
    return image && this.world.brokenImages.has(image) ? `cannot pull ${image}: manifest unknown\n` : undefined;
  }

  private async boot(): Promise<void> {
    this.poweredOn = this.agentJustStarted = true;
    this.report.boots++;
    this.files = this.files.filter(survivesReboot);
    const wasInService = this.report.runs.findLast((run) => run.cause === "new")?.installed !== undefined;
    if (this.firstBoot) await this.join();
    else if (wasInService) await this.kubelet?.start();
    this.firstBoot = false;
    await this.reconcile();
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
    await kubelet.start();
  }
}

const base64 = (value: string | Buffer): string => Buffer.from(value).toString("base64");
const inBase64 = (values: Record<string, string | Buffer>): Record<string, string> =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key, base64(value)]));

/** A failure leaves `applied-checksum` as it was, as the real agent does. */
function withResult(secret: Secret, { checksum, succeeded }: PlanRun, printed: Record<string, string>): Secret {
  const output = gzipSync(JSON.stringify(inBase64(printed)));
  const next = (key: string): string => String(Number(secretText(secret, key) ?? 0) + 1);
  const result: Record<string, string | Buffer> = succeeded
    ? {
        "applied-checksum": checksum,
        "applied-output": output,
        "success-count": next("success-count"),
        "failed-checksum": "",
        "failed-output": "",
        "failure-count": "0",
      }
    : { "failed-checksum": checksum, "failed-output": output, "failure-count": next("failure-count") };
  return { ...secret, data: { ...secret.data, ...inBase64(result) } };
}
