// Preloaded into a Pulumi program. The SDK's runner colours an uncaught error with `util.inspect`, which loops until
// memory runs out on a frame such as `node_modules/@pulumi/resource.ts`, as the SDK's source maps make them.
import util from "node:util";

if (/[\\/]@pulumi[\\/]pulumi[\\/]cmd[\\/]/.test(process.argv[1] ?? "")) {
  util.inspect = new Proxy(util.inspect, {
    apply: (inspect, _, [value, options, ...rest]: [unknown, util.InspectOptions?, ...unknown[]]): unknown => {
      const isColouredError = options?.colors && (value as Error | undefined)?.stack;
      return Reflect.apply(inspect, undefined, [
        value,
        isColouredError ? { ...options, colors: false } : options,
        ...rest,
      ]);
    },
  });
}
