import fc from "fast-check";
import { formatPath } from "../../../provider/common/json";
import { findChanges } from "../../../provider/framework/schema/changes";
import { UNKNOWN } from "../../../provider/framework/unknown";
import { validate } from "../../../provider/framework/validate";
import { widget } from "../../support/widget";

const type = widget();
const argsOf = (input: any) => validate(type, input, "w").args as any;
const problemsOf = (input: any) => validate(type, input, "w").diagnostics.map(({ message }) => message);

describe("validation", () => {
  test("reports the schema's problems and the checks' all at once", () => {
    expect(problemsOf({ spec: { zone: "nowhere", size: 4, limit: 2, grace: "1d", ports: [{ port: "80" }] } })).toEqual([
      'spec.grace is "1d", but durations have no days or weeks. Write "24h".',
      'spec.ports[0].port is "80", but it must be a number. Remove the quotes.',
      "spec.limit is 2, below the size. Raise it.",
      'spec.zone is "nowhere". Choose a zone.',
    ]);
  });

  test.each([
    [{ spec: { zone: "a", szie: 2 } }, 'spec.szie is not a known field. Did you mean "size"?'],
    [{ spec: { zone: "a" }, size: 2 }, "size is not a known field. Did you mean spec.size?"],
    [{ spec: { zone: "a" }, cluster: { installCRDs: true } }, 'Did you mean "installCrds"?'],
    [{ spec: { zone: "a", xylophone: 1 } }, "The fields here are zone, disk,"],
    [{ spec: { zone: "a", constructor: 1 } }, "spec.constructor is not a known field."],
    [
      { spec: { zone: "a" }, metadata: { uid: "1" } },
      "metadata.uid is not a known field. The cluster sets it, so remove it.",
    ],
    [{ spec: { zone: "a" }, status: { phase: "Ready" } }, "The cluster sets it"],
    [{ spec: { zone: "a", grace: "1d12h" } }, 'Write "36h".'],
    [{}, "spec.zone is missing. Set it. Where it stands."],
    [{ spec: { zone: 2.1 } }, "spec.zone is 2.1, but it must be text. Put it in quotes."],
    [{ spec: { zone: "a", size: 0 } }, "spec.size is 0, but it must be at least 1."],
    [{ spec: { zone: "a", ports: Array(4).fill({ port: 1 }) } }, "but it must have at most 3 entries."],
    [{ spec: { zone: "a" }, mode: "auto" }, 'mode is "auto", but it must be "direct" or "controller".'],
    [{ spec: { zone: "a" }, adopt: "yes" }, 'adopt is "yes"'],
    [
      { spec: { zone: "a" }, metadata: { name: "My_Widget" } },
      'metadata.name is "My_Widget", which is not a Kubernetes name.',
    ],
    [{ spec: { zone: "a" }, metadata: { labels: { "a b": "c" } } }, 'metadata.labels has the key "a b"'],
    [{ spec: { zone: "a" }, metadata: { annotations: { "compute-fleet/owner": "me" } } }, "this package's own"],
    [{ spec: { zone: "a" }, kind: "Gadget" }, 'kind is "Gadget", but this resource emits "Widget".'],
    [{ spec: { zone: "a".repeat(800_000) } }, "above the limit of 768 KiB"],
    [{ spec: { zone: "a" }, metadata: { annotations: { a: "a".repeat(262_000) } } }, "above the limit of 255 KiB"],
    [{ spec: { zone: "a" }, mode: "direct", cluster: { renderYamlToDirectory: "out" } }, "needs a cluster"],
    [{ spec: "zone: a" }, 'spec is "zone: a", but it must be an object.'],
  ])("refuses mistake %# with the field and the way out", (input, message) => {
    expect(problemsOf(input)).toEqual([expect.stringContaining(message)]);
  });

  test("gives each problem the path of its argument", () => {
    const input = {
      kind: "Gadget",
      metadata: { labels: { "a b": "c" } },
      spec: { zone: "nowhere", szie: 1, ports: [{ port: "80" }] },
    };
    expect(validate(type, input, "w").diagnostics.map(({ path }) => path)).toEqual([
      ["metadata", "labels", "a b"],
      ["spec", "szie"],
      ["spec", "ports", 0, "port"],
      ["kind"],
      ["spec", "zone"],
    ]);
  });

  test("takes a pasted manifest, with null and empty values as absent", () => {
    const pasted = {
      apiVersion: "test.example/v1",
      kind: "Widget",
      metadata: { name: "", labels: null, annotations: {}, creationTimestamp: null },
      spec: { zone: "a", disk: "", size: null, ports: [] },
      status: {},
      cluster: { context: "" },
    };
    expect(problemsOf(pasted)).toEqual([]);
    expect(argsOf(pasted)).toEqual({ metadata: { name: "w" }, spec: { zone: "a", size: 1 }, wait: true });
  });

  test("an empty label value is a value", () => {
    expect(argsOf({ metadata: { labels: { gpu: "" } }, spec: { zone: "a" } }).metadata.labels).toEqual({ gpu: "" });
  });

  test("an unknown value skips only the checks that read it", () => {
    expect(problemsOf({ spec: { zone: "nowhere", size: UNKNOWN, limit: -1 } })).toEqual([
      'spec.zone is "nowhere". Choose a zone.',
    ]);
    expect(problemsOf({ spec: { zone: UNKNOWN, size: 2, limit: 1 } })).toEqual([
      "spec.limit is 1, below the size. Raise it.",
    ]);
  });

  test("an unknown at any depth is no problem, and stays where it is", () => {
    const valid = {
      metadata: { name: "w", labels: { a: "b" } },
      spec: { zone: "a", size: 2, ports: [{ port: 1 }] },
      wait: true,
    };
    const blur = (value: any, choices: Iterator<boolean>): any => {
      if (choices.next().value) return UNKNOWN;
      if (typeof value !== "object") return value;
      const entries = Object.entries(value).map(([key, member]) => [key, blur(member, choices)]);
      return Array.isArray(value) ? entries.map(([, member]) => member) : Object.fromEntries(entries);
    };
    const rarely = fc.infiniteStream(fc.constantFrom(false, false, false, true));
    const property = fc.property(rarely, (choices) => {
      const input = {
        metadata: blur(valid.metadata, choices),
        spec: blur(valid.spec, choices),
        wait: blur(true, choices),
      };
      expect(validate(type, input, "w")).toEqual({ args: input, diagnostics: [] });
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  test("never quotes a secret, even one that is in the wrong place", () => {
    const text = problemsOf({
      spec: { zone: "a" },
      password: "hunter2",
      cluster: "token: hunter2",
      pasword: "hunter2",
    }).join();
    expect(text).toContain("password is [secret], but it must have at least 8 characters.");
    expect(text).not.toContain("hunter2");
  });
});

describe("changes", () => {
  const between = (before: any, after: any) =>
    findChanges(type.schema, argsOf(before), argsOf(after)).map(
      ({ path, onChange }) => `${onChange} ${formatPath(path)}`,
    );
  const base = { spec: { zone: "a", grace: "90m" } };

  test.each([
    [{ spec: { zone: "b", size: 2, grace: "90m" } }, ["replace spec.zone", "update spec.size"]],
    [{ spec: { ...base.spec, disk: "d" } }, ["refuse spec.disk"]],
    [
      { ...base, metadata: { name: "x", labels: { "a.b/c": "d" } } },
      ["replace metadata.name", 'update metadata.labels["a.b/c"]'],
    ],
    [{ ...base, password: "long enough", cluster: { context: "c" } }, ["state cluster.context", "state password"]],
    [{ spec: { zone: "a", grace: "1h30m", size: 1, spot: false, ports: [] }, wait: true, adopt: false }, []],
  ])("change %# has its effect", (after, expected) => {
    expect(between(base, after)).toEqual(expected);
  });

  test("an unknown object may change any field in it", () => {
    expect(between(base, { spec: UNKNOWN })).toEqual(expect.arrayContaining(["replace spec.zone", "update spec.size"]));
  });
});
