import type { Scenario } from "./trial";

export const queue: Scenario = {
  name: "Queue",
  // The update moves the child from one parent to the other.
  program: (id, version) => `const cluster = { installCrds: true };
    new fleet.Queue("${id}-1", { cluster });
    new fleet.Queue("${id}-2", { cluster });
    new fleet.Queue("${id}-child", { cluster, spec: { parentQueue: "${id}-${version}" } });`,

  async audit(world, id, version) {
    const queues = (await world.list("queues")).filter(({ metadata }) => metadata.name.startsWith(`${id}-`));
    const seen = queues.map(({ metadata, spec, status }) => [
      metadata.name,
      spec.parentQueue,
      status?.childQueues,
      status?.conditions.some(({ status }) => status === "True") ?? false,
    ]);
    const parent = (n: number) => [`${id}-${n}`, undefined, n === version ? [`${id}-child`] : undefined, false];
    expect(seen).toEqual(version ? [parent(1), parent(2), [`${id}-child`, `${id}-${version}`, undefined, false]] : []);
  },
};
