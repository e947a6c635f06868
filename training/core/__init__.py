"""What every task's training stands on: the job, replay and the training loop."""
