"""Random scripted environments in each multi-agent API, and plain loops that say what happens in them.

A script fixes who acts, who is paid and who ends at each step, whatever the actions, and every episode
repeats it. An observation is (moment, seat), where the moment is the number of steps taken.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from gymnasium import spaces
from hypothesis import strategies as st
from pettingzoo import AECEnv, ParallelEnv

APIS = ("aec", "parallel", "rllib")
IDS = ("red", 7, ("blue", 1), "équipe a/b")
OBSERVATION_SPACE, ACTION_SPACE = spaces.Box(0, 100, (2,)), spaces.Discrete(3)


@dataclass(frozen=True)
class Beat:
    """One step: who acts in it, and what comes of it."""

    movers: tuple
    rewards: dict
    endings: dict  # agent: "terminated" | "truncated" | "both"


@dataclass(frozen=True)
class Script:
    api: str
    agents: tuple
    joins: dict  # agent: moment
    beats: tuple

    def make(self):
        return {"aec": ScriptedAEC, "parallel": ScriptedParallel, "rllib": scripted_rllib}[self.api](self)

    def present(self, moment):
        ended = {agent for beat in self.beats[:moment] for agent in beat.endings}
        return [a for a in self.agents if self.joins.get(a, np.inf) <= moment and a not in ended]


@st.composite
def scripts(draw, apis=APIS):
    api = draw(st.sampled_from(apis))
    agents = IDS[: draw(st.integers(1, len(IDS)))]
    length = draw(st.integers(1, 8))
    # A moment past the end means that the agent never comes.
    wishes = [0] + [draw(st.sampled_from([0, 0, *range(length + 1)])) for _ in agents[1:]]
    joins = {a: at for a, at in zip(draw(st.permutations(agents)), wishes, strict=True) if at < length}
    ways = st.sampled_from(["terminated", "truncated", "both"])
    beats, live = [], []
    for moment in range(length):
        live += [agent for agent in agents if joins.get(agent) == moment]
        most = 1 if api == "aec" else None
        some = st.lists(st.sampled_from(live), min_size=1, max_size=most, unique=True)
        movers = tuple(live if api == "parallel" else draw(some))
        rewards = draw(st.dictionaries(st.sampled_from(live), st.integers(-3, 3).map(float)))
        if moment == length - 1:
            leaving = live
        else:
            leaving = draw(st.lists(st.sampled_from(live), max_size=min(2, len(live) - 1), unique=True))
        beats.append(Beat(movers, rewards, {agent: draw(ways) for agent in leaving}))
        live = [agent for agent in live if agent not in leaving]
    return Script(api, agents, joins, tuple(beats))


class Scripted:
    def __init__(self, script):
        super().__init__()
        self.script, self.possible_agents, self.metadata = script, list(script.agents), {}
        self.reused = {agent: np.zeros(2, np.float32) for agent in script.agents}

    def observe(self, agent):
        self.reused[agent][:] = self.moment, self.script.agents.index(agent)
        return self.reused[agent]

    def play(self, movers):
        beat = self.script.beats[self.moment]
        assert set(movers) == set(beat.movers)
        self.moment += 1
        terminations = {agent: way != "truncated" for agent, way in beat.endings.items()}
        truncations = {agent: way != "terminated" for agent, way in beat.endings.items()}
        return dict(beat.rewards), terminations, truncations

    def movers(self):
        return self.script.beats[self.moment].movers if self.moment < len(self.script.beats) else ()


class WithSpaceMethods:
    def observation_space(self, agent):
        return OBSERVATION_SPACE

    def action_space(self, agent):
        return ACTION_SPACE


class ScriptedAEC(Scripted, WithSpaceMethods, AECEnv):
    def reset(self, seed=None, options=None):
        self.moment, self.agents = 0, []
        self.rewards, self._cumulative_rewards, self.infos = {}, {}, {}
        self.terminations, self.truncations = {}, {}
        self.admit()

    def admit(self):
        for agent in self.script.present(self.moment):
            if agent not in self.agents:
                self.agents.append(agent)
                self.rewards[agent] = self._cumulative_rewards[agent] = 0
                self.terminations[agent] = self.truncations[agent] = False
                self.infos[agent] = {}
        self.agent_selection = (self.movers() or self.agents)[0]

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        rewards, terminations, truncations = self.play([agent])
        self._cumulative_rewards[agent] = 0
        self._clear_rewards()
        self.rewards |= rewards
        self.terminations |= terminations
        self.truncations |= truncations
        self._accumulate_rewards()
        self.admit()
        self._deads_step_first()


class ScriptedParallel(Scripted, WithSpaceMethods, ParallelEnv):
    """Like many, it leaves out of its dicts whatever is zero or false."""

    def reset(self, seed=None, options=None):
        self.moment, self.agents = 0, self.script.present(0)
        return {agent: self.observe(agent) for agent in self.agents}, {}

    def step(self, actions):
        rewards, terminations, truncations = self.play(actions)
        self.agents = self.script.present(self.moment)
        observations = {agent: None if dead else self.observe(agent) for agent, dead in terminations.items()}
        observations |= {agent: self.observe(agent) for agent in self.agents}
        return observations, rewards, terminations, truncations, {}


def scripted_rllib(script):
    from ray.rllib.env.multi_agent_env import MultiAgentEnv

    class ScriptedRLlib(Scripted, MultiAgentEnv):
        observation_space, action_space = OBSERVATION_SPACE, ACTION_SPACE

        def reset(self, *, seed=None, options=None):
            self.moment = 0
            return {agent: self.observe(agent) for agent in self.movers()}, {}

        def step(self, actions):
            rewards, terminations, truncations = self.play(actions)
            observations = {agent: self.observe(agent) for agent in (*self.movers(), *terminations)}
            return observations, rewards, terminations | {"__all__": not self.movers()}, truncations, {}

    return ScriptedRLlib(script)


@dataclass
class Transition:
    observation: tuple
    reward: float = 0.0  # until the seat's next decision or its end
    ending: str | None = None  # "terminated" | "truncated"
    next_observation: tuple | None = None  # at its next decision, or as it was truncated


@dataclass
class Episode:
    """By agent id as text, for those that took part."""

    transitions: dict = field(default_factory=lambda: defaultdict(list))
    returns: dict = field(default_factory=lambda: defaultdict(float))
    steps: int = 0

    def pay(self, agent, reward):
        self.returns[str(agent)] += reward
        for last in self.transitions[str(agent)][-1:]:
            last.reward += reward

    def decide(self, agent, observation):
        self.pay(agent, 0.0)
        for last in self.transitions[str(agent)][-1:]:
            if last.ending is None:
                last.next_observation = tuple(observation.tolist())
        self.transitions[str(agent)].append(Transition(tuple(observation.tolist())))

    def end(self, agent, terminated, observation):
        self.pay(agent, 0.0)
        for last in self.transitions[str(agent)][-1:]:
            last.ending = "terminated" if terminated else "truncated"
            last.next_observation = None if terminated else tuple(observation.tolist())


def plain_loop(script):
    """One episode, played as each API's own documentation plays it."""
    env, episode = script.make(), Episode()
    if script.api == "aec":
        env.reset()
        for agent in env.agent_iter():
            observation, reward, terminated, truncated, _ = env.last()
            episode.pay(agent, reward)
            if terminated or truncated:
                episode.end(agent, terminated, observation)
                env.step(None)
            else:
                episode.decide(agent, observation)
                episode.steps += 1
                env.step(0)
        return episode

    observations, _ = env.reset()
    movers = list(observations)
    while movers:
        for agent in movers:
            episode.decide(agent, observations[agent])
        observations, rewards, terminations, truncations, _ = env.step(dict.fromkeys(movers, 0))
        episode.steps += 1
        for agent, reward in rewards.items():
            episode.pay(agent, reward)
        ended = [agent for agent in observations if terminations.get(agent) or truncations.get(agent)]
        for agent in ended:
            episode.end(agent, terminations[agent], observations[agent])
        movers = [agent for agent in observations if agent not in ended]
    return episode


def batched_episodes(env, steps, actions):
    """The episodes that each copy of a batch finishes, read from the protocol's arrays.

    `actions` is called for the rows of each step.
    """
    places = [(g, m, seat) for g, group in enumerate(env.spec.groups) for m, seat in enumerate(group.seats)]
    finished, running = [[] for _ in env.done], [Episode() for _ in env.done]
    env.reset()
    for _ in range(steps):
        for c, episode in enumerate(running):
            episode.steps += int(env.acting[c].any())
            for g, m, seat in places:
                if env.acting[c, seat]:
                    episode.decide(env.spec.agents[seat], env.observation[g][c, m])
        env.step(actions())
        for c, episode in enumerate(running):
            for g, m, seat in places:
                if env.reward[c, seat]:
                    episode.pay(env.spec.agents[seat], env.reward[c, seat])
                if env.terminated[c, seat] or env.truncated[c, seat]:
                    episode.end(
                        env.spec.agents[seat], env.terminated[c, seat], env.final_observation[g][c, m]
                    )
            if env.done[c]:
                finished[c].append(episode)
                running[c] = Episode()
    return finished
