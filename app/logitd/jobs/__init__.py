"""Trainings as jobs: queued, run in processes of their own, reported and cancelled."""
