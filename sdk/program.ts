import * as pulumi from "@pulumi/pulumi";

/** One value for each running program. The Automation API runs many in one process, and so do tests. */
export function perProgram<T>(make: () => T): () => T {
  const values = new WeakMap<object, T>();
  return () => {
    // Under mocks there is no stack, and each call of `setMocks` makes a new monitor.
    const program = pulumi.runtime.getStackResource() ?? pulumi.runtime.getMonitor() ?? values;
    if (!values.has(program)) values.set(program, make());
    return values.get(program) as T;
  };
}
