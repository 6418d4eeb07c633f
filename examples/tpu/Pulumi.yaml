name: tpu
description: A TPU node, a slice with fallback zones and a Spot slice from the queue
runtime: nodejs
