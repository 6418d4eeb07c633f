import { readFileSync } from "node:fs";
import { join } from "node:path";
import { shell } from "../../support/installed";
import { ROOT } from "../../support/stack";
import { describeWithHosts } from "../../support/world";

describeWithHosts("npm start", () => {
  test("tells the main example's story, from preview to destroy", async () => {
    const [, preview, up, seen, change, mistake, destroy] = (
      await shell(ROOT, "sh", "-c", "node dist/scripts/demo.js 2>&1")
    ).split("━━");
    expect(preview).toContain("+ 9 to create");
    expect(up).toContain("+ 9 created");
    expect(seen).toMatch(/host-1\s+Ready/);
    expect(seen).toContain("openshift.io/sa.scc.uid-range: 1000000000/10000");
    expect(change).toMatch(/~ 1 to update\s+\+-1 to replace/);
    expect(mistake).toContain('Queue "research": spec.resources.gpu.limit is 4, below its quota of 8.');
    const squeezed = (text: string) => text.replace(/ +/g, " ");
    const [, excerpt = ""] =
      /\[A preview\].*\s+```text\n([^]*?)```/.exec(readFileSync(join(ROOT, "README.md"), "utf8")) ?? [];
    for (const line of excerpt.trim().split(/\n+/)) expect(squeezed(`${change}${mistake}`)).toContain(squeezed(line));
    expect(destroy).toMatch(/- 9 deleted[^]*No resources found/);
  });
});
