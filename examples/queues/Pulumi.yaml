name: queues
description: A hierarchy of KAI Scheduler queues for a cluster of 64 GPUs
runtime: nodejs
