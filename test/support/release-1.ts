// Release 1 of the package, taken from this repository's history.
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheDirectory } from "../../sandbox/environment";
import { pack, QUIETLY, shell } from "./installed";
import { ROOT, type Stack } from "./stack";

const COMMIT = "2d412d3";
const PULUMI_SDK = "@pulumi/pulumi@3.248.0";

/** Puts its files in a new folder of `parent`, and returns that. */
export async function extractRelease1(parent: string) {
  const [directory, archive] = [join(parent, "release-1"), join(parent, "release-1.tar")];
  await shell(ROOT, "git", "archive", "--output", archive, COMMIT).catch((error) => {
    throw new Error(
      `This test needs release 1, the commit ${COMMIT}. In a shallow clone, run "git fetch --unshallow".\n${error.message}`,
    );
  });
  mkdirSync(directory);
  await shell(directory, "tar", "-xf", archive);
  return directory;
}

/** A project in the cache that has release 1 installed from its tarball, with dependencies of its own. */
export async function projectWithRelease1() {
  const project = join(cacheDirectory(), `release-${COMMIT}`);
  if (existsSync(project)) return project;

  mkdirSync(cacheDirectory(), { recursive: true });
  const staging = mkdtempSync(`${project}.`);
  try {
    const source = await extractRelease1(staging);
    symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
    await shell(source, join(ROOT, "node_modules/.bin/tsc"), "--noCheck", "--declaration", "false");
    const { tarball } = await pack(staging, source);
    writeFileSync(join(staging, "package.json"), '{ "private": true }\n');
    await shell(staging, "npm", "install", ...QUIETLY, "--ignore-scripts", "--legacy-peer-deps", tarball, PULUMI_SDK);
    renameSync(staging, project);
  } catch (error) {
    // Another test may have finished first.
    if (!existsSync(project)) throw error;
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
  return project;
}

/** Gives a stack the packages that `project` has installed. Those of `ROOT` are today's. */
export function install(stack: Stack, project: string) {
  const modules = join(stack.directory, "node_modules");
  rmSync(modules);
  symlinkSync(join(project, "node_modules"), modules);
  return stack;
}
