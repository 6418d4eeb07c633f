name: new-cluster
description: Three masters, workers, a queue and a tenant, from SSH hosts and no cluster
runtime: nodejs
