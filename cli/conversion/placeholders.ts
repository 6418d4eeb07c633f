// Direct mode keeps a secret out of its object. A program that copied the placeholder would deploy it as the value.
import { formatPath, leafPaths, valueAt } from "../../provider/common/json";
import type { Draft, Report } from "../../provider/framework/commands/convert";
import { SECRET_PLACEHOLDER } from "../../provider/framework/schema/secrets";
import { converterOf } from "./converters";

function isPlaceholder({ type }: Draft, value: unknown): boolean {
  if (typeof value !== "string") return false;
  return value === SECRET_PLACEHOLDER || converterOf(type)?.isPlaceholder?.(value) === true;
}

/** Gives each placeholder of a draft a key of the stack's config, one that `taken` does not hold yet. */
export function assignSecretKeys(draft: Draft, taken: Set<string>, report: Report): void {
  const paths = leafPaths(draft.args, []).filter(
    (path) => path[0] !== "metadata" && isPlaceholder(draft, valueAt(draft.args, path)),
  );
  draft.secrets = paths.map((path) => {
    const wanted = [draft.args.metadata.name, ...path.slice(path[0] === "spec" ? 1 : 0)]
      .join("-")
      .replace(/^\W+|[^\w-]+/g, "_");
    let key = wanted;
    for (let count = 2; taken.has(key); count++) key = `${wanted}-${count}`;
    taken.add(key);
    report(
      "error",
      path,
      `${formatPath(path)} is ${SECRET_PLACEHOLDER}, which stands for a value that the object does not hold. The ` +
        `program reads it from the stack's config, so run \`pulumi config set --secret ${key}\`.`,
    );
    return { path, key };
  });
}
