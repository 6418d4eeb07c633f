import { type Command, InvalidArgumentError, Option } from "commander";
import type { Connection } from "../provider/clients/kubernetes/connection";
import { listOf } from "../provider/common/text";
import { withClusterOptions, withExamples } from "./options";
import type { SectionKey } from "./review-report/outline";
import type { Review } from "./review-report/report";
import { painterFor } from "./terminal";

interface Options extends Connection {
  json?: boolean;
  markdown?: boolean;
  allow?: SectionKey[];
  failOn?: SectionKey[];
}

const FAILING: SectionKey[] = ["refusals", "losses"];
const OPTIONAL: SectionKey[] = ["evictions", "shares", "overcommit", "notChecked"];
const LIMIT = { bytes: 256 * 2 ** 20, hint: "Preview without --show-sames, or a part of the stack with --target" };

function parseSections(choices: SectionKey[]): (text: string, earlier?: SectionKey[]) => SectionKey[] {
  return (text, earlier = []) => [
    ...earlier,
    ...text.split(",").map((word) => {
      const key = choices.find((choice) => choice === word.trim());
      if (!key) throw new InvalidArgumentError(`Name ${listOf(choices, "or")}, with commas between them.`);
      return key;
    }),
  ];
}

export function define(command: Command): void {
  command
    .summary("say what a preview's whole plan refuses, loses, stops and shifts")
    .description(
      "Reads the output of `pulumi preview --json`, plans its deletes against the cluster, and says what `pulumi up` " +
        "would refuse, lose, stop and shift. It writes nothing, and exits with 1 on a refusal, a failed preview or a loss.",
    )
    .argument("[file]", "the saved preview (default: standard input)", "-")
    .addOption(new Option("--markdown", "print Markdown for a pull request").conflicts("json"))
    .option("--json", "print everything as JSON")
    .option("--allow <sections>", `do not fail on ${listOf(FAILING, "or")}`, parseSections(FAILING))
    .option("--fail-on <sections>", `also fail on ${listOf(OPTIONAL, "or")}`, parseSections([...FAILING, ...OPTIONAL]))
    .action(run);
  withExamples(
    withClusterOptions(command),
    "pulumi preview --json --show-sames | compute-fleet review",
    'compute-fleet review preview.json --markdown >> "$GITHUB_STEP_SUMMARY"',
    "compute-fleet review preview.json --allow losses --fail-on evictions,overcommit",
    "pulumi destroy --preview-only --json | compute-fleet review --json | jq .losses",
  );
}

async function readReview(file: string, connection: Connection, command: Command): Promise<Review> {
  const { readSource, UnreadableSource } = await import("./manifests/sources");
  const { NotAPreview, reviewPreview } = await import("./review-report");
  try {
    if (file === "-" && process.stdin.isTTY) throw new NotAPreview("There is no input.");
    return await reviewPreview(await readSource(file, LIMIT), connection);
  } catch (error) {
    if (error instanceof NotAPreview || error instanceof UnreadableSource) command.error(`error: ${error.message}`);
    throw error;
  }
}

async function draw(review: Review, { json, markdown }: Options): Promise<string> {
  if (json) return JSON.stringify(review, undefined, 2);
  const outline = (await import("./review-report/outline")).outlineReview(review);
  if (markdown) return (await import("./review-report/markdown")).drawMarkdown(outline);
  return (await import("./review-report/text")).drawText(outline, painterFor(process.stdout));
}

async function run(file: string, options: Options, command: Command): Promise<void> {
  const review = await readReview(file, options, command);
  const { allow = [], failOn = [] } = options;
  const failing = new Set([...FAILING.filter((key) => !allow.includes(key)), ...failOn]);
  const causes = [
    ...(review.failed ? ["a failed preview"] : []),
    ...[...failing].filter((key) => review[key].length > 0),
  ];
  // It is set first, since a reader such as `head` may end the process during the write.
  if (causes.length > 0) process.exitCode = 1;
  console.log(await draw(review, options));
  const hint = causes.includes("losses") ? " If the losses are meant, add --allow losses." : "";
  if (causes.length > 0) console.error(`\nThe review fails on ${listOf(causes)}.${hint}`);
}
