"""Slurm CLI filter scripts: the script library, delivery to nodes, and a test bench that simulates Slurm."""
