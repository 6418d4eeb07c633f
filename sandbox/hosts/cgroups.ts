import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { FleetError, messageOf } from "../../provider/common/errors";
import { Workspace } from "../workspace";

export interface Hierarchy {
  /** The cgroup under which a host gets its own. */
  parent: string;
  /** How the host mounts the hierarchy: the type, the options and the folder under `/sys/fs/cgroup`. */
  type: "cgroup" | "cgroup2";
  options: string;
  folder: string;
}

const KUBELET_NEEDS = ["cpu", "cpuset", "memory", "pids", "io", "hugetlb"];

/** The machine's hierarchies, from the text of `/proc/self/cgroup` and `/proc/self/mountinfo`. */
export function hierarchiesOf(membership: string, mountinfo: string): Hierarchy[] {
  const mounts = mountinfo.split("\n").map((line) => {
    const [place = "", filesystem = ""] = line.split(" - ");
    const [, , , root = "", point = ""] = place.split(" ");
    const [type, , options = ""] = filesystem.split(" ");
    return { root, point, type, options: options.split(",") };
  });
  const unified = mounts.find((mount) => mount.type === "cgroup2" && mount.point === "/sys/fs/cgroup");
  // In version 2, a cgroup with processes in it, as ours is, cannot pass controllers on. Only the root can.
  if (unified) return [{ parent: unified.point, type: "cgroup2", options: "rw", folder: "" }];

  return membership.split("\n").flatMap((line): Hierarchy[] => {
    const [, controllers, path] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
    if (controllers === undefined || path === undefined) return [];
    const type = controllers ? "cgroup" : "cgroup2";
    const wanted = controllers.split(",").filter(Boolean);
    const mount = mounts.find((each) => each.type === type && wanted.every((name) => each.options.includes(name)));
    if (!mount) return [];
    const options = controllers.startsWith("name=") ? `none,${controllers}` : controllers || "rw";
    const folder = controllers.replace("name=", "") || "unified";
    return [{ parent: join(mount.point, relative(mount.root, path)), type, options, folder }];
  });
}

const read = (...path: string[]): string => readFileSync(join(...path), "utf8");

function createCgroup({ parent, type, folder }: Hierarchy, path: string): void {
  if (folder === "") {
    const available = read(parent, "cgroup.controllers").split(/\s+/);
    const enable = KUBELET_NEEDS.filter((each) => available.includes(each)).map((each) => `+${each}`);
    writeFileSync(join(parent, "cgroup.subtree_control"), enable.join(" "));
  }
  mkdirSync(path);
  // A new version 1 cpuset has no processors, and so accepts no process.
  for (const file of type === "cgroup" ? ["cpuset.cpus", "cpuset.mems"] : []) {
    if (existsSync(join(parent, file))) writeFileSync(join(path, file), read(parent, file));
  }
}

/** Makes a cgroup `name` in every hierarchy. Returns a line for each: type, options, mount point and its path. */
export function createCgroups(workspace: Workspace, name: string): string {
  workspace.signal.throwIfAborted();
  const lines = hierarchiesOf(read("/proc/self/cgroup"), read("/proc/self/mountinfo")).map((hierarchy) => {
    const path = join(hierarchy.parent, name);
    workspace.tellJanitor({ cgroup: path });
    try {
      createCgroup(hierarchy, path);
    } catch (error) {
      const hint = "A container needs to be privileged and in the machine's cgroup namespace.";
      throw new FleetError(`Could not give a host its cgroup: ${messageOf(error)}. ${hint}`);
    }
    return `${hierarchy.type} ${hierarchy.options} /sys/fs/cgroup/${hierarchy.folder} ${path}\n`;
  });
  return lines.join("");
}
