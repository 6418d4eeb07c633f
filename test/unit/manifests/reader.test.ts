import { mkdirSync, mkdtempSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { Readable } from "node:stream";
import { Alias } from "yaml";
import { readManifests, UnreadableSource } from "../../../cli/manifests";
import { MAX_FILE_BYTES } from "../../../cli/manifests/sources";

const read = (content: string | Buffer) => readManifests(["-"], Readable.from([Buffer.from(content)]));
const object = (name: string) => ({
  apiVersion: "v1",
  kind: "Thing",
  metadata: { name },
  spec: { owner: "Zoë", size: 2 },
});
const yaml = (name: string) =>
  `apiVersion: v1\nkind: Thing\nmetadata:\n  name: ${name}\nspec:\n  owner: Zoë\n  size: 2\n`;
const [a, b] = [object("a"), object("b")];
const clean = `${yaml("a")}---\n${yaml("b")}`;
const HEAD = "apiVersion: v1\nkind: Thing\n";

test.each<[string, string | Buffer]>([
  ["several documents", clean],
  ["empty documents and comments", `# top\n---\n---\n${yaml("a")}--- # next\n# nothing\n---\n${yaml("b")}...\n`],
  ["CRLF", clean.replaceAll("\n", "\r\n")],
  ["CR alone", clean.replaceAll("\n", "\r")],
  ["byte order marks, also where files were joined", `\ufeff${yaml("a")}---\n\ufeff${yaml("b")}`],
  ["UTF-16 from PowerShell", Buffer.from(`\ufeff${clean.replaceAll("\n", "\r\n")}`, "utf16le")],
  ["big-endian UTF-16", Buffer.from(`\ufeff${clean}`, "utf16le").swap16()],
  ["a List in JSON, with tabs", JSON.stringify({ apiVersion: "v1", kind: "List", items: [a, b] }, null, "\t")],
  [
    "a list as the API server returns it",
    JSON.stringify({
      apiVersion: "v1",
      kind: "ThingList",
      items: [a, b].map(({ metadata, spec }) => ({ metadata, spec })),
    }),
  ],
  ["a JSON array", JSON.stringify([a, b])],
  ["objects as jq prints them", [a, b].map((one) => JSON.stringify(one, null, 2)).join("\n")],
  ["JSON lines", [a, b].map((one) => JSON.stringify(one)).join("\n")],
  ["anchors and merge keys", `kind: List\nitems:\n- &a ${JSON.stringify(a)}\n- <<: *a\n  metadata: {name: b}\n`],
])("%s give the same objects", async (_, content) => {
  const { entries, problems } = await read(content);
  expect([problems, entries.map((entry) => entry.object)]).toEqual([[], [a, b]]);
});

test("plain words and numbers mean what they mean to kubectl", async () => {
  const { entries } = await read(
    `${HEAD}spec: {a: yes, b: Off, c: 0644, d: 1_000, e: 2026-01-02, f: 1:30, g: e2, on: "no"}`,
  );
  expect(entries[0].object.spec).toEqual({
    a: true,
    b: false,
    c: 420,
    d: 1000,
    e: "2026-01-02",
    f: "1:30",
    g: "e2",
    on: "no",
  });
});

test("numbers and merges have the values that kubectl 1.34 printed for them", async () => {
  const numbers = "[0b11, 0x1F, 0o17, 1e3, 1_0.5, 089, +1, .5, 5., 0X1F, -0x1]";
  const { entries } = await read(`${HEAD}spec: {a: ${numbers}, b: {<<: [{q: 1}, {q: 3}]}, c: {<<: {q: 1}, q: 2}}`);
  expect(entries[0].object.spec).toEqual({
    a: [3, 31, 15, 1000, 10.5, 89, 1, 0.5, 5, 31, -1],
    b: { q: 1 },
    c: { q: 2 },
  });
});

test("an alias is never searched for, however many there are and whatever is asked of them", async () => {
  const search = jest.spyOn(Alias.prototype, "resolve");
  const items = Array(1000).fill("- {apiVersion: v1, kind: Thing, spec: *s}");
  const { entries } = await read(`kind: List\nbase: &s {size: 2.10}\nitems:\n${items.join("\n")}`);
  expect(entries.map((entry) => entry.textOf(["spec", "size"]))).toEqual(Array(1000).fill("2.10"));
  expect(search).not.toHaveBeenCalled();
});

test("a field has its line and its text as written, also through a list, an alias and a merge", async () => {
  const lines = [
    "kind: List",
    "items:",
    "- apiVersion: v1",
    "  kind: Thing",
    "  spec: &base",
    "    version: 2.10",
    "    hosts:",
    "    - x",
    '    - "y"',
    "- apiVersion: v1",
    "  kind: Thing",
    "  spec:",
    "    <<: [*base]",
    "    own: 1.0",
  ];
  const [first, second] = (await read(`---\r\n${lines.join("\r\n")}`)).entries;
  const at = (entry: any, ...path: (string | number)[]) => [entry.lineOf(path), entry.textOf(path)];
  expect(at(first, "spec", "version")).toEqual([7, "2.10"]);
  expect(at(first, "spec", "hosts", 1)).toEqual([10, "y"]);
  expect(at(second)).toEqual([11, undefined]);
  expect(at(second, "spec", "version")).toEqual([7, "2.10"]);
  expect(at(second, "spec", "own")).toEqual([15, "1.0"]);
  expect(at(second, "spec", "absent", "deeper")).toEqual([13, undefined]);
});

const laughs = Array.from({ length: 12 }, (_, level) => `l${level + 1}: &l${level + 1} [${`*l${level},`.repeat(9)}]`);

test.each<[string, string | Buffer, RegExp]>([
  ["a Helm value", `${HEAD}metadata:\n  name: {{ .Values.name }}\n`, /:4: this is a template.*helm template/],
  ["a Helm condition", `{{- if .Values.enabled }}\n${HEAD}{{- end }}\n`, /:1: this is a template/],
  ["a Helm value in text", `${HEAD}metadata:\n  name: "team-{{ .Release.Name }}"\n`, /:4: this is a template/],
  ["another template", `${HEAD}spec:\n  size: {{ size }}\n`, /:4: this is a template/],
  ["a missing separator", yaml("a") + yaml("b"), /:8: this key appears twice/],
  ["a tab", `${HEAD}metadata:\n\tname: a\n`, /:4: a tab indents/],
  ["a no-break space", `${HEAD}metadata:\n  name:\u00a0a\n`, /:4: .*no-break space/],
  ["a Markdown fence", `\`\`\`yaml\n${HEAD}\`\`\`\n`, /:1: .*Markdown/],
  ["a comment in JSON", `{\n  // about\n  "kind": "Thing"\n}`, /:2: .*JSON has no comments/],
  ["JSON cut short", '{\n"kind": "Thing",\n"spec": {', /:3: this is not valid YAML or JSON/],
  ["an anchor of another document", `${HEAD}spec: *other\n`, /:3: this alias has no anchor/],
  ["an anchor inside itself", `${HEAD}spec: &s {again: *s}\n`, /:3: this alias is inside its own anchor/],
  ["aliases that multiply", `${HEAD}l0: &l0 x\n${laughs.join("\n")}`, /:1\d: written out, the aliases .* over 32 MiB/],
  [
    "a merge below a key that it also has",
    `${HEAD}a: &a {size: 1}\nspec:\n  size: 2\n  <<: *a\n`,
    /:5: .*kubectl would take/,
  ],
  ["two merges that disagree", `${HEAD}spec:\n  <<: {size: 1}\n  <<: {size: 2}\n`, /:4: .*kubectl would take/],
  ["a merge of text", `${HEAD}spec:\n  <<: base\n`, /:4: `<<` takes an object/],
  ["endless nesting", `${HEAD}spec: ${"[".repeat(300)}${"]".repeat(300)}`, /:3: .*more than 200 levels/],
  [
    "a List whose items are misspelt",
    `apiVersion: v1\nkind: List\nitem: [${JSON.stringify(a)}]`,
    /:1: .*no list under `items`/,
  ],
  [
    "a List whose kind is misspelt",
    `apiVersion: v1\nkind: list\nitems: [${JSON.stringify(a)}]`,
    /:1: .*its kind is not "List"/,
  ],
  ["an OpenShift template", "apiVersion: template.openshift.io/v1\nkind: Template\nobjects: []", /:1: .*oc process/],
  ["an unknown tag", `${HEAD}spec: !Ref other\n`, /:3: .*!Ref/],
  ["infinity", `${HEAD}spec:\n  size: .inf\n`, /:4: .inf is no number/],
  ["Latin-1", Buffer.from(yaml("a"), "latin1"), /:6: .*Save the file as UTF-8/],
  ["a binary file", Buffer.from([0x50, 0x4b, 3, 4, 0, 0]), /:1: this is not a text file/],
  ["an object without a kind", `${yaml("a")}---\napiVersion: v1\n`, /:9: .*it has no kind\./],
])("%s is told with its line and cause", async (_, content, problem) => {
  expect((await read(content)).problems.map(({ file, line, message }) => `${file}:${line}: ${message}`)).toEqual([
    expect.stringMatching(problem),
  ]);
});

test("a broken document hides neither the others nor a second problem, and its text is not shown", async () => {
  const { entries, problems } = await read(
    `${HEAD}data: "hunter2\\q"\n---\n${yaml("a")}---\n${HEAD}data: |hunter2\n---\n${HEAD}data: *hunter2`,
  );
  expect([entries.length, problems.map(({ line }) => line)]).toEqual([1, [3, 15, 19]]);
  expect(JSON.stringify(problems)).not.toContain("hunter2");
});

test("templates meant for other programs are text, and an anchor may be used a thousand times", async () => {
  const text = `${HEAD}a: Host {{ $labels.host }} is down\nb: |\n  {{ .Values.x }}\nc: &c 1\nd: [${"*c,".repeat(1000)}]`;
  expect((await read(text)).problems).toEqual([]);
});

describe("on disk", () => {
  let root: string;
  const write = (path: string, content: string) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  };
  beforeEach(() => void (root = mkdtempSync(join(tmpdir(), "manifests-"))));
  afterEach(() => rmSync(root, { recursive: true }));

  test("a folder gives each manifest at any depth once, and skips what else is there", async () => {
    write("b.YML", yaml("b"));
    write("a/deep/a.json", JSON.stringify(a));
    write("Chart.yaml", "apiVersion: v2\nname: chart\n");
    write("values.yaml", "service:\n  kind: ClusterIP\n");
    for (const ignored of ["notes.txt", ".git/x.yaml", "node_modules/x.yaml"]) write(ignored, yaml("ignored"));
    write("c.yaml.txt", yaml("c"));
    symlinkSync(root, join(root, "a", "loop"));

    const { entries, problems, skipped } = await readManifests([root, join(root, "b.YML")]);
    const files = (list: { file: string }[]) => list.map(({ file }) => relative(root, file));
    expect([problems, files(entries), files(skipped)]).toEqual([
      [],
      ["a/deep/a.json", "b.YML"],
      ["Chart.yaml", "c.yaml.txt", "values.yaml"],
    ]);
    expect((await readManifests([join(root, "notes.txt")])).entries).toHaveLength(1);
  });

  test("a manifest in a folder that has lost its kind is a problem, and no other data", async () => {
    write("q.yaml", "apiVersion: scheduling.run.ai/v2\nKind: Queue\n");
    expect((await readManifests([root])).problems).toMatchObject([{ message: expect.stringContaining("has no kind") }]);
  });

  test("a path that is missing or too large is refused", async () => {
    await expect(readManifests([join(root, "none.yaml")])).rejects.toThrow(UnreadableSource);
    write("huge.yaml", "");
    truncateSync(join(root, "huge.yaml"), MAX_FILE_BYTES + 1);
    await expect(readManifests([root])).rejects.toThrow(/huge.yaml cannot be read: it is over 32 MiB/);
  });
});
