"""The worker's queue, and the jobs that it runs."""
