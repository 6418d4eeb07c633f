import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT } from "./stack";

const { devDependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const { packages } = JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8"));

/** The Pulumi SDK that the checkout uses. Newer ones may need a newer Node. */
export const PEERS = [
  "@types/node@20",
  `@pulumi/pulumi@${packages["node_modules/@pulumi/pulumi"].version}`,
  `typescript@${devDependencies.typescript}`,
];
export const QUIETLY = ["--prefer-offline", "--no-audit", "--no-fund"];

/** What `npm test` and `test:versions` add to the environment. The examples declare the default Kubernetes version. */
const ADDED = /^npm_(?!config_(registry|userconfig|cache))|^COMPUTE_FLEET_KUBERNETES_VERSION$/;

/** Runs a command as a user would, outside any sandbox. */
export function shell(cwd: string, command: string, ...args: string[]): Promise<string> {
  const env = Object.fromEntries(Object.entries(process.env).filter(([key]) => !ADDED.test(key)));
  return new Promise((resolve, reject) => {
    execFile(command, args, { cwd, env, maxBuffer: 2 ** 26, timeout: 9 * 60_000 }, (error, stdout, stderr) =>
      error ? reject(new Error(`${command} ${args.join(" ")}:\n${stdout}${stderr}`)) : resolve(stdout + stderr),
    );
  });
}

/** A folder outside the checkout, for the enclosing suite. */
export function useScratch() {
  const directory = mkdtempSync(join(tmpdir(), "fleet-user-"));
  afterAll(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** Packs what is already built, since other tests are using it. */
export async function pack(destination: string, source = ROOT) {
  const [{ filename, files }] = JSON.parse(
    await shell(source, "npm", "pack", "--json", "--silent", "--ignore-scripts", "--pack-destination", destination),
  );
  return { tarball: join(destination, filename), files: files.map(({ path }: any) => path) as string[] };
}

/** The main example as a project of its own, with nothing installed. */
export function newProject(parent: string, name: string) {
  const directory = join(parent, name);
  mkdirSync(directory, { recursive: true });
  cpSync(join(ROOT, "examples/cluster"), directory, { recursive: true });
  writeFileSync(join(directory, "package.json"), JSON.stringify({ name: "infra", private: true }));
  return directory;
}
