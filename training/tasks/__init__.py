"""The workstation's half of each task in `edge_runtime.tasks.TASKS`. Each is a package with three modules:

settings.py   `Settings`, its table of site.toml. Imports nothing slow.
train.py      `train(job) -> Part`, or NotEnoughData.
evaluate.py   `evaluate(job, bundle, results, since) -> list[Score]`, which scores the task's replayed
              results from the instant `since` beside a baseline. Imports no torch.
"""
