"""One task's platform: it turns asks into terms, and deliveries into payments.

It needs no simulation. The macro station holds one, and so can a program that meets real devices.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mechanisms.arrays import Floats, Ints, Mask, any_of, count_of, per_device, read_only
from mechanisms.atomic import replacing
from mechanisms.platform.market import MarketRules
from mechanisms.platform.pilot import Pilot
from mechanisms.platform.posting import Posting, terms_of
from mechanisms.platform.purse import money_left, round_limits
from mechanisms.platform.validation import check_spending, checked_pay, checked_state
from mechanisms.protocol import MECHANISMS, Mechanism, State
from mechanisms.records.explanation import Explanation
from mechanisms.records.history import History
from mechanisms.records.observation import Observation
from mechanisms.records.outcome import BUY, JOIN, Outcome
from mechanisms.records.timing import Timing
from mechanisms.seeds import stream_seed
from mechanisms.settings import SettingError
from mechanisms.state import copied, nested, under
from mechanisms.welfare.worth import Worth

_FORMAT_VERSION = 1
_PILOT = Pilot()


class Platform:
    """A mechanism with its memory, the history of deliveries and the money spent.

    A round is `observe`, `offer`, `pay` and `learn`. Only `learn` changes the platform.
    """

    def __init__(
        self,
        mechanism: Any,
        samples: ArrayLike,
        market: MarketRules | Mapping[str, Any] | None = None,
        *,
        rounds: int | None = None,
        regions: ArrayLike = 0,
        valuations: ArrayLike = 1.0,
        worth: Worth | None = None,
        timing: Timing | None = None,
        seed: int = 0,
        task: str = "main",
    ) -> None:
        """`mechanism` is named as in a scenario, and `samples` has an entry for each device."""
        named = isinstance(mechanism, Mechanism) and mechanism.kind
        self.mechanism: Mechanism = mechanism if named else MECHANISMS.parse(mechanism)
        self.market = MarketRules.model_validate(market or {})
        size = np.size(samples)
        self.samples = per_device("samples", samples, size, np.int64)
        self.regions = per_device("regions", regions, size, np.int64)
        self.valuations = per_device("valuations", valuations, size, np.float64)
        self.rounds, self.worth, self.timing = rounds and int(rounds), worth, timing or Timing()
        self.seed, self.task = int(seed), task
        if self.market.total_budget is not None and rounds is None:
            raise SettingError("rounds", "is needed to pace a total_budget")

        self.enforces_budget = self.mechanism.keeps_budget
        """An audit lifts this, to report overspending as a finding."""
        self.checks_needs = True
        """The model lifts this, having checked the mechanism's needs before its run."""
        self.round = -self.market.pilot_rounds
        """The last round that was finished. Pilot rounds count up to 0."""
        self.state: State = {}
        self.history = History.empty(size)
        self.paid = 0.0
        """All rewards so far, with the pilot's."""
        self.has_model = False
        """Whether any training has arrived. Until then there is nothing to sell."""

    def observe(
        self,
        asks: ArrayLike,
        online: ArrayLike = True,
        signals: Mapping[str, NDArray[Any]] | None = None,
        samples: ArrayLike | None = None,
    ) -> Observation:
        """What the mechanism may know in the next round. `samples` are those reported for it."""
        size = len(self.samples)
        market, mechanism, round = self.market, self.mechanism, self.round + 1
        left = money_left(market, self.paid) if mechanism.keeps_budget else None
        budget, cap = round_limits(
            market, left, round, self.rounds, paced=not mechanism.paces_itself
        )
        return Observation(
            round=round,
            online=per_device("online", online, size, np.bool_),
            samples=self.samples
            if samples is None
            else per_device("samples", samples, size, np.int64),
            valuations=self.valuations,
            regions=self.regions,
            asks=per_device("asks", asks, size, np.float64),
            history=self.history,
            worth=self.worth,
            budget=budget,
            cap=cap,
            whole=market.work == "whole",
            trading=market.trading,
            seed=stream_seed(self.seed, "mechanism", round, self.task),
            trending=market.returns == "accuracy-gain",
            rounds=self.rounds,
            money_left=left,
            pay_on_delivery=market.pay == "delivery",
            timing=self.timing,
            signals=signals or {},
        )

    def probe(
        self, seen: Observation, loss_of: Callable[[Ints], Floats], work: float
    ) -> Observation:
        """Buy this much work from each of the mechanism's candidates, for its present loss."""
        wanted = self.mechanism.candidates(seen, copied(self.state))
        fees = work * seen.asks
        asked = per_device("candidates", wanted, len(fees), np.bool_) & seen.online
        queue = seen.random().permutation(np.flatnonzero(asked & (fees < (seen.cap or np.inf))))
        who = np.sort(queue if seen.budget is None else queue[fees[queue].cumsum() <= seen.budget])
        paid, losses = np.zeros(len(fees)), np.full(len(fees), np.nan)
        paid[who], losses[who] = fees[who], loss_of(who)

        def less(limit: float | None, spent: float) -> float | None:
            return None if limit is None else max(limit - float(spent), 0.0)

        return replace(
            seen,
            budget=less(seen.budget, paid.sum()),
            money_left=less(seen.money_left, paid.sum()),
            cap=less(seen.cap, paid.max()),
            signals={**seen.signals, "fresh_losses": losses},
            probe_fees=read_only(paid),
        )

    def offer(self, seen: Observation, state: State | None = None) -> Posting:
        """The mechanism's terms. With the `state` of an earlier round, it answers a what-if."""
        mechanism = self.mechanism if seen.round > 0 else _PILOT
        state = self.state if state is None else state
        for need in mechanism.needs if self.checks_needs else ():
            if not need.met(seen):
                raise SettingError(need.key, f"mechanism {mechanism.kind} needs {need.wanted}")
        planned = checked_state(mechanism.plan(seen, copied(state)))
        terms = terms_of(mechanism, seen, planned)
        return Posting(mechanism, seen, state, planned, terms, self.market.price)

    def explain(self, posting: Posting) -> Explanation:
        """The mechanism's own columns and charts about its offer."""
        return posting.mechanism.explain(posting.seen, copied(posting.planned))

    def pay(
        self,
        posting: Posting,
        actions: ArrayLike,
        steps: ArrayLike,
        gains: ArrayLike | None = None,
        *,
        score_of: Callable[[Mask], float] | None = None,
        signals: Mapping[str, NDArray[Any]] | None = None,
    ) -> Outcome:
        """Who is owed what.

        `actions` holds an `Action` for each device, or True for each that joined. `steps` are the
        SGD steps that arrived, and also the `gains` unless those are given.
        """
        seen, mechanism, size = posting.seen, posting.mechanism, len(self.samples)
        taken = per_device("actions", actions, size, np.int8, most=BUY)
        joined = taken == JOIN
        if any_of(joined & (posting.terms.work == 0)) or (
            not posting.for_sale and any_of(taken == BUY)
        ):
            raise SettingError("actions", "a device took up what it was not offered")
        arrived = per_device("steps", steps, size, np.int64) * joined
        gained = np.asarray(arrived if gains is None else gains, dtype=np.float64) * joined
        if gains is not None and count_of(np.isfinite(gained)) < size:
            raise SettingError("gains", "expected finite numbers")
        if self.mechanism.scores_subsets and score_of is None:
            raise SettingError("score_of", f"mechanism {self.mechanism.kind} needs this function")

        rewards, prices = posting.payments(taken)
        if seen.pay_on_delivery:
            rewards = np.where(arrived > 0, rewards, np.minimum(rewards, 0))
        if not (self.has_model or arrived.any()):
            taken, prices = joined * JOIN, np.zeros(size)
            # A joiner's fee is its price for the model.
            if seen.worth and not mechanism.keeps_budget:
                rewards = np.maximum(rewards, 0)
        work = posting.terms.work * joined
        outcome = Outcome(taken, work, rewards, prices, arrived, gained, score_of, signals or {})
        if mechanism.sets_pay:
            paid = mechanism.pay(seen, outcome, copied(posting.planned))
            outcome = replace(outcome, rewards=checked_pay(paid, outcome, seen))
        if self.enforces_budget and mechanism.keeps_budget:
            check_spending(outcome.rewards, seen)
        return outcome

    def learn(self, posting: Posting, outcome: Outcome) -> None:
        """Finish the round: the mechanism learns, and the history and the books move on."""
        seen, market = posting.seen, self.market
        if seen.round != self.round + 1:
            raise ValueError(f"round {self.round + 1} is next, and these terms are of {seen.round}")
        self.state = checked_state(self.mechanism.learn(seen, outcome, copied(posting.planned)))
        window = max(market.history_rounds, market.pilot_rounds)
        self.history = self.history.after(outcome.joined, outcome.work, outcome.gains, window)
        self.paid += float(outcome.rewards.sum())
        self.paid += 0.0 if seen.probe_fees is None else float(seen.probe_fees.sum())
        self.has_model = self.has_model or (seen.round > 0 and any_of(outcome.steps))
        self.round = seen.round

    def state_dict(self) -> State:
        """All that changes from round to round, as plain arrays."""
        books = {name: np.array(getattr(self, name)) for name in ("round", "paid", "has_model")}
        return books | nested("state", self.state) | nested("history", self.history.state_dict())

    def load_state_dict(self, arrays: State) -> None:
        self.round, self.paid = int(arrays["round"]), float(arrays["paid"])
        self.has_model, self.state = bool(arrays["has_model"]), under("state", arrays)
        self.history = History.from_state_dict(under("history", arrays))

    def save(self, path: str | Path) -> None:
        """Write the platform as one NumPy archive, which holds no pickle."""
        timing = asdict(self.timing)
        arrays: dict[str, Any] = {
            "samples": self.samples,
            "regions": self.regions,
            "valuations": self.valuations,
            "transfer_seconds": timing.pop("transfer_seconds"),
            **self.state_dict(),
        }
        settings = {
            "format_version": _FORMAT_VERSION,
            "mechanism": MECHANISMS.parse(self.mechanism).model_dump(mode="json"),
            "market": self.market.model_dump(mode="json", include=set(MarketRules.model_fields)),
            "timing": timing,
            "has_worth": self.worth is not None,
            "options": {"rounds": self.rounds, "seed": self.seed, "task": self.task},
        }
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            np.savez(file, settings=json.dumps(settings), **arrays)

    @classmethod
    def load(cls, path: str | Path, worth: Worth | None = None) -> Self:
        """A saved platform. One that had a `worth` needs it again, since that is code."""
        try:
            with np.load(path, allow_pickle=False) as file:
                arrays = dict(file)
            settings = json.loads(arrays["settings"].item())
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a saved platform") from error
        if settings["format_version"] > _FORMAT_VERSION:
            raise ValueError(f"{path} has a later format; upgrade fl-abm to read it")
        if settings["has_worth"] and worth is None:
            raise SettingError("worth", f"{path} was saved with one, so give it again")
        transfers: Floats = read_only(arrays["transfer_seconds"])
        platform = cls(
            settings["mechanism"],
            arrays["samples"],
            settings["market"],
            regions=arrays["regions"],
            valuations=arrays["valuations"],
            worth=worth,
            timing=Timing(**settings["timing"], transfer_seconds=transfers),
            **settings["options"],
        )
        platform.load_state_dict(arrays)
        return platform
