"""A policy that reads the users' positions, in any order, and names a site for them at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from twin.arrays import nearness
from twin.errors import InputError
from twin.files import read_arrays, write_arrays
from twin.units import FloatArray, IntArray

FORMAT = 2  # format 1 has no memory, and reads as it is
_NEIGHBOURS = 3


def observe(users_m: FloatArray, area_m: Sequence[float]) -> FloatArray:
    """(..., K, 2) the users' x and y, scaled so that the area spans -1 to 1."""
    low, high = np.reshape(area_m, (2, 2))
    return np.clip((2 * users_m[..., :2] - low - high) / (high - low), -1, 1).astype(np.float32)


class Memory:
    """What each of C candidates earned for a lone user, at each of S scaled spots."""

    def __init__(self, spots: FloatArray, earned: FloatArray) -> None:
        from scipy.spatial import KDTree

        self._tree, self._earned = KDTree(spots), earned

    def recall(self, users: FloatArray, skip: int = 0) -> FloatArray:
        """(..., C) between the spots nearest to (..., 2) users, after the `skip` very nearest."""
        apart, near = self._tree.query(users, [*range(skip + 1, skip + _NEIGHBOURS + 1)])
        return np.einsum("...n,...nc->...c", nearness(apart, 1e-4), self._earned[near])


def pooled_recall(recalled: FloatArray) -> FloatArray:
    """(..., C, 2) the mean and the least of (..., K, C), each standardised over the candidates."""
    both = np.stack([recalled.mean(axis=-2), recalled.min(axis=-2)], axis=-1)
    return (both - both.mean(axis=-2, keepdims=True)) / (both.std(axis=-2, keepdims=True) + 1e-9)


def forward(weights: dict[str, Any], users: Any, recalled: Any, xp: Any) -> Any:
    """Values (..., C) for scaled positions (..., K, 2); `xp` is NumPy, or torch in training.

    Pooling each user's features by their mean and their greatest makes the order immaterial.
    `recalled` is their `pooled_recall`, or None.
    """

    def layer(name: str, inputs: Any) -> Any:
        return inputs @ weights[name] + weights[f"{name}_bias"]

    features = layer("user", xp.sin(layer("waves", users)))
    pooled = xp.concatenate([features.mean(-2), xp.amax(features, -2)], -1)
    values = layer("direct", pooled) + layer("values", layer("hidden", pooled).clip(0))
    return values if recalled is None else values + layer("mix", recalled)[..., 0]


@dataclass(frozen=True, eq=False)
class Policy:
    """A network that names a site for any users, from `twin run --agent policy`.

    It holds for the scene, channel, objective and kind of drop that it was trained on. Call it with
    (K, 2) or (K, 3) user positions in metres to get a (3,) mounting point.

    Attributes:
        weights: The network's arrays by name, and its memory.
        candidates_m: (C, 3) positions among which it chooses.
        area_m: (4,) the xmin, ymin, xmax and ymax by which it scales positions.

    Examples:
        >>> small = {"users": {"count": 3}, "walls": {"spacing_m": 20}}
        >>> twin.run(channel="analytic", agents="policy", **small).policy.save("policy.npz")
        >>> twin.Policy.load("policy.npz")([[-25, -40], [-24, -38]]).round(1).tolist()
        [-29.7, -39.2, 4.0]
    """

    weights: dict[str, FloatArray]
    candidates_m: FloatArray
    area_m: FloatArray

    def choose(self, users_m: ArrayLike) -> IntArray:
        """The candidate index for (K, 2 or 3) user positions, or one for each of (D, K, 3)."""
        users = observe(np.asarray(users_m), self.area_m.tolist())
        recalled = pooled_recall(self._memory.recall(users)) if "spots" in self.weights else None
        return forward(self.weights, users, recalled, np).argmax(-1)

    @cached_property
    def _memory(self) -> Memory:
        return Memory(self.weights["spots"], self.weights["earned"])

    def __call__(self, users_m: ArrayLike) -> FloatArray:
        """The mounting point for these users."""
        return self.candidates_m[self.choose(users_m)]

    def save(self, path: str | Path) -> None:
        """Write plain arrays, which load without unpickling."""
        arrays = {"format": FORMAT, "candidates_m": self.candidates_m, "area_m": self.area_m}
        write_arrays(Path(path), arrays | self.weights)

    @classmethod
    def load(cls, path: str | Path) -> "Policy":
        """Read `policy.npz`."""
        arrays = read_arrays(Path(path))
        if (
            not {"format", "candidates_m", "area_m"} <= arrays.keys()
            or arrays.pop("format") > FORMAT
        ):
            raise InputError(f"{path}: it is not a policy, or one from a newer release of twin.")
        places = arrays.pop("candidates_m"), arrays.pop("area_m")
        return cls(arrays, *places)
