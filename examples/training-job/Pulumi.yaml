name: training-job
description: A Job that runs in a queue, as a tenant, on a pool
runtime: nodejs
