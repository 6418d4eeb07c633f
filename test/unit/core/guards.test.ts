import { formatPath } from "../../../provider/common/json";
import { runChecks } from "../../../provider/framework/diagnostics";
import type { Effect } from "../../../provider/framework/effects";
import { commonGuards, type Trigger } from "../../../provider/framework/guards";
import { throwOnUnknown, UNKNOWN } from "../../../provider/framework/unknown";

const host = { kind: "host", name: "a" };
const cause = { path: ["spec", "version"], message: "spec.version changes" };
const effects = {
  eviction: { verb: "evict", target: { kind: "Pod", name: "web" } },
  lostPod: { verb: "evict", target: { kind: "Pod", name: "train" }, loss: true, cause },
  lostData: { verb: "delete", target: { kind: "Secret", name: "token" }, loss: true },
  wipe: { verb: "wipe", target: host, loss: true, cause },
  emptyWipe: { verb: "wipe", target: host },
  drain: { verb: "drain", target: host, cause },
  possibleReset: { verb: "reset", target: host, possible: true },
  denial: { verb: "deny", target: { kind: "Deployment", name: "web" } },
  join: { verb: "join", target: host },
} satisfies Record<string, Effect>;
type Name = keyof typeof effects;

const judge = (trigger: Trigger, names: Name[], args: any = {}) =>
  runChecks(commonGuards, { trigger, args: throwOnUnknown(args), effects: names.map((name) => effects[name]) });

test.each<[Trigger, Name[], object, string[]]>([
  ["edit", ["eviction", "drain", "emptyWipe", "join"], {}, []],
  ["edit", ["lostPod"], {}, ["error allowPodLoss"]],
  ["edit", ["lostPod"], { onDelete: "delete", allowWipe: true }, ["error allowPodLoss"]],
  ["edit", ["lostPod"], { allowPodLoss: true }, []],
  ["edit", ["wipe"], { allowPodLoss: true }, ["error spec.version"]],
  ["edit", ["wipe"], { allowWipe: true }, []],
  ["edit", ["wipe", "lostPod"], {}, ["error allowPodLoss", "error spec.version"]],
  ["edit", ["wipe", "lostPod"], { allowPodLoss: UNKNOWN }, ["error spec.version"]],

  ["delete", ["eviction", "drain", "wipe"], {}, []],
  ["delete", ["lostPod"], {}, ["error onDelete"]],
  ["delete", ["lostPod"], { allowPodLoss: true }, []],
  ["delete", ["lostPod", "lostData"], { allowPodLoss: true, allowWipe: true }, ["error onDelete"]],
  ["delete", ["lostPod", "lostData"], { onDelete: "delete" }, ["info onDelete"]],

  ["replacement", ["lostData"], {}, ["error onDelete"]],
  ["replacement", ["wipe"], { onDelete: "delete" }, ["error spec.version"]],
  ["replacement", ["wipe", "lostPod"], { allowWipe: true }, ["error onDelete"]],
  ["replacement", ["wipe", "lostPod"], { allowWipe: true, allowPodLoss: true }, []],
  ["forcedReplacement", ["wipe"], {}, []],
  ["forcedReplacement", ["wipe", "lostPod"], {}, ["error onDelete"]],

  ["adoption", ["join", "possibleReset"], {}, []],
  ["adoption", ["drain"], { allowPodLoss: true }, ["error spec.version"]],
  ["adoption", ["wipe"], { allowWipe: true }, ["error spec.version"]],
  ["adoption", ["denial"], {}, ["error adopt"]],
  ["adoption", ["lostPod"], {}, ["error allowPodLoss"]],
])("%s with %j and %j gives %j", (trigger, names, args, expected) => {
  expect(judge(trigger, names, args).map(({ severity, path }) => `${severity} ${formatPath(path)}`)).toEqual(expected);
});

test.each<[Trigger, Name[], RegExp]>([
  ["edit", ["lostPod", "eviction"], /^spec.version changes, which would evict .*: Pod "train"\. .*set allowPodLoss/],
  ["edit", ["wipe"], /^spec.version changes, which wipes host "a".*Set allowWipe/],
  [
    "delete",
    ["lostPod", "lostData"],
    /deleted while it is in use by Pod "train" and Secret "token".*"delete".*"release".*dependsOn/,
  ],
  ["replacement", ["lostData"], /replaced while it is in use by Secret "token".*"delete".*"release"/],
  ["adoption", ["drain"], /^Adopting it would drain host "a", since spec.version changes. Adopt it as it is/],
])("the refusal of %s with %j names the cause, the targets and the way out", (trigger, names, message) => {
  expect(judge(trigger, names)).toMatchObject([{ message: expect.stringMatching(message) }]);
});
