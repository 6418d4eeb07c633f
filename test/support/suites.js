// Which of the files in test/lifecycle run when.

/** What `npm test` runs beside the unit tests, within five minutes on two cores. `npm run test:full` runs the rest. */
exports.QUICK = [
  // Every class through the real CLI, on a host that kubeadm joins.
  "core/whole-fleet",
  // The real CLI where there are no hosts.
  "baremetal-machine/example",
  "cli/adoption",
  // In process, against a real API server.
  "baremetal-machine/guards",
  "core/lifecycle",
  "core/guards",
  "machine-pool/preview",
  "namespace-security/allocation",
  "queue/hierarchy",
  "tpu/direct",
  "tpu/guards",
  // These need no server.
  "namespace-security/mocks",
  "package/docs",
  "queue/types",
  "tpu/emulator",
];

/** The files that take longest, in that order. They start first, so that a run does not end waiting for one. */
exports.LONGEST = [
  "package/install",
  "machine-pool/install",
  "package/upgrade",
  "package/examples",
  "machine-pool/new-cluster",
  "machine-pool/workers",
  "machine-pool/faults",
  "core/whole-fleet",
  "core/faults",
  "core/engine",
  "baremetal-machine/real-host",
  "baremetal-machine/machine",
  "baremetal-machine/pool",
  "package/state-formats",
  "package/demo",
  "tpu/engine",
  "queue/engine",
  "package/release-1-programs",
  "core/connection",
  "namespace-security/ownership",
];

exports.pathOf = (name) => `/test/lifecycle/${name}.test.ts`;
