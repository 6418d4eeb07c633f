import { z } from "zod";
import { commonFields, metadataField } from "../../provider/framework/schema/arguments";
import { defineResource, refusal } from "../../provider/framework/definition";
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

/** A resource for testing the lifecycle alone. Each plural is a kind of its own, with the hooks that the test gives it. */
export function widget(plural = "widgets", overrides: any = {}) {
  const kind = {
    apiVersion: "test.example/v1",
    kind: plural[0]!.toUpperCase() + plural.slice(1, -1),
    plural,
    namespaced: true,
  };
  const { hooks = {}, ...rest } = overrides;
  return defineResource<any>({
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
    rules: [
      function* ({ spec }: any) {
        if (spec.limit < spec.size) yield refusal(`spec.limit is ${spec.limit}, below the size. Raise it.`);
      },
      function* ({ spec }: any) {
        if (spec.zone === "nowhere") yield refusal('spec.zone is "nowhere". Choose a zone.');
      },
    ],
    hooks: async () => ({ provision: (context: any) => context.writeStatus({ phase: "Ready" }), ...hooks }),
    ...rest,
  });
}
