import { z } from "zod";
import { error } from "../../provider/framework/diagnostics";
import { checkDirectModeHasCluster, defineResourceType } from "../../provider/framework/resource-type";
import { commonFields, metadataField } from "../../provider/framework/schema/arguments";
import { field } from "../../provider/framework/schema/fields";
import { duration, sameDuration } from "../../provider/framework/schema/formats";

const spec = z.strictObject({
  zone: field(z.string(), "Where it stands.", { onChange: "replace" }),
  disk: field(z.string().optional(), "What it keeps its data on.", { onChange: "refuse" }),
  size: field(z.int().min(1).default(1), "How large it is."),
  limit: field(z.int().optional(), "How large it may get."),
  grace: field(duration.optional(), "How long it waits.", { same: sameDuration }),
  spot: field(z.boolean().optional(), "Whether it is cheap.", { onChange: "replace" }),
  assignedId: field(z.string().optional(), "Written by its controller.", { filledIn: true }),
  script: field(z.string().optional(), "What it runs.", { placeholder: true }),
  ports: field(
    z
      .array(z.strictObject({ port: z.int(), name: z.string().optional() }))
      .max(3)
      .optional(),
    "Its ports.",
  ),
});
const status = z.strictObject({ phase: z.string().optional() });

const deployAction = {
  observe: async () => ({}),
  plan: () => ({ steps: [] }),
  async apply(_steps: unknown, { object, request }: any) {
    await object.write();
    if (request.mode === "direct") await object.writeStatus({ phase: "Ready" });
  },
};
const deleteAction = { ...deployAction, apply: (_steps: unknown, { object }: any) => object.delete() };
const releaseAction = { ...deployAction, apply: (_steps: unknown, { object }: any) => object.disown() };

type Work = (context: any) => unknown;

const after = (action: typeof deleteAction, work: Work) => ({
  apply: async (steps: unknown, context: any) => (await work(context), action.apply(steps, context)),
});

/** Overrides that do `work` at one point of an operation. */
export const beforeWrite = (work: Work) => ({ deploy: after(deployAction, work) });
export const afterWrite = (work: Work) => ({
  deploy: { apply: async (_steps: unknown, context: any) => (await context.object.write(), work(context)) },
});
export const beforeDelete = (work: Work) => ({ delete: after(deleteAction, work) });
export const beforeRelease = (work: Work) => ({ release: after(releaseAction, work) });

/**
 * A resource for testing the framework alone. Each plural is a kind of its own. `overrides` holds members of its
 * `ResourceType` and its `Hooks`, and an action there may be partial.
 */
export function widget(plural = "widgets", overrides: any = {}) {
  const kind = {
    apiVersion: "test.example/v1",
    kind: plural[0]!.toUpperCase() + plural.slice(1, -1),
    plural,
    namespaced: true,
  };
  const { deploy, delete: remove, release, refresh, guards, ...rest } = overrides;
  return defineResourceType<any>({
    className: "Widget",
    kind,
    crd: { kind, description: "A widget.", fields: { spec, status }, columns: [] },
    schema: z.strictObject({
      metadata: metadataField(kind),
      spec,
      ...commonFields,
      allowWipe: field(z.boolean().optional(), "Lets it lose its disk.", { onChange: "state" }),
      password: field(z.string().min(8).optional(), "Opens it.", { secret: true, onChange: "state" }),
    }),
    statusSchema: status,
    checks: [
      checkDirectModeHasCluster,
      function* ({ spec }: any) {
        if (spec.limit < spec.size)
          yield error(["spec", "limit"], `spec.limit is ${spec.limit}, below the size. Raise it.`);
      },
      function* ({ spec }: any) {
        if (spec.zone === "nowhere") yield error(["spec", "zone"], 'spec.zone is "nowhere". Choose a zone.');
      },
    ],
    hooks: async () => ({
      deploy: { ...deployAction, ...deploy },
      delete: remove && { ...deleteAction, ...remove },
      release: release && { ...releaseAction, ...release },
      refresh,
      guards,
    }),
    ...rest,
  });
}
