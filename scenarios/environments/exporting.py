"""From an agent of Stable-Baselines3 to a policy's file. What cannot be carried over is refused."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
lazy from stable_baselines3.common.base_class import BaseAlgorithm
lazy from stable_baselines3.common.vec_env import VecNormalize

from mechanisms.learned.features import LIMIT
from mechanisms.learned.mechanism import Learned, portable
from mechanisms.learned.policy import Layer, Policy
from mechanisms.protocol import MECHANISMS
from scenarios.environments.platform_env import PlatformEnv
from scenarios.files.document import InputError

_TRIALS = 1000
# The agent computes in float32, and the saved policy in float64.
_TOLERANCE = 1e-4


def save_policy(
    agent: BaseAlgorithm, path: str | Path, env: gymnasium.Env[Any, Any] | None = None
) -> Learned:
    """Save what the agent does with `deterministic=True`, and return it as a mechanism.

    `env` is one of its environments, with their wrappers, if they run in other processes.
    """
    path = Path(path).absolute()
    platform, normaliser = _environment_of(agent, env)
    interface = platform.interface
    layers = list(_actor(agent.policy))
    if normaliser is not None:
        layers = [*_normalising(normaliser), *layers]
    about = interface.model_dump(mode="json") | {"mechanism": portable(interface.mechanism)}
    try:
        policy = Policy(about, tuple(layers))
    except ValueError as error:
        raise _refusal(str(error)) from None

    rng = np.random.default_rng(0)
    spreads = np.geomspace(0.01, 10, _TRIALS)[:, None]
    trials = rng.normal(0, spreads, (_TRIALS, len(interface.features))).clip(-LIMIT, LIMIT)
    observations = trials.astype(np.float32)
    inputs = observations if normaliser is None else normaliser.normalize_obs(observations)
    gap = np.abs(agent.predict(inputs, deterministic=True)[0] - policy(observations)).max()
    if not gap <= _TOLERANCE:
        raise _refusal(f"its layers alone give actions that differ from its own, by {gap:.2g}")

    path.parent.mkdir(parents=True, exist_ok=True)
    policy.save(path)
    if interface.mechanism.kind in MECHANISMS.builtin:
        return Learned(path=path)
    return Learned(path=path, mechanism=interface.mechanism)


def _environment_of(agent: BaseAlgorithm, env: Any) -> tuple[PlatformEnv, VecNormalize | None]:
    """The environment under the agent's wrappers, and the one that normalises its observations."""
    from stable_baselines3.common import vec_env

    outer, normaliser = agent.get_env(), None
    if outer is None:
        raise _refusal("it has no environment; load it with `env=`, wrapped as in training")
    while isinstance(outer, vec_env.VecEnvWrapper):
        if type(outer) is vec_env.VecNormalize and normaliser is None:
            normaliser = outer if outer.norm_obs else None
        elif type(outer) not in {vec_env.VecMonitor, vec_env.VecCheckNan}:
            raise _unknown_wrapper(outer)
        outer = outer.venv
    if env is None and not isinstance(outer, vec_env.DummyVecEnv):
        raise _refusal("its environments are in other processes; give one like them as `env`")
    first, *others = map(
        _unwrapped, outer.envs if isinstance(outer, vec_env.DummyVecEnv) else [env]
    )
    if any(other.interface.model_dump() != first.interface.model_dump() for other in others):
        raise _refusal("its environments differ in their mechanism, controls or features")
    return first, normaliser


def _unwrapped(env: Any) -> PlatformEnv:
    from stable_baselines3.common.monitor import Monitor

    harmless = {
        Monitor,
        wrappers.NormalizeReward,
        wrappers.OrderEnforcing,
        wrappers.PassiveEnvChecker,
        wrappers.RecordEpisodeStatistics,
        wrappers.TimeLimit,
    }
    while isinstance(env, gymnasium.Wrapper):
        if type(env) not in harmless and not _plays_as(gymnasium.RewardWrapper, env):
            raise _unknown_wrapper(env)
        env = env.env
    if not (isinstance(env, PlatformEnv) and _plays_as(PlatformEnv, env)):
        raise _refusal(f"{type(env).__name__} does not observe and act as PlatformEnv does")
    return env


def _plays_as(cls: type, env: object) -> bool:
    methods = vars(cls).keys() & {"step", "reset", "_observation", "_checked"} | {"reset"}
    return all(getattr(type(env), name) is getattr(cls, name) for name in methods)


def _normalising(normaliser: VecNormalize) -> list[Layer]:
    """clip((x - mean) / deviation, -limit, limit), with the statistics as they stand."""
    statistics: Any = normaliser.obs_rms
    limit, size = normaliser.clip_obs, len(statistics.mean)
    scale = 1 / (limit * np.sqrt(statistics.var + normaliser.epsilon))
    scaled = Layer(np.diag(scale), -statistics.mean * scale, "clip")
    return [scaled, Layer(limit * np.eye(size), np.zeros(size))]


def _actor(policy: Any) -> Iterable[Layer]:
    from stable_baselines3.common.policies import ActorCriticPolicy
    from stable_baselines3.common.torch_layers import FlattenExtractor
    from stable_baselines3.sac.policies import SACPolicy
    from stable_baselines3.td3.policies import TD3Policy
    from torch import nn

    if type(policy) is ActorCriticPolicy:
        modules = [policy.mlp_extractor.policy_net, policy.action_net]
        modules += [nn.Tanh()] * policy.squash_output
    elif type(policy) is SACPolicy:
        modules = [policy.actor.latent_pi, policy.actor.mu, nn.Tanh()]
    elif type(policy) is TD3Policy:
        modules = [policy.actor.mu]
    else:
        raise _refusal(f"its policy is a {type(policy).__name__}; train an MlpPolicy")
    if (extractor := policy.features_extractor_class) is not FlattenExtractor:
        raise _refusal(f"it reads features through {extractor.__name__}; train without that")

    layers: list[Layer] = []
    activations: dict[type, str] = {nn.Tanh: "tanh", nn.ReLU: "relu"}
    for module in _flat(modules):
        if type(module) is nn.Linear:
            weight, bias = (p.numpy(force=True).astype(np.float64) for p in module.parameters())
            layers.append(Layer(weight, bias))
        elif type(module) in activations:
            layers[-1] = layers[-1]._replace(activation=activations[type(module)])
        else:
            raise _refusal(f"its network has a {type(module).__name__}; use Linear, Tanh and ReLU")
    return layers


def _flat(modules: Iterable[Any]) -> Iterator[Any]:
    from torch import nn

    for module in modules:
        yield from _flat(module) if type(module) is nn.Sequential else [module]


def _unknown_wrapper(wrapper: object) -> InputError:
    name = type(wrapper).__name__
    return _refusal(f"{name} may change what it observes or does; train without that wrapper")


def _refusal(reason: str) -> InputError:
    return InputError(f"the agent cannot be saved faithfully: {reason}")
