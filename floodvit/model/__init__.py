"""The network, its inputs, its checkpoints and the runtimes that execute it.

Importing torch takes seconds, so only `network`, `saving` and `torch_runtime` do, and only on demand.
"""
