import * as pulumi from "@pulumi/pulumi";

/** One value for each running program. The Automation API and Pulumi's mocks run many in one process. */
export function perProgram<T>(make: () => T): () => T {
  const values = new WeakMap<object, T>();
  return () => {
    const program = pulumi.runtime.getStackResource() ?? values;
    if (!values.has(program)) values.set(program, make());
    return values.get(program) as T;
  };
}
