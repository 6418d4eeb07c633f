// The provider, called as the engine calls it, where it needs no cluster: the connection is unknown, or it renders.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { field } from "../../../provider/framework/schema/fields";
import { Driver, UNKNOWN } from "../../support/driver";
import { afterWrite, widget } from "../../support/widget";

const directory = mkdtempSync(join(tmpdir(), "provider-"));
afterAll(() => rmSync(directory, { recursive: true }));

const spec = { zone: "a" };
const rendered = { spec, cluster: { renderYamlToDirectory: directory } };
const stackOf = (overrides?: object) => new Driver("test", [widget("widgets", overrides)]);

describe("one name in two resources", () => {
  const unknown = { kubeconfig: UNKNOWN };
  const elsewhere = { renderYamlToDirectory: join(directory, "other") };

  test.each<[string, [unknown, string?], [unknown, string?], boolean]>([
    ["kubeconfigs of two Outputs", [unknown, "east"], [unknown, "west"], false],
    ["kubeconfigs of one Output", [unknown, "east"], [unknown, "east"], true],
    ["clusters of two Outputs", [UNKNOWN, "east"], [UNKNOWN, "west"], false],
    ["clusters of one Output", [UNKNOWN, "east"], [UNKNOWN, "east"], true],
    ["unknown clusters with no key", [unknown], [unknown], false],
    ["two folders", [rendered.cluster, "east"], [elsewhere, "east"], false],
    ["two Outputs that turn out to be one folder", [rendered.cluster, "east"], [rendered.cluster, "west"], true],
  ])("with %s", async (_, first, second, isRefused) => {
    const program = [first, second].map(([cluster, clusterKey], index) => ({
      className: "Widget",
      name: `w${index}`,
      args: { spec, cluster, metadata: { name: "twin", namespace: "default" } },
      hints: { clusterKey },
    }));
    const refusal = expect.stringContaining('which Widget "w0" of this program has too');
    expect((await stackOf().preview(program)).errors).toEqual(isRefused ? [refusal] : []);
  });
});

describe("a secret that is an everyday word", () => {
  const env = field(z.record(z.string(), z.string()).optional(), "Its environment.", { secret: true });
  const schema = (widget().schema as any).extend({ env });
  const debugging = { ...rendered, env: { DEBUG: "true" } };

  test("leaves our own sentences alone, of its resource and of others", async () => {
    const program = [
      { className: "Widget", name: "own", args: { ...debugging, wait: "yes" } },
      { className: "Widget", name: "other", args: { ...rendered, wait: "yes" } },
    ];
    const { errors } = await stackOf({ schema }).up(program, { parallel: true });
    expect(errors).toEqual(Array(2).fill(expect.stringContaining("but it must be true or false.")));
  });

  test("is redacted in another program's error, and in a status's message", async () => {
    const hooks = afterWrite(async ({ object }) => {
      await object.writeStatus({ message: "ran with DEBUG=true" });
      throw new Error("failed with DEBUG=true");
    });
    expect(
      await stackOf({ schema, ...hooks })
        .resource("Widget", "noisy")
        .tryUp(debugging),
    ).toMatchObject({
      errors: ['Widget "noisy": failed with DEBUG=[secret]'],
      outputs: { status: { message: "ran with DEBUG=[secret]" } },
    });
  });
});

test("the driver's refresh throws a failure, and tryRefresh returns it", async () => {
  const stack = stackOf();
  const resource = stack.resource("Widget", "damaged");
  await resource.up(rendered);
  writeFileSync(join(directory, "widget_default_damaged.yaml"), "[");
  for (const target of [stack, resource]) {
    await expect(target.refresh()).rejects.toThrow("is not a manifest");
    expect((await target.tryRefresh()).errors).toEqual([expect.stringContaining("is not a manifest")]);
  }
});

test("a plan that forgets to write its object fails", async () => {
  const resource = stackOf({ deploy: { apply: async () => undefined } }).resource("Widget", "forgetful");
  expect((await resource.tryUp(rendered)).errors[0]).toContain("did not write its object");
});
