"""DDPG for rewards with cliffs and several peaks along a wall.

A stock actor climbs the critic's slope. It stops on the first peak, or saturates its tanh at the
wall's end. Here the critic can hold a step at every candidate, and the actor is also drawn, before
its tanh, to the best action of a scan of the critic. The critic learns from rewards alone.
"""

from typing import Any

import torch
from stable_baselines3 import DDPG
from stable_baselines3.common.policies import ContinuousCritic
from stable_baselines3.common.utils import update_learning_rate
from stable_baselines3.td3.policies import TD3Policy

_PULL, _ACTOR_RATE = 1000.0, 0.04
_SCAN_UNTIL = 0.1  # share of training left when the goal is frozen, so that the actor arrives
_TILE_GAIN = 8.0  # each tile sees few samples, so it has to move faster than the network


class TiledCritic(ContinuousCritic):
    """An MLP, plus a learnt offset for each of `tiles` equal stretches of the action."""

    def __init__(self, tiles: int, **options: Any) -> None:
        super().__init__(**options)
        self.offsets = torch.nn.Parameter(torch.zeros(tiles))
        self.goal = torch.zeros(())

    def forward(self, obs: torch.Tensor, actions: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The values that are fitted to rewards."""
        tile = ((actions + 1) / 2 * len(self.offsets)).long().clamp(0, len(self.offsets) - 1)
        # The MLP sees the tile's middle, so that a value is level across a tile as its reward is.
        return (super().forward(obs, self._middle(tile))[0] + _TILE_GAIN * self.offsets[tile],)

    def _middle(self, tile: torch.Tensor) -> torch.Tensor:
        return (2 * tile + 1) / len(self.offsets) - 1

    def q1_forward(self, obs: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        """What the actor maximises."""
        unsquashed = torch.atanh(actions.clamp(-1 + 1e-7, 1 - 1e-7))
        return super().q1_forward(obs, actions) - _PULL * (unsquashed - self.goal) ** 2

    @torch.no_grad()
    def scan(self, obs: torch.Tensor) -> None:
        """Set the goal to the action that this critic values most."""
        actions = self._middle(torch.arange(len(self.offsets)))[:, None]
        values = self(obs.expand(len(actions), -1), actions)[0]
        self.goal = torch.atanh(actions[values.argmax(), 0])


class _Policy(TD3Policy):
    def __init__(self, *spaces: Any, tiles: int, **options: Any) -> None:
        self._tiles = tiles
        super().__init__(*spaces, **options)

    def make_critic(self, features_extractor: Any = None) -> TiledCritic:
        options = self._update_features_extractor(self.critic_kwargs, features_extractor)
        return TiledCritic(self._tiles, **options)


class GuidedDDPG(DDPG):
    """stable-baselines3's DDPG with a `TiledCritic`."""

    critic: TiledCritic

    def __init__(self, env: Any, tiles: int, policy_kwargs: dict[str, Any], **options: Any) -> None:
        # A short memory of squared gradients, since they shrink by orders as the actor arrives.
        policy = {**policy_kwargs, "tiles": tiles, "optimizer_kwargs": {"betas": (0.7, 0.9)}}
        super().__init__(_Policy, env, policy_kwargs=policy, **options)

    def _update_learning_rate(self, optimizers: Any) -> None:
        """The actor keeps its full rate until the goal is frozen, since that may still jump."""
        super()._update_learning_rate(optimizers)
        share = min(max(self._current_progress_remaining, 0) / _SCAN_UNTIL, 1) ** 2
        update_learning_rate(self.actor.optimizer, share * _ACTOR_RATE)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        """Scan the critic, then take the stock steps."""
        if self._current_progress_remaining > _SCAN_UNTIL:
            self.critic.scan(torch.as_tensor(self._last_obs)[:1])
        super().train(gradient_steps, batch_size)
