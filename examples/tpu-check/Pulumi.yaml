name: tpu-check
description: The smallest TPU slice, to check the package against a real project
runtime: nodejs
