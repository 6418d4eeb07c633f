import { cpSync, mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Sandbox } from "../../sandbox";

export const ROOT = resolve(__dirname, "../..");

export interface Result {
  code: number;
  /** Standard output and standard error. */
  text: string;
  stdout: string;
}

/** A Pulumi project and stack, driven through the real CLI. Commands throw on failure unless they are called `try…`. */
export class Stack {
  /** Added to the environment of every command. */
  env: Record<string, string> = {};
  private initialised = false;

  constructor(
    private readonly sandbox: Sandbox,
    readonly directory: string,
    public name: string,
  ) {}

  /** A JavaScript project, which starts faster than a TypeScript one. */
  static create(sandbox: Sandbox, name: string) {
    const stack = new Stack(sandbox, linkedDirectory(sandbox), name);
    stack.writeFile("Pulumi.yaml", "name: fleet\nruntime: { name: nodejs, options: { typescript: false } }\n");
    stack.writeFile("package.json", '{ "name": "fleet", "private": true }\n');
    return stack;
  }

  /** A copy of `examples/NAME`. */
  static ofExample(sandbox: Sandbox, example: string, name: string) {
    const directory = linkedDirectory(sandbox);
    cpSync(join(ROOT, "examples", example), directory, { recursive: true });
    return new Stack(sandbox, directory, name);
  }

  /** The same project, program and stack name in another backend. */
  twin() {
    const twin = new Stack(this.sandbox, mkdtempSync(join(this.sandbox.directory, "project-")), this.name);
    const isShared = (path: string) => !path.endsWith(`Pulumi.${this.name}.yaml`);
    cpSync(this.directory, twin.directory, { recursive: true, filter: isShared });
    twin.env = { ...this.env, PULUMI_BACKEND_URL: `file://${mkdtempSync(join(this.sandbox.directory, "backend-"))}` };
    return twin;
  }

  /** Sets the program. `fleet` and `pulumi` are in scope, and stack outputs go on `exports`. */
  write(program: string) {
    const imports = 'const pulumi = require("@pulumi/pulumi");\nconst fleet = require("pulumi-compute-fleet");\n';
    this.writeFile("index.js", imports + program);
    return this;
  }

  writeFile(path: string, text: string | Buffer) {
    mkdirSync(dirname(join(this.directory, path)), { recursive: true });
    writeFileSync(join(this.directory, path), text);
  }

  /** Creates the stack, which any command does if need be. */
  async init() {
    if (this.initialised) return;
    this.initialised = true;
    await this.pulumi("stack", "select", "--create", this.name);
  }

  async tryPulumi(...args: string[]): Promise<Result> {
    await this.init();
    const options = { cwd: this.directory, env: this.env, timeoutMs: 20 * 60_000 };
    const { code, stdout, stderr } = await this.sandbox.run("pulumi", ["--non-interactive", ...args], options);
    return { code, stdout, text: stdout + stderr };
  }

  async pulumi(...args: string[]) {
    const result = await this.tryPulumi(...args);
    if (result.code !== 0) throw new Error(`pulumi ${args.join(" ")} exited with ${result.code}:\n${result.text}`);
    return result;
  }

  preview = (...flags: string[]) => this.pulumi("preview", ...flags);
  tryPreview = (...flags: string[]) => this.tryPulumi("preview", ...flags);
  up = (...flags: string[]) => this.pulumi("up", "--yes", "--skip-preview", ...flags);
  tryUp = (...flags: string[]) => this.tryPulumi("up", "--yes", "--skip-preview", ...flags);
  refresh = (...flags: string[]) => this.pulumi("refresh", "--yes", "--skip-preview", ...flags);
  tryRefresh = (...flags: string[]) => this.tryPulumi("refresh", "--yes", "--skip-preview", ...flags);
  destroy = (...flags: string[]) => this.pulumi("destroy", "--yes", "--skip-preview", ...flags);
  tryDestroy = (...flags: string[]) => this.tryPulumi("destroy", "--yes", "--skip-preview", ...flags);

  /** What a preview would do to each logical name, leaving out those that stay the same. */
  async plan(): Promise<Record<string, string>> {
    const { steps } = JSON.parse((await this.preview("--json")).stdout);
    const ours = steps.filter(
      ({ urn, op }: any) => urn.includes("compute-fleet:") && /^(create|update|replace|delete)$/.test(op),
    );
    return Object.fromEntries(ours.map(({ urn, op }: any) => [urn.split("::").at(-1), op]));
  }

  async outputs(): Promise<any> {
    return JSON.parse((await this.pulumi("stack", "output", "--json", "--show-secrets")).stdout);
  }

  /** The state as it is stored, with secrets encrypted. */
  async export(): Promise<string> {
    return (await this.pulumi("stack", "export")).stdout;
  }

  /** Our resources in the state, by logical name. */
  async resources(): Promise<Record<string, any>> {
    const { resources = [] } = JSON.parse(await this.export()).deployment;
    const ours = resources.filter(({ type }: any) => type.includes("compute-fleet:"));
    return Object.fromEntries(ours.map((resource: any) => [resource.urn.split("::").at(-1), resource]));
  }
}

function linkedDirectory(sandbox: Sandbox) {
  const directory = mkdtempSync(join(sandbox.directory, "project-"));
  symlinkSync(join(ROOT, "node_modules"), join(directory, "node_modules"));
  return directory;
}
