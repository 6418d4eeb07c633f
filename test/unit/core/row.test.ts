// What a changed resource's row says, and what it logs for review. The objects are rendered, so there is no server.
import fc from "fast-check";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { engineLogger } from "../../../provider/dynamic/engine-log";
import { emptyRowPlan, readRowPlans, writeRowPlan } from "../../../provider/framework/row-plan";
import { field } from "../../../provider/framework/schema/fields";
import { resourceTypes } from "../../../provider/resources";
import { Driver, succeeded, UNKNOWN } from "../../support/driver";
import { beforeDelete, widget } from "../../support/widget";

const directory = mkdtempSync(join(tmpdir(), "row-"));
afterAll(() => rmSync(directory, { recursive: true }));

const schema = (widget().schema as any).extend({
  env: field(z.record(z.string(), z.string()).optional(), "Its environment.", { secret: true }),
  notes: field(z.record(z.string(), z.unknown()).optional(), "Anything."),
});
const spec = { zone: "a" };
let folders = 0;

async function rowOf(before: object, after: object, { className = "Widget", ...overrides }: any = {}) {
  const cluster = { renderYamlToDirectory: join(directory, String(++folders)) };
  const driver = new Driver("test", [widget("widgets", { schema, ...overrides }), ...resourceTypes]);
  const resource = driver.resource(className, "w");
  const base = className === "Widget" ? { spec, cluster } : { cluster };
  await resource.up({ ...base, ...before });
  const outcome = await resource.preview({ ...base, ...after });
  const lines = outcome.messages.map((message) => message.replace(`${className} "w": `, ""));
  return { ...outcome, lines, plan: readRowPlans(outcome.diagnostics).get(resource.urn()) };
}

const script = (last: string) => `#!/bin/sh\n${"echo a line that stays the same\n".repeat(9)}${last}`;
const ports = (...names: string[]) => ({ spec: { ...spec, ports: names.map((name) => ({ name, port: 80 })) } });

test.each<[string, object, object, string[]]>([
  ["nothing", {}, { spec: { ...spec, size: 1 } }, []],
  ["a number", {}, { spec: { ...spec, size: 2 } }, ["spec.size 1 → 2."]],
  ["a value that goes", { spec: { ...spec, limit: 4 } }, {}, ["spec.limit 4 → (unset)."]],
  [
    "an immutable field, which comes first",
    {},
    { metadata: { labels: { "a.b/c": "x" } }, spec: { zone: "b" } },
    ["spec.zone a → b forces a replacement.", 'metadata.labels["a.b/c"] (unset) → x.'],
  ],
  ["a switch", {}, { allowWipe: true }, ["allowWipe (unset) → true.", "Only Pulumi's state changes."]],
  ["entries of a list", ports("a", "b"), ports("c", "a", "d"), ["spec.ports gains c and d, and loses b."]],
  [
    "an entry's member, beside a new entry",
    ports("a"),
    {
      spec: {
        ...spec,
        ports: [
          { name: "b", port: 80 },
          { name: "a", port: 81 },
        ],
      },
    },
    ["spec.ports gains b.", "spec.ports[1].port 80 → 81."],
  ],
  ["a part of a document", { notes: { a: { b: 1, c: 1 } } }, { notes: { a: { b: 2, c: 1 } } }, ["notes.a.b 1 → 2."]],
  [
    "the end of a long text",
    { spec: { ...spec, script: script("exit 0") } },
    { spec: { ...spec, script: script("exit 1") } },
    ['spec.script "…stays the same\\nexit 0" → "…stays the same\\nexit 1".'],
  ],
  ["a text with a line break", {}, { notes: { a: "x.\nerror: y" } }, ['notes.a (unset) → "x.\\nerror: y".']],
  ["an unknown value", {}, { spec: { ...spec, size: UNKNOWN } }, ["spec.size 1 → (not known yet)."]],
])("a row shows %s", async (_, before, after, lines) => {
  expect((await rowOf(before, after)).lines).toEqual(lines);
});

test("an unknown object is one line, and not one for each of its fields", async () => {
  expect((await rowOf({}, { spec: UNKNOWN })).lines).toEqual(["spec is not known yet, and may force a replacement."]);
});

test("a queue's amounts are in the units that people write", async () => {
  const queue = (cpu: string, memory: string, limit: number) => ({
    spec: { resources: { gpu: { limit }, cpu: { quota: cpu }, memory: { quota: memory } } },
  });
  expect((await rowOf(queue("500m", "160Gi", -1), queue("64 cores", "1Ti", 8), { className: "Queue" })).lines).toEqual([
    "spec.resources.gpu.limit unlimited → 8.",
    "spec.resources.cpu.quota 500m → 64 cores.",
    "spec.resources.memory.quota 160Gi → 1Ti.",
  ]);
});

test("many fields are cut with a count on the row, and not in its plan", async () => {
  const labels = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`l${n}`, "x"]));
  const { lines, plan } = await rowOf({}, { metadata: { labels } });
  expect([lines.length, lines.at(-1), plan?.changes.length]).toEqual([
    12,
    "29 more fields change. --diff shows them.",
    40,
  ]);
});

describe("a secret", () => {
  const secret = { hints: { secretPaths: [["notes"]] } };
  test.each<[string, object, object, string]>([
    ["field", { password: "old-hush" }, { password: "new-hush" }, "password changes (secret)."],
    ["map, whose keys are secret too", { env: { A: "1" } }, { env: { hush: "2", B: "3" } }, "env changes (secret)."],
    [
      "that the program made",
      { ...secret, notes: { hush: 1 } },
      { ...secret, notes: { hush: 2 } },
      "notes changes (secret).",
    ],
    ["that is one no longer", { ...secret, notes: { a: "hush" } }, { notes: { a: "b" } }, "notes changes (secret)."],
    ["that was none before", { notes: { a: "b" } }, { ...secret, notes: { a: "hush" } }, "notes changes (secret)."],
  ])("%s shows as changed, and never by value", async (_, before, after, line) => {
    const { lines, diagnostics } = await rowOf(before, after);
    expect(lines[0]).toBe(line);
    expect(JSON.stringify(diagnostics)).not.toContain("hush");
  });

  test("is kept out of the effects that are logged", async () => {
    const plan = ({ args }: any) => ({
      steps: [{ effects: [{ verb: "join", target: { kind: "host", name: args.notes.a } }] }],
    });
    const row = await rowOf({ notes: { a: "b" } }, { ...secret, notes: { a: "hush" } }, { deploy: { plan } });
    expect(row.plan?.effects).toEqual([{ verb: "join", target: { kind: "host", name: "[secret]" } }]);
  });
});

describe("the plan that is logged", () => {
  const pods = Array.from({ length: 300 }, (_, n) => ({
    verb: "evict",
    target: { kind: "Pod", name: `p${n}` },
    loss: true,
  }));
  const created = { verb: "create", target: { kind: "disk", name: "d" } };
  const hooks = {
    deploy: { plan: () => ({ steps: [{ effects: [created] }] }) },
    delete: { ...beforeDelete(() => undefined).delete, plan: () => ({ steps: [{ effects: pods }] }) },
  };

  test("of a replacement has the whole effects of both halves", async () => {
    const { plan } = await rowOf({}, { spec: { zone: "b" }, onDelete: "delete" }, hooks);
    expect(plan).toEqual({
      changes: [
        { field: "spec.zone", before: "a", after: "b", replaces: true },
        { field: "onDelete", after: "delete" },
      ],
      effects: [...pods, created],
      refusals: [],
      notChecked: [],
      includesDelete: true,
    });
  });

  test("of a refused change has the refusal, and what the change would do", async () => {
    const { plan, errors } = await rowOf({}, { spec: { zone: "b" } }, hooks);
    expect(errors).toEqual([`Widget "w": ${plan?.refusals[0]}`]);
    expect(plan).toMatchObject({ effects: pods, refusals: [expect.stringContaining("cannot be replaced while")] });
  });

  test("of a replacement that may not happen has only possible effects, and says what is open", async () => {
    const { plan } = await rowOf({}, { spec: { zone: UNKNOWN } }, hooks);
    expect(plan?.effects).toEqual([...pods, created].map((effect) => ({ ...effect, possible: true })));
    expect(plan?.notChecked.join()).toContain("If it turns out to be replaced: It cannot be replaced while");
  });

  test("is absent for an unchanged resource, and in a deployment", async () => {
    expect((await rowOf({}, {})).diagnostics).toEqual([]);
    const resource = new Driver("test", [widget("widgets", hooks)]).resource("Widget", "deployed");
    const { diagnostics } = succeeded(await resource.up({ spec, cluster: { renderYamlToDirectory: directory } }));
    expect([diagnostics.length, readRowPlans(diagnostics).size]).toEqual([1, 0]);
  });

  test("is one line that holds no colour directive, and reads back whatever its texts", () => {
    const texts = fc.array(fc.oneof(fc.string({ unit: "binary" }), fc.constant("<{%fg 1%}>\n")), { minLength: 1 });
    const property = fc.property(texts, (refusals) => {
      const plan = { ...emptyRowPlan(), refusals: [...new Set(refusals)] };
      const message = writeRowPlan(plan);
      expect(message).not.toMatch(/\n|<\{%/);
      expect(readRowPlans([{ urn: "u", message: `\n${message}\n` }]).get("u")).toEqual(plan);
    });
    fc.assert(property, { seed: 1 });
  });

  test("counts as not checked where the engine has masked a part of it", () => {
    const message = writeRowPlan({ ...emptyRowPlan(), includesDelete: true }).replace("true", "[secret]");
    expect(readRowPlans([{ urn: "u", message }]).get("u")?.notChecked).toEqual([expect.stringContaining("masked")]);
  });
});

test("an error about metadata.name does not repeat the resource's name", async () => {
  const args = { cluster: { renderYamlToDirectory: directory }, spec: {} };
  const errorsOf = async (name: string, more = {}) =>
    (await new Driver().resource("Queue", name).preview({ ...args, ...more })).errors.join();
  expect(await errorsOf("Upper")).toContain('Queue "Upper": metadata.name is this name, which is not');
  expect(await errorsOf("lower", { metadata: { name: "Upper" } })).toContain('metadata.name is "Upper", which is not');
});

test("a message cannot steer the terminal, and keeps its lines", async () => {
  const log = jest.spyOn(console, "log").mockImplementation(() => undefined);
  const logger = engineLogger([]);
  logger.say("u", "info", "a\x1b[2K\x9b1A\r\n\tb");
  await logger.flush("u");
  expect(log.mock.calls).toEqual([["a\ufffd[2K\ufffd1A\n\tb"]]);
  log.mockRestore();
});

describe("input past a limit", () => {
  const hosts = Array.from({ length: 50_000 }, () => ({ ip: "not an address" }));
  const errorsOf = async (className: string, args: object) => {
    const cluster = { renderYamlToDirectory: directory };
    return (await new Driver().resource(className, "big").preview({ cluster, ...args })).errors;
  };
  const pool = (pool: object[]) => ({
    spec: { version: "1.34.3", cri: { type: "containerd", version: "1.7.24" }, pool },
  });

  test("gets the refusal alone", async () => {
    expect(await errorsOf("MachinePool", pool(hosts))).toEqual([expect.stringContaining("has 50000 hosts, above")]);
    expect(await errorsOf("MachineInventoryPool", { spec: { machineInventories: hosts } })).toEqual([
      expect.stringContaining("above the limit of 768 KiB"),
    ]);
  });

  test("or with one mistake in every entry gets a count", async () => {
    const errors = await errorsOf("MachinePool", pool(hosts.slice(0, 500)));
    expect([errors.length, errors.at(-1)]).toEqual([31, 'MachinePool "big": It has 970 more invalid values.']);
  });
});
