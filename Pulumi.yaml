name: cluster
description: A machine-learning cluster in one program. Try it with `npx compute-fleet sandbox -- pulumi up`
runtime: nodejs
main: examples/cluster/
