"""Training one stable-baselines3 network on one environment, stock or tuned."""

import copy
import time
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import DDPG, DQN
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import DummyVecEnv

from twin.agents.env import PlacementEnv
from twin.agents.guided_ddpg import GuidedDDPG
from twin.agents.learners import Trained, training_steps
from twin.settings import LearnerSettings
from twin.units import FloatArray

_CURVE_POINTS = 60
_PROBES = 128
_RANDOM_SHARE = 0.6  # of a tuned agent's steps are random, before it starts to learn
_UPDATES = {"dqn": 400, "ddpg": 160}


def ready() -> None:
    """Load what torch otherwise loads at its first optimiser."""
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])


class _Learning(gym.Wrapper):
    """Logs every site and reward. For a tuned agent it also rescales what the network sees."""

    def __init__(self, env: PlacementEnv, log: list, scale: tuple[float, float] | None) -> None:
        super().__init__(env)
        self._log, self._scale = log, scale
        if scale:
            # The users stand still, so their mean and spread say as much as all their positions.
            users = env.reset()[0].reshape(-1, 2)
            self._summary = np.concatenate([users.mean(axis=0), users.std(axis=0)])
            self.observation_space = gym.spaces.Box(-1, 1, self._summary.shape, np.float32)

    def reset(self, **options: Any) -> tuple[FloatArray, dict]:
        observation, info = self.env.reset(**options)
        return self._summary if self._scale else observation, info

    def step(self, action: Any) -> tuple[FloatArray, float, bool, bool, dict]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._log.append((info["site"], reward))
        if self._scale:
            observation, reward = self._summary, (float(reward) - self._scale[0]) / self._scale[1]
        return observation, float(reward), terminated, truncated, {}


def train(name: str, env: PlacementEnv, settings: LearnerSettings, seed: int) -> Trained:
    """Train, then ask the policy for its deterministic answer."""
    start = time.perf_counter()
    torch.set_num_threads(1)  # the networks are too small to gain, and this keeps runs repeatable
    log: list[tuple[float, float]] = []
    scale = _reward_scale(env, seed) if settings.tuned else None
    copies = [_Learning(copy.deepcopy(env), log, scale) for _ in range(settings.environments)]
    steps = training_steps(settings, len(env.candidates))
    vector = DummyVecEnv([lambda one=one: one for one in copies])  # type: ignore[misc]
    model = _model(name, vector, settings, steps, len(env.candidates), seed)
    model.set_logger(Logger(None, []))
    model.learn(steps, log_interval=None)  # type: ignore[arg-type]

    action = model.predict(copies[0].reset()[0], deterministic=True)[0]
    rewards = []
    for episode in range(settings.evaluation_episodes):
        # The same episodes for every partition. Nothing changes within one, so one step tells all.
        env.reset(seed=episode)
        rewards.append(env.step(action)[1])
    sites, earned = np.array(log).T
    parts = np.array_split(earned, min(_CURVE_POINTS, len(earned)))
    curve = np.column_stack([np.cumsum([*map(len, parts)]), [part.mean() for part in parts]])
    best = earned.argmax()
    seconds = time.perf_counter() - start
    return Trained(
        env.site(action),
        float(np.mean(rewards)),
        sites[best],
        earned[best],
        curve,
        len(log),
        seconds,
    )


def _reward_scale(env: PlacementEnv, seed: int) -> tuple[float, float]:
    """Mean and spread of the rewards of random actions. Raw rewards differ by a few percent."""
    env.reset(seed=seed)
    env.action_space.seed(seed)
    rewards = np.array([env.step(env.action_space.sample())[1] for _ in range(_PROBES)])
    return float(rewards.mean()), float(rewards.std()) or abs(float(rewards[0])) or 1.0


def _model(
    name: str, env: DummyVecEnv, settings: LearnerSettings, steps: int, actions: int, seed: int
) -> DQN | DDPG:
    options: dict[str, Any] = {
        **settings.model_dump(
            include={"learning_rate", "buffer_size", "batch_size", "gamma", "tau"}
        ),
        "policy_kwargs": {"net_arch": list(settings.layers)},
        "train_freq": 1,  # Algorithms 1 and 2 update after every step
        "seed": seed,
        "device": "cpu",
    }
    if settings.tuned:
        rounds = max(1, int((1 - _RANDOM_SHARE) * steps / settings.environments))
        options |= {
            "learning_starts": int(_RANDOM_SHARE * steps),
            # Falling to nothing, so that values settle closely enough to rank neighbouring sites.
            "learning_rate": lambda left: (
                settings.learning_rate * max(left / (1 - _RANDOM_SHARE), 0) ** 2
            ),
            "buffer_size": max(settings.buffer_size, steps),
            "batch_size": max(settings.batch_size, min(actions, 1024)),
            "train_freq": max(1, rounds // _UPDATES[name]),
            "gradient_steps": -(-_UPDATES[name] // rounds),
        }
    if name == "dqn":
        if settings.tuned:
            options["exploration_fraction"] = 1.0
        return DQN("MlpPolicy", env, exploration_final_eps=settings.exploration, **options)
    noise = NormalActionNoise(np.zeros(1), np.full(1, settings.exploration))
    if settings.tuned:
        return GuidedDDPG(env, actions, action_noise=noise, **options)
    return DDPG("MlpPolicy", env, action_noise=noise, **options)
