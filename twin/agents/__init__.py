"""Agents: learners, baselines and solvers, which all place stations on one `Problem`."""
