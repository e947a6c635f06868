"""The workstation's half of the task `forecast`."""
