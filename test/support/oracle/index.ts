// Makes random edits to a deployed program. It reviews each round of them, deploys it, and compares the review with the world.
import { setTimeout as sleep } from "node:timers/promises";
import type { Review } from "../../../cli/review-report/report";
import type { Stack } from "../stack";
import { eventually, type World } from "../world";
import { adoptStranger, changeWorkloads, editByHand } from "./by-hand";
import { editGroup, setSwitches } from "./edits";
import { compareFacts, listAnnounced, listHappened, type Reviewed } from "./facts";
import { Observer, type Snapshot } from "./observer";
import { type Declared, type Group, type GroupKind, makeGroups, PROGRAM, urnOf } from "./program";
import { Random } from "./random";

const SETTINGS = { "kubernetes:namespace": ["default", "apps"], "gcp:project": ["first-project", "second-project"] };

interface Edit {
  kind: string;
  text: string;
  /** The groups that it changes, as they then are. */
  groups: Group[];
  settings?: Record<string, string>;
  replaced?: Declared[];
  refreshes?: boolean;
}

export interface Tally {
  /** Edits that reached the world, by kind. Those that were refused are counted apart. */
  edits: Record<string, number>;
  refused: number;
  /** Destructive effects that happened, by their verb. */
  effects: Record<string, number>;
  /** Each with the seed, the round and its edits. */
  disagreements: string[];
}

const count = (counts: Record<string, number>, key: string) => (counts[key] = (counts[key] ?? 0) + 1);
export const sum = (counts: Record<string, number>) => Object.values(counts).reduce((a, b) => a + b, 0);

/** A claim is a file on the host. Once its pool's object is gone, a preview, which does not log in, cannot know of it. */
const isAboutClaims = (error: string) =>
  /no host was changed\.\n +HOST .*(\n +\S+ +membership +It is claimed by .*)+$/.test(error);

export class Oracle {
  readonly tally: Tally = { edits: {}, refused: 0, effects: {}, disagreements: [] };
  private readonly random: Random;
  private readonly observer: Observer;
  private readonly stack: Stack;
  private groups: Group[];
  private settings = Object.fromEntries(Object.entries(SETTINGS).map(([key, [first]]) => [key, first!]));
  private round = 0;
  /** All that was done so far, for the report of a failure. */
  private readonly history: string[] = [];

  constructor(
    private readonly world: World,
    kinds: GroupKind[],
    private readonly seed = Number(process.env.ORACLE_SEED ?? 1),
  ) {
    this.random = new Random(seed);
    this.groups = makeGroups(
      kinds,
      world.sandbox.hosts.map(({ ip }) => ip),
    );
    this.observer = new Observer(world, this.inventories());
    this.stack = world.stack(PROGRAM);
  }

  private inventories = () => this.groups.flatMap(({ id, hosts }) => (id.startsWith("rack") ? hosts : []));

  /** Goes on past a disagreement, so that one run finds several. */
  async run(edits: number): Promise<Tally> {
    await this.setUp();
    while (sum(this.tally.edits) < edits && this.tally.disagreements.length < 20) await this.playRound();
    return this.tally;
  }

  private async setUp() {
    const { world, observer } = this;
    await Promise.all(this.inventories().map((name) => world.sandbox.elemental.addInventory(name)));
    await world.kubectl(["apply", "--server-side", "-f", "-"], (await world.cli(["crds"])).stdout);
    await eventually(() => observer.snapshot(), 30_000);
    await observer.create({ kind: "Namespace", metadata: { name: "apps" } });
    await observer.create({ kind: "ConfigMap", metadata: { name: "controller", namespace: "default" } });
    await this.stack.up(...this.writeProgram([]));
  }

  private async playRound() {
    this.round++;
    const proposed = await this.makeEdits();
    // What only the review refuses is deployed now and then all the same, to see that `up` refuses it too.
    const first = await this.deploy(proposed, this.random.chance(0.25));
    const { errors } = first;
    let { edits } = first;
    if (errors.length > 0) {
      const kept = this.withoutRefused(
        edits,
        errors.map((message) => ({ message })),
      );
      // The half of an edit that was done may have released something, which the program before it has to take back.
      const undone = edits.filter((edit) => !kept.includes(edit)).flatMap(({ groups }) => groups.map(({ id }) => id));
      for (const { resources } of this.groups.filter(({ id }) => undone.includes(id)))
        for (const { args } of resources) args.adopt = true;
      ({ edits } = await this.deploy(kept, false));
    }
    ({ groups: this.groups, settings: this.settings } = this.apply(edits));
    for (const { kind } of edits.filter(({ refreshes }) => !refreshes)) count(this.tally.edits, kind);
  }

  /** Reviews, takes back what is refused, deploys and compares. Returns the edits that it deployed, and the errors of that. */
  private async deploy(edits: Edit[], ignoresRefusals: boolean): Promise<{ edits: Edit[]; errors: string[] }> {
    const before = await this.observer.snapshot();
    let review = await this.review(edits);
    while (review.failed || (review.refusals.length > 0 && !ignoresRefusals)) {
      const kept = this.withoutRefused(edits, review.refusals);
      if (kept.length === edits.length) {
        this.disagree([`No edit explains the refusal: ${JSON.stringify(review.refusals)}`]);
        return { edits: [], errors: [] };
      }
      review = await this.review((edits = kept));
    }

    const { refusals, notChecked, changes } = review;
    const { code, text } = await this.stack.tryUp(...this.writeProgram(edits));
    const diagnostics = text.slice(text.indexOf("Diagnostics:") + 1);
    const errors =
      code === 0
        ? []
        : (diagnostics.match(/error: (?!update failed).*(\n\s+\* .*(\n[ \t]+(?!error: )\S.*)*)*/g) ?? [text]);
    const unforeseen = errors.filter(
      (error) => !refusals.some(({ resource }) => error.includes(resource!)) && !isAboutClaims(error),
    );
    const found = [
      ...(await this.compare(review, before, code === 0)),
      ...(code === 0 && refusals.length > 0 ? ["up did what the review refused."] : []),
      ...unforeseen.map((error) => `up failed unannounced: ${error}`),
    ];
    const said = [...refusals, ...notChecked, ...changes].map((entry) => `  review: ${JSON.stringify(entry)}`);
    if (found.length > 0) this.disagree([[...found, ...said].join("\n")]);
    return { edits, errors };
  }

  /** One edit of the program for most groups, and before it the edits by hand. */
  private async makeEdits(): Promise<Edit[]> {
    const { random, observer } = this;
    const world = await observer.snapshot();
    const edits: Edit[] = [];
    if (random.chance(0.15)) edits.push({ kind: "refresh", text: "--refresh", groups: [], refreshes: true });

    const tpus = this.groups.filter(({ resources }) => resources[0]!.type.startsWith("TPU"));
    if (tpus.length > 0 && random.chance(0.2)) {
      const [key, values] = random.pick(Object.entries(SETTINGS));
      const [value, groups] = [random.other(values, this.settings[key]!), structuredClone(tpus)];
      for (const resource of groups.flatMap(({ resources }) => resources)) setSwitches({ random, resource });
      edits.push({ kind: "stack setting", text: `${key}=${value}`, groups, settings: { [key]: value } });
    }

    for (const group of structuredClone(this.groups)) {
      const scene = { random, group, world, observer };
      const byHand = random.chance(0.3) ? await editByHand(scene) : undefined;
      if (byHand) count(this.tally.edits, "by hand");
      this.note(...(byHand ? [byHand] : await changeWorkloads(scene)));
      if (edits.some(({ groups }) => groups.some(({ id }) => id === group.id))) continue;

      const replaced: Declared[] = [];
      const adoption = random.chance(0.08) ? await adoptStranger(scene) : undefined;
      const edit = adoption ? { kind: "adoption", text: adoption } : editGroup(scene, replaced);
      if (edit.kind !== "adoption" && random.chance(0.2)) edit.text += `, and ${editGroup(scene, replaced).text}`;
      edits.push({ ...edit, groups: [group], replaced });
    }
    this.note(
      ...edits.map(({ text, groups }) => `${text} ${JSON.stringify(groups.flatMap(({ resources }) => resources))}`),
    );
    return edits;
  }

  private apply(edits: Edit[]) {
    const edited = edits.flatMap(({ groups }) => groups);
    return {
      groups: this.groups.map((group) => edited.find(({ id }) => id === group.id) ?? group),
      settings: Object.assign({}, this.settings, ...edits.map(({ settings }) => settings)),
    };
  }

  /** Returns the flags that go with it. */
  private writeProgram(edits: Edit[]): string[] {
    const { groups, settings } = this.apply(edits);
    const resources = groups.flatMap(({ resources }) => resources.filter(({ isRemoved }) => !isRemoved));
    this.stack.writeFile("program.json", JSON.stringify(resources));
    return [
      ...Object.entries(settings).map(([key, value]) => `--config=${key}=${value}`),
      ...edits.flatMap(({ replaced = [] }) =>
        replaced.map((resource) => `--replace=${urnOf(this.stack.name, resource)}`),
      ),
      ...(edits.some(({ refreshes }) => refreshes) ? ["--refresh"] : []),
    ];
  }

  private async review(edits: Edit[]): Promise<Reviewed> {
    const preview = await this.stack.tryPreview("--json", "--show-sames", ...this.writeProgram(edits));
    const { stdout, stderr } = await this.world.cli(["review", "--json"], { input: preview.stdout });
    if (!stdout.startsWith("{"))
      throw new Error(`${this.history.join("\n")}\nSeed ${this.seed}: review failed: ${stderr}${preview.text}`);
    if (stdout.includes("This is a bug")) this.disagree([`The preview met a bug: ${stdout}`]);
    return { ...JSON.parse(stdout), steps: JSON.parse(preview.stdout).steps };
  }

  /** Takes back the edits of each group that a refusal names. If it names one that has none, the refresh has caused it. */
  private withoutRefused(edits: Edit[], refusals: Review["refusals"]): Edit[] {
    const refused = refusals.flatMap(({ resource, message }) => {
      this.note(`refused: ${resource ?? ""} ${message}`);
      return this.groups.filter(({ id }) => (resource ?? message).includes(`${id}-`)).map(({ id }) => id);
    });
    const isRefused = ({ groups }: Edit) => groups.some(({ id }) => refused.includes(id));
    const isExplained = refused.every((id) => edits.some(({ groups }) => groups.some((group) => group.id === id)));
    const kept = edits.filter((edit) => !isRefused(edit) && (isExplained || !edit.refreshes));
    this.tally.refused += edits.length - kept.length;
    return kept;
  }

  /** Controllers and the caches of admission lag behind, so a difference has to last. */
  private async compare(review: Reviewed, before: Snapshot, isComplete: boolean): Promise<string[]> {
    for (let attempt = 0; ; attempt++) {
      const happened = listHappened(before, await this.observer.snapshot());
      const found = compareFacts(listAnnounced(review, before), happened, isComplete);
      if (found.length > 0 && attempt < 3) {
        await sleep(2000);
        continue;
      }
      this.note(...happened);
      for (const fact of happened) count(this.tally.effects, fact.split(" ")[0]!);
      return found;
    }
  }

  private note(...lines: string[]) {
    const noted = lines.map((line) => `round ${this.round}: ${line}`);
    this.history.push(...noted);
    if (process.env.ORACLE_LOG) process.stderr.write(noted.map((line) => `${line}\n`).join(""));
  }

  private disagree(found: string[]) {
    if (found.length === 0) return;
    const edits = this.history.filter((line) => line.startsWith(`round ${this.round}:`));
    this.tally.disagreements.push([`ORACLE_SEED=${this.seed}, round ${this.round}`, ...found, ...edits].join("\n"));
    this.note(...found.map((text) => `DISAGREES: ${text}`));
  }
}
