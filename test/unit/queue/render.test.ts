import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";
import { Driver, succeeded } from "../../support/driver";

const folder = mkdtempSync(join(tmpdir(), "rendered-"));
afterAll(() => rmSync(folder, { recursive: true }));

test("a family is rendered with all nine values, refreshed and removed without a cluster", async () => {
  const cluster = { renderYamlToDirectory: folder };
  const stack = new Driver();
  const spec = { parentQueue: "parent", resources: { cpu: { limit: "2 cores" } } };
  succeeded(
    await stack.up([
      { className: "Queue", name: "parent", args: { cluster } },
      { className: "Queue", name: "child", args: { cluster, spec } },
    ]),
  );
  const files = () =>
    readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".yaml"));
  const [child] = files()
    .sort()
    .map((file) => parse(readFileSync(join(folder, file), "utf8")));
  const open = { quota: 0, limit: -1, overQuotaWeight: 1 };
  expect(child.spec).toEqual({
    parentQueue: "parent",
    resources: { gpu: open, cpu: { ...open, limit: 2000 }, memory: open },
  });

  expect(succeeded(await stack.refresh()).steps).toEqual({ parent: "same", child: "same" });
  succeeded(await stack.destroy());
  expect(files()).toEqual([]);
});
