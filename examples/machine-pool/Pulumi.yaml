name: machine-pool
description: SSH hosts that become the GPU workers of an existing cluster
runtime: nodejs
