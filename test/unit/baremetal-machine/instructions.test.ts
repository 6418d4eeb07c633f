// The step that installs the image, in a real shell. It runs nothing but `elemental`, which is a stand-in here.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { reprovisionPlan } from "../../../provider/resources/baremetal-machine/machine/agent-plans";
import { readFailureOutput, redactUserData } from "../../../provider/resources/baremetal-machine/machine/plan-secret";
import { outputOf, stepsOf } from "../../../sandbox/elemental/plan";

const folder = mkdtempSync(join(tmpdir(), "instructions-"));
const scratch = join(folder, "scratch");
const inventory: any = { metadata: { name: "h" } };
const plan = JSON.parse(reprovisionPlan({ id: "never-done", inventory, hostname: "h", image: "os", userData: "" }));
const isInstall = ({ name }: { name?: string }) => name === "install-image";

beforeAll(() => mkdirSync(scratch));
afterAll(() => rmSync(folder, { recursive: true }));

function install(printed: string, code: number) {
  writeFileSync(join(folder, "printed"), printed);
  writeFileSync(join(folder, "elemental"), `#!/bin/sh\ncat "${folder}/printed" >&2\nexit ${code}\n`, { mode: 0o755 });
  const { command, args, env } = plan.instructions.find(isInstall);
  return spawnSync("env", [`PATH=${folder}:/usr/bin:/bin`, `TMPDIR=${scratch}`, ...env, command, ...args], {
    encoding: "utf8",
  });
}

function failureOf(stdout: string, userData = "") {
  const packed = gzipSync(JSON.stringify({ "install-image": Buffer.from(stdout).toString("base64") }));
  const secret: any = { data: { "failed-output": packed.toString("base64") } };
  return readFailureOutput(secret, (text) => redactUserData(text, userData));
}

test.each([
  ["nothing", "", 1],
  ["a line", "no space left\n", 1],
  ["200 KB on one line, and fails", `${"#".repeat(200_000)} the end`, 1],
  ["200 KB on one line", `${"#".repeat(200_000)} the end`, 0],
])("a step that prints %s gives the agent what the simulation says, and leaves no file", (_, printed, code) => {
  const { status, stdout } = install(printed, code);
  expect(status).toBe(code);
  expect(stdout.length).toBeLessThan(64 * 1024);
  expect(stdout).toContain(printed.slice(-100));
  expect(stdout).toBe(outputOf(stepsOf(plan).find(isInstall)!, printed, code !== 0));
  expect(readdirSync(scratch)).toEqual([]);
});

test("a silent failure names its step and its exit code", () => {
  const { status, stdout } = install("", 37);
  expect([status, failureOf(stdout)]).toEqual([37, "[install-image] Exited with code 37."]);
});

test("a secret that the host's cut splits is not shown", () => {
  const line = `key: ${"hunter22".repeat(125)}`;
  expect(failureOf(install(`${line}\n`.repeat(50), 1).stdout, line)).not.toContain("hunter22");
});
