// All that a new resource type takes. A Noticeboard keeps one ConfigMap for each of its notices.
import { z } from "zod";
import { CONFIG_MAP, type ConfigMap } from "../../../provider/clients/kubernetes/objects";
import { error } from "../../../provider/framework/diagnostics";
import type { Effect } from "../../../provider/framework/effects";
import type { ApplyContext, Hooks, ReadContext, ResourceRequest } from "../../../provider/framework/hooks";
import { checkDirectModeHasCluster, defineResourceType } from "../../../provider/framework/resource-type";
import { commonFields, metadataField } from "../../../provider/framework/schema/arguments";
import { field } from "../../../provider/framework/schema/fields";
import { Driver } from "../../support/driver";
import { useSandbox } from "../../support/world";

const kind = { apiVersion: "test.example/v1", kind: "Noticeboard", plural: "noticeboards", namespaced: true };
const spec = z.strictObject({ notices: field(z.array(z.string()), "The names of its ConfigMaps.") });
const status = z.strictObject({ count: z.int() });
const schema = z.strictObject({ metadata: metadataField(kind), spec, ...commonFields });

type Board = { args: z.output<typeof schema>; status: z.output<typeof status>; privateState: object };
type Request = ResourceRequest<Board>;
type Step = { action: "create" | "delete"; name: string; effects: Effect[] };

async function observe({ kube, request }: ReadContext<Request>) {
  const { name, namespace } = request.args.metadata;
  return kube.list<ConfigMap>(CONFIG_MAP, { namespace, labelSelector: `board=${name}` });
}

function planNotices(wanted: string[], found: ConfigMap[] = []) {
  const step = (action: Step["action"], name: string, loss = false): Step => ({
    action,
    name,
    effects: [{ verb: action, target: { kind: "ConfigMap", name }, loss }],
  });
  const missing = wanted.filter((name) => !found.some(({ metadata }) => metadata.name === name));
  const surplus = found.filter(({ metadata }) => !wanted.includes(metadata.name));
  return {
    steps: [
      ...missing.map((name) => step("create", name)),
      ...surplus.map(({ metadata, data }) => step("delete", metadata.name, data !== undefined)),
    ],
  };
}

async function runSteps(steps: Step[], { kube, request }: ApplyContext<Board, Request>) {
  const { name: board, namespace } = request.args.metadata;
  for (const { action, name } of steps) {
    if (action === "create") await kube.apply(CONFIG_MAP, { metadata: { name, namespace, labels: { board } } });
    else await kube.delete(CONFIG_MAP, { name, namespace });
  }
}

const hooks: Hooks<Board> = {
  deploy: {
    observe,
    plan: ({ args }, found?: ConfigMap[]) => planNotices(args.spec.notices, found),
    async apply(steps: Step[], context) {
      await context.object.write();
      await runSteps(steps, context);
      await context.object.writeStatus({ count: context.request.args.spec.notices.length });
    },
  },
  delete: {
    observe,
    plan: (_, found?: ConfigMap[]) => planNotices([], found),
    async apply(steps: Step[], context) {
      await runSteps(steps, context);
      await context.object.delete();
    },
  },
  async refresh(context) {
    const { steps } = planNotices(context.request.args.spec.notices, await observe(context));
    return { drift: steps.length > 0 ? "Its notices have changed." : undefined };
  },
};

const noticeboard = defineResourceType<Board>({
  className: "Noticeboard",
  kind,
  crd: { kind, description: "A noticeboard.", fields: { spec, status }, columns: [] },
  schema,
  statusSchema: status,
  checks: [
    checkDirectModeHasCluster,
    function* ({ spec: { notices } }) {
      if (new Set(notices).size < notices.length) yield error(["spec", "notices"], "spec.notices repeats a name.");
    },
  ],
  hooks: async () => hooks,
});

const world = useSandbox();

test("a resource type that is defined in one file is created, updated, refreshed, guarded and deleted", async () => {
  const board = new Driver("boards", [noticeboard]).resource("Noticeboard", "lobby");
  const withNotices = (...notices: string[]) => ({ cluster: { installCrds: true }, spec: { notices } });
  const posted = () => world.kubectl(["get", "configmaps", "-l", "board=lobby", "-o", "jsonpath={..metadata.name}"]);

  expect((await board.preview(withNotices("a", "a"))).errors).toEqual([
    'Noticeboard "lobby": spec.notices repeats a name.',
  ]);
  expect((await board.preview(withNotices("a", "b"))).messages).toEqual([
    'Noticeboard "lobby": Creates ConfigMaps "a" and "b".',
  ]);
  expect(await posted()).toBe("");
  expect((await board.up(withNotices("a", "b"))).outputs).toMatchObject({ mode: "direct", status: { count: 2 } });
  expect([await posted(), (await world.get("noticeboards", "lobby")).status]).toEqual(["a b", { count: 2 }]);

  expect(await board.up(withNotices("b", "c"))).toMatchObject({
    step: "update",
    messages: expect.arrayContaining([
      'Noticeboard "lobby": Creates ConfigMap "c".',
      'Noticeboard "lobby": Deletes ConfigMap "a".',
    ]),
  });
  expect([await posted(), (await board.refresh()).step]).toEqual(["b c", "same"]);

  await world.kubectl(["delete", "configmap", "b"]);
  expect((await board.refresh()).step).toBe("update");
  await board.up({ ...withNotices("b", "c"), customTimeouts: { delete: "1s" } });
  expect(await posted()).toBe("b c");

  await world.patch("configmaps", "c", { data: { text: "Keep me" } });
  expect((await board.tryDestroy()).errors[0]).toContain('while it is in use by ConfigMap "c"');
  await board.up({ ...withNotices("b", "c"), onDelete: "delete" });
  await board.destroy();
  expect([await posted(), await world.get("noticeboards", "lobby")]).toEqual(["", undefined]);
});
