import fc from "fast-check";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Stack } from "../stack";
import type { World } from "../world";
import { killFamily } from "./family";

export interface Scenario {
  name: string;
  /** A write that does not go to Kubernetes, which every operation must have been killed after. */
  outsideWrite?: RegExp;
  /** What its delete has begun on cannot be brought back, so a killed delete is run again instead. */
  deleteIsFinal?: boolean;
  /** How long the surroundings need to notice what a killed update did. */
  settlingMs?: number;
  /** The program as first deployed (1) and as updated (2). `id` is a DNS label that no other trial has. */
  program(id: string, version: 1 | 2): string;
  /**
   * Fails unless the world holds exactly what that version of the program asks for, or, with no version, nothing of
   * it. It looks through `kubectl` and the simulations' controls, never through the package.
   */
  audit(world: World, id: string, version?: 1 | 2): Promise<void>;
}

const OPERATIONS = ["create", "update", "delete"] as const;
type Operation = (typeof OPERATIONS)[number];

export const SEED = Number(process.env.KILL_SEED ?? 1);
let trials = 0;

/** Runs a command that is killed after its nth write. Returns that write, or `undefined` if there were fewer. */
export async function runKilled(world: World, stack: Stack, command: string, nth: number) {
  const [report, pidFile] = [join(stack.directory, "killed"), join(stack.directory, "pid")];
  rmSync(report, { force: true });
  const env = {
    NODE_OPTIONS: `${process.env.NODE_OPTIONS} --require ${join(__dirname, "killer.js")}`,
    KILL_AFTER_WRITE: String(nth),
    KILL_REPORT: report,
    KILL_CLI_PID: pidFile,
  };
  const script = `echo $$ > "$KILL_CLI_PID"; exec pulumi ${command} --yes --skip-preview --non-interactive`;
  const { code, stdout, stderr } = await world.sandbox.run("sh", ["-c", script], { cwd: stack.directory, env });
  if (existsSync(report)) return readFileSync(report, "utf8");
  if (code !== 0) throw new Error(stdout + stderr);
  return undefined;
}

/** Runs an `up` that is killed when `moment` resolves. It fails if the `up` ends first. */
export async function upKilledAt(world: World, stack: Stack, moment: (output: () => string) => Promise<unknown>) {
  await stack.init();
  const args = ["up", "--yes", "--skip-preview", "--non-interactive"];
  const cli = world.sandbox.spawn("pulumi", args, { cwd: stack.directory, env: stack.env, stdio: "pipe" });
  let text = "";
  for (const stream of [cli.stdout!, cli.stderr!]) stream.on("data", (chunk) => (text += chunk));
  const ended = once(cli, "exit");
  await Promise.race([moment(() => text), ended]);
  if (cli.exitCode !== null) throw new Error(`The up ended before it could be killed:\n${text}`);
  killFamily(cli.pid);
  await ended;
}

/** Pulumi's usual recovery from a kill. */
export async function recover(stack: Stack) {
  await stack.pulumi("cancel", "--yes");
  await stack.refresh("--clear-pending-creates");
  await stack.up();
}

/** One kill and the usual recovery. Returns the write, if the operation had that many. */
async function trial(world: World, scenario: Scenario, operation: Operation, nth: number) {
  const id = `kill-${++trials}`;
  const version = operation === "update" ? 2 : 1;
  const stack = world.stack(scenario.program(id, 1));
  await (operation === "create" ? stack.init() : stack.up());
  stack.write(scenario.program(id, version));

  const write = await runKilled(world, stack, operation === "delete" ? "destroy" : "up", nth);
  try {
    if (write) await stack.pulumi("cancel", "--yes");
    if (write && operation === "update") await sleep(scenario.settlingMs ?? 0);
    if (write && operation === "delete" && scenario.deleteIsFinal) {
      await stack.destroy();
    } else if (write || operation !== "delete") {
      if (write) {
        await stack.refresh("--clear-pending-creates");
        await stack.up();
      }
      await scenario.audit(world, id, version);
      await stack.destroy();
    }
    await scenario.audit(world, id);
  } catch (error: any) {
    error.message = `With the ${operation} killed after write ${nth} (${write}):\n${error.message}`;
    throw error;
  }
  return write;
}

/** Kills each operation after each of its writes in turn. `KILL_FROM` starts at a later write, and `KILL_STEP` skips some. */
export function testEveryKill(world: World, scenario: Scenario) {
  test.each(OPERATIONS)(
    `${scenario.name}: nothing is lost when its %s is killed after any write`,
    async (operation) => {
      const writes: string[] = [];
      for (let nth = Number(process.env.KILL_FROM ?? 1); ; nth += Number(process.env.KILL_STEP ?? 1)) {
        const write = await trial(world, scenario, operation, nth);
        if (!write) break;
        writes.push(write);
      }
      process.stdout.write(`${scenario.name} ${operation}: ${writes.length} kills\n`);
      expect(writes).toContainEqual(expect.stringMatching(scenario.outsideWrite ?? /./));
    },
    120 * 60_000,
  );
}

/** Kills one operation once, both chosen by `KILL_SEED`. */
export function testOneKill(world: World, scenario: Scenario) {
  const seed = [...scenario.name].reduce((sum, letter) => sum + letter.charCodeAt(0), SEED);
  const [[operation, latest]] = fc.sample(fc.tuple(fc.constantFrom(...OPERATIONS), fc.integer({ min: 1, max: 4 })), {
    seed,
    numRuns: 1,
  }) as any;
  test(`${scenario.name}: nothing is lost when its ${operation} is killed`, async () => {
    let nth = latest;
    while (nth > 0 && !(await trial(world, scenario, operation, nth))) nth--;
    expect(nth).toBeGreaterThan(0);
  });
}
