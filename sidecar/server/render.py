"""Verdicts and history as bodies. Only the sidecar's own words and check names go in."""

import json

from sidecar.core.history import KEPT, History
from sidecar.core.vocabulary import PROBE_PATHS, Result, Verdict
from sidecar.parsing.duration import format_time


def describe(result: Result) -> str:
    if result.ok:
        return f"{result.name} ok"
    return f"{result.name} failed: {result.observation.reason} ({result.observation.detail})"


def as_text(verdict: Verdict, *, verbose: bool) -> str:
    if verdict.ok and not verbose:
        return "ok"
    lines = [f"[{'+' if each.ok else '-'}]{describe(each)}\n" for each in verdict.results]
    lines.append(f"{PROBE_PATHS[verdict.probe][1:]} check {'passed' if verdict.ok else 'failed'}\n")
    return "".join(lines)


def as_json(verdict: Verdict, now: float) -> str:
    checks = [
        {
            "name": name,
            "ok": ok,
            "reason": observation.reason,
            "detail": observation.detail,
            "age_seconds": round(now - observation.at, 3),
        }
        for name, ok, observation in verdict.results
    ]
    return json.dumps({"probe": verdict.probe, "ok": verdict.ok, "checks": checks}) + "\n"


def history_as_text(history: History) -> str:
    lines = [f"The sidecar started at {format_time(history.started)}. Nothing earlier is known."]
    if len(history.changes) == KEPT:
        lines.append(f"Only the last {KEPT} changes are kept.")
    lines += [f"Warning at {format_time(at)}: {text}" for text, at in history.warnings.items()]
    changes = [f"{format_time(c.time)} {c.check} {c.reason}: {c.detail}" for c in history.changes]
    return "\n".join([*lines, *(changes or ["No check has run yet."])]) + "\n"


def history_as_json(history: History) -> str:
    warnings = [{"time": format_time(at), "message": text} for text, at in history.warnings.items()]
    changes = [each._asdict() | {"time": format_time(each.time)} for each in history.changes]
    document = {"started": format_time(history.started), "warnings": warnings, "changes": changes}
    return json.dumps(document) + "\n"
