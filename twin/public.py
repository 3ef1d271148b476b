"""The names that `twin` offers."""

from twin.agents.policy import Policy
from twin.agents.problem import Answer, Problem
from twin.api import (
    cache,
    calibrate,
    doctor,
    export,
    inspect,
    load_scene,
    make_channel,
    make_env,
    make_problem,
    run,
    sweep,
    validate,
    view,
)
from twin.channels.contract import Channel, check_channel
from twin.errors import ChannelError, InputError, LimitError, SetupError, TwinError
from twin.radio.fitted import Calibration
from twin.scenario.configure import configure
from twin.scenario.scenario import Scenario
from twin.scenes.scene import Scene
from twin.scenes.walls import Wall
from twin.settings import Settings
from twin.study.result import Result
from twin.table.gain_table import GainTable

__all__ = [
    "Answer",
    "Calibration",
    "Channel",
    "ChannelError",
    "GainTable",
    "InputError",
    "LimitError",
    "Policy",
    "Problem",
    "Result",
    "Scenario",
    "Scene",
    "Settings",
    "SetupError",
    "TwinError",
    "Wall",
    "cache",
    "calibrate",
    "check_channel",
    "configure",
    "doctor",
    "export",
    "inspect",
    "load_scene",
    "make_channel",
    "make_env",
    "make_problem",
    "run",
    "sweep",
    "validate",
    "view",
]
