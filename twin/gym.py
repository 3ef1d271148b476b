"""Importing this module registers the environment: `gymnasium.make("twin.gym:Placement-v0")`."""

import gymnasium

gymnasium.register("Placement-v0", entry_point="twin.api:make_env")
