"""A comparison as plain data, which the table, the JSON, the page and W&B all show."""

from collections.abc import Sequence
from itertools import combinations
from math import inf
from statistics import median
from typing import Any

from rlexp.compare.groups import Group
from rlexp.compare.results import Result
from rlexp.compare.statistics import ENOUGH_SEEDS, can_tell, improvement, interval, iqm

Report = dict[str, Any]
Table = tuple[str, list[str], list[list[str]]]  # a title, headings and rows
ALL_PAIRS_UP_TO = 20  # groups on one env; beyond that, each is paired with the best alone


def ranked(groups: Sequence[Group]) -> list[Group]:
    """Those with scores: by env, best first."""
    return sorted(
        (group for group in groups if group.results), key=lambda group: (group.env, -iqm(group.scores))
    )


def make_report(groups: Sequence[Group], strays: Sequence[Result], target: float | None) -> Report:
    scored, pairs, notes = ranked(groups), [], []
    for env in dict.fromkeys(group.env for group in scored):
        rivals = [group for group in scored if group.env == env]
        few = len(rivals) <= ALL_PAIRS_UP_TO
        pairs += [
            _pair(*pair)
            for pair in (combinations(rivals, 2) if few else ((rivals[0], other) for other in rivals[1:]))
        ]
        notes += [f"With {len(rivals)} groups on one env, each is paired only with the best."] * (not few)
    if thin := sum(len(group.results) < ENOUGH_SEEDS for group in scored):
        notes.append(
            f"Too few seeds to tell: {thin} of {len(scored)} groups have fewer than {ENOUGH_SEEDS}, so their "
            "intervals are too narrow and their order may be luck."
        )
    if len({group.env for group in scored}) > 1:
        notes.append("Returns on different envs, or with different env kwargs or wrappers, are not compared.")
    if any((result.problem or "").startswith("failed") for group in scored for result in group.left_out):
        notes.append("Failed seeds have no score, so a group with failures looks better than it is.")
    left_out = [
        *((group.name, result) for group in groups for result in group.left_out),
        *((None, stray) for stray in strays),
    ]
    return {
        "groups": [_summary(group, target) for group in scored],
        "pairs": pairs,
        "left_out": [
            {"run": result.run, "seed": result.seed, "group": name, "reason": result.problem}
            for name, result in left_out
        ],
        "target": target,
        "notes": notes,
    }


def _summary(group: Group, target: float | None) -> dict[str, Any]:
    summary = {
        "name": group.name,
        "env": group.settings["env.id"].strip('"'),
        "seeds": len(group.results),
        "left_out": len(group.left_out),
        "iqm": float(iqm(group.scores)),
        "ci": interval(group.scores).tolist(),
        "scores": group.scores,
        "runs": list(dict.fromkeys(result.run for result in group.results)),
    }
    if target is not None:
        steps, seconds = zip(*(_arrival(result, target) for result in group.results), strict=True)
        medians = {name: median(values) for name, values in (("steps", steps), ("seconds", seconds))}
        reached = {"reached": sum(step < inf for step in steps)}
        summary["to_target"] = reached | {
            name: None if value == inf else value for name, value in medians.items()
        }
    return summary


def _arrival(result: Result, target: float) -> tuple[float, float]:
    """The step and time of the first evaluation at the target. Never counts as infinitely late."""
    step = min(
        (step for step, value in result.curves["eval/return"].items() if value >= target), default=None
    )
    return (inf, inf) if step is None else (step, result.curves["time/elapsed"].get(step, inf))


def _pair(first: Group, second: Group) -> dict[str, Any]:
    chance = improvement(first.scores, second.scores)
    if can_tell(first.scores, second.scores):
        verdict = "the first is better" if chance > 0.5 else "the second is better"
    else:
        verdict = "too few seeds to tell"
    return {
        "first": first.name,
        "second": second.name,
        "probability_of_improvement": chance,
        "verdict": verdict,
    }


def tables(report: Report) -> list[Table]:
    numbers = {group["name"]: str(number) for number, group in enumerate(report["groups"], 1)}
    headings, rows = ["#", "Group", "Seeds", "IQM", "95% interval"], []
    headings += (
        []
        if report["target"] is None
        else [f"Reached {report['target']:g}", "Median steps", "Median seconds"]
    )
    for group in report["groups"]:
        seeds = f"{group['seeds']}" + f" of {group['seeds'] + group['left_out']}" * bool(group["left_out"])
        span = " to ".join(map(_number, group["ci"])) if group["seeds"] > 1 else "-"
        rows.append([numbers[group["name"]], group["name"], seeds, _number(group["iqm"]), span])
        if arrival := group.get("to_target"):
            rows[-1] += [
                f"{arrival['reached']} of {group['seeds']}",
                _number(arrival["steps"]),
                _number(arrival["seconds"]),
            ]
    pairs = [
        [
            f"{numbers[pair['first']]} over {numbers[pair['second']]}",
            f"{pair['probability_of_improvement']:.2f}",
            pair["verdict"],
        ]
        for pair in report["pairs"]
    ]
    left_out = [
        [each["run"], "-" if each["seed"] is None else str(each["seed"]), each["reason"]]
        for each in report["left_out"]
    ]
    found = [
        ("Final evaluation return", headings, rows),
        ("Probability of improvement", ["Pair", "Probability", "Verdict"], pairs),
        ("Left out", ["Run", "Seed", "Why"], left_out),
    ]
    return [table for table in found if table[2]]


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
