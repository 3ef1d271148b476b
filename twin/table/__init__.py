"""The gain table of candidates × users, its cache, and the cluster that can fill it."""
