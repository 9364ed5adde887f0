"""The one training loop."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from statistics import fmean, pstdev

from rlexp.accelerate.runner import Runner
from rlexp.errors import TrainingError
from rlexp.hooks import listeners
from rlexp.lane import Lane
from rlexp.players import Played, Players, Turn
from rlexp.recipe.schema import Periodic
from rlexp.record import Record
from rlexp.studio import Studio
from rlexp.tracking.clock import Clock
from rlexp.tracking.console import Display, say, spell, warn

LOGS_PER_RUN, REPORTS_PER_RUN = 100, 5  # what `every: auto` means


class Loop:
    """The records share one schedule. A checkpoint comes last, so that it closes its step's record."""

    def __init__(
        self,
        runner: Runner,
        records: Sequence[Record],
        studio: Studio,
        players: Players,
        signalled: Callable[[], bool],
    ) -> None:
        self.runner, self.records, self.signalled = runner, records, signalled
        self.studio, self.players = studio, players
        self.lanes = [lane for record in records for lane in record.lanes]
        self.algorithm, recipe = self.lanes[0].algorithm, records[0].recipe
        self.stride = self.algorithm.steps_per_iteration
        self.total = self.algorithm.iterations * self.stride
        self.step = self.lanes[0].steps
        self.clock, self.display = Clock(self.step), Display(self.total, self.step)
        self.hooked = any(listeners(lane.hooks, "on_iteration_end") for lane in self.lanes)
        self.periods = {
            "log": self._period(recipe.log, LOGS_PER_RUN),
            "evaluate": self._period(recipe.eval, REPORTS_PER_RUN),
            "critic": self._period(recipe.critic, REPORTS_PER_RUN),
            "checkpoint": self._period(recipe.checkpoint, REPORTS_PER_RUN),
        }

    @property
    def healthy(self) -> list[Lane]:
        return [lane for record in self.records for lane in record.healthy]

    def run(self) -> bool:
        """Returns whether it came to its end, and not to a signal."""
        first = self.step // self.stride
        with self.display.showing():
            self._tell("on_start")
            self._report()  # what a stopped run still owed
            for iteration in range(first, self.algorithm.iterations):
                self.runner.run(self.algorithm.plan(iteration))
                self.step += self.stride
                if not self._end_iteration(iteration + 1):
                    break
                if iteration == max(first, self.algorithm.warmup_iterations):  # steady state begins here
                    self.runner.wait()
                    self.clock.restart(self.step)
        self._finish_pictures()
        self._tell("on_end")
        return not self.signalled()

    def _end_iteration(self, iteration: int) -> bool:
        """Returns whether to go on."""
        for lane in self.healthy:
            lane.iteration = iteration
        # A period is due when this iteration crossed one of its multiples.
        due = {
            task
            for task, every in self.periods.items()
            if self.step % every < self.stride or self.step == self.total
        }
        if due:
            self._start_tasks(due)
        if self.display.due(self.step):
            self._check_health()
            returns = [
                lane.metrics["train/return"] for lane in self.healthy if "train/return" in lane.metrics
            ]
            self.display.show(
                self.step, self.clock.rate(self.step), fmean(returns) if returns else None, len(self.lanes)
            )
        if due - {"log"}:
            self._report()
        if self.hooked:
            self._tell("on_iteration_end")
        if stopping := any(lane.stopping for lane in self.lanes):
            self._start_tasks(self.periods.keys() - due, logged=bool(due))
            self._report()
        interrupted = self.signalled()
        if "checkpoint" in due or stopping or interrupted:
            self._save()
        if due and not (stopping or interrupted or self.step == self.total):
            self.studio.poll()
        return not (stopping or interrupted)

    def _start_tasks(self, tasks: set[str], logged: bool = False) -> None:
        self._check_health()
        rate = self.clock.rate(self.step)
        for record in self.records:
            for lane in record.healthy:
                lane.owed += [task for task in ("evaluate", "critic") if task in tasks]
                if not logged:
                    record.summary["steps_per_second"] = rate * len(record.lanes)
                    lane.log_training(
                        {"time/steps_per_second": rate * len(record.lanes), "time/elapsed": record.elapsed}
                    )

    def _report(self) -> None:
        """Does what the lanes owe. After a signal, the rest waits in the checkpoint for a resume."""
        scored = [lane for lane in self.healthy if "evaluate" in lane.owed and lane.recipe.eval.episodes]
        owing = [(record, lane) for record in self.records for lane in record.healthy if lane.owed]
        turns = [Turn(lane.snapshot, tuple(lane.owed)) for _, lane in owing]
        with self.clock.paused(), closing(self.players.share(turns)) as shared:
            try:
                for (record, lane), played in zip(owing, shared, strict=True):
                    while lane.owed and not (self.signalled() or lane.failure):
                        self._do_next_task(record, lane, played)
                    if self.signalled():
                        break
                for record in self.records:
                    record.save_best()
                    record.write_summary()
            except Exception:  # the training so far is sound, whatever broke in an evaluation or a hook
                self._save()
                raise
        if not self.signalled():
            self._say_scores([lane.metrics for lane in scored if not lane.failure])

    def _do_next_task(self, record: Record, lane: Lane, played: Played) -> None:
        """A task is struck off as soon as its row is written, so that a resume never writes it twice."""
        if lane.owed[0] == "critic":
            lane.examine_critic(played.episodes)
            del lane.owed[0]
            return
        scored = lane.evaluate(played.evaluation)
        del lane.owed[0]
        self._announce_failure(lane)
        if scored:
            record.note_evaluation(lane, scored[0].model.state_dict())
            lane.present(*scored)

    def _say_scores(self, scored: Sequence[Mapping[str, float]]) -> None:
        if returns := [metrics["eval/return"] for metrics in scored]:
            spread = (
                f"{spell(pstdev(returns))} over {len(returns)} seeds"
                if returns[1:]
                else spell(scored[0]["eval/return_std"])
            )
            say(
                f"step {self.step:,}: evaluation return {spell(fmean(returns))} (standard deviation {spread})"
            )

    def _finish_pictures(self) -> None:
        for lane in self.healthy:
            if lane.pictured and lane.seed not in lane.pictures.surveyed and not self.signalled():
                lane.examine_critic(None, recording=False)  # a resumed run had only its pictures left to do
        self.studio.spare_a_core()
        self.studio.finish(self.signalled)
        for record in () if self.signalled() else self.records:
            record.pictures.sum_up()
        self.studio.finish(self.signalled)

    def _save(self) -> None:
        self._check_health()
        with self.clock.paused():
            for record in self.records:
                record.save()
                record.write_summary()

    def _check_health(self) -> None:
        self.runner.wait()
        for lane in self.healthy:
            lane.check_health()
            self._announce_failure(lane)

    def _announce_failure(self, lane: Lane) -> None:
        if not lane.failure:
            return
        if not self.healthy:
            raise TrainingError(
                lane.failure if len(self.lanes) == 1 else f"Every seed has failed. {lane.failure}"
            )
        warn(f"Seed {lane.seed} of {lane.recipe.name} has failed, and the others go on. {lane.failure}")

    def _tell(self, event: str) -> None:
        for lane in self.healthy:
            lane.tell(event)

    def _period(self, settings: Periodic, times: int) -> int:
        return -(-self.total // times) if settings.every == "auto" else settings.every or self.total
