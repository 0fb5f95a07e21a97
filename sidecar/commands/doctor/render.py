"""A report as text for people, and as JSON for programs."""

import json
from collections.abc import Callable, Iterator

from sidecar.commands.doctor.findings import Diagnosis, Examination, Outcome, Past, Step
from sidecar.core.vocabulary import PROBE_PATHS, Reason, Verdict
from sidecar.parsing.text import escape

_BOLD, _RED, _GREEN, _YELLOW = 1, 31, 32, 33
_MARKS = {
    Outcome.OK: ("ok  ", _GREEN),
    Outcome.WARNING: ("WARN", _YELLOW),
    Outcome.FAILED: ("FAIL", _RED),
}
_INDENT = " " * 8

Paint = Callable[[str, int], str]


def as_text(report: Diagnosis, *, colour: bool) -> str:
    def paint(text: str, code: int) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if colour else text

    lines = [f"Settings: {report.settings}"]
    lines += [f"{paint('Warning:', _YELLOW)} {warning}" for warning in report.warnings]
    for each in report.examinations:
        title = f"Check {each.spec.name} ({escape(str(each.spec.kind))}): {each.observation.reason}"
        lines += ["", paint(title, _BOLD)]
        lines += [line for step in each.steps for line in _step_lines(step, paint)]
    if past := _past_lines(report.past):
        lines += ["", paint("Recent changes in the running sidecar", _BOLD), *past]
    lines += ["", paint("The probes would answer", _BOLD)]
    lines += [_verdict_line(verdict, paint) for verdict in report.verdicts]
    return "\n".join(lines)


def _past_lines(past: Past) -> list[str]:
    lines = ["  {time} {check} {reason}: {detail}".format(**change) for change in past.changes]
    if past.left_out:
        lines.insert(0, f"  ... {past.left_out} more, which status --history shows")
    if past.started is not None:
        lines.insert(0, f"  The sidecar started at {past.started}. Nothing earlier is known.")
    return [escape(line) for line in lines]


def _step_lines(step: Step, paint: Paint) -> Iterator[str]:
    outcome, detail, fix, notes = step.finding
    yield f"  {paint(*_MARKS[outcome])}  {step.name:11}{step.seconds * 1000:6.1f}ms  {detail}"
    yield from (_INDENT + note for note in notes)
    if fix:
        yield f"{_INDENT}{paint('fix:', _BOLD)} {fix}"


def _verdict_line(verdict: Verdict, paint: Paint) -> str:
    failing = [f"{r.name}: {r.observation.reason}" for r in verdict.results if not r.ok]
    tolerated = [
        f"{r.name}: {r.observation.reason}"
        for r in verdict.results
        if r.ok and r.observation.reason is not Reason.SERVING
    ]
    why = ", ".join(failing)
    if tolerated and not failing:
        why = f"passes despite {', '.join(tolerated)}"
    status = paint(str(_status(verdict)), _GREEN if verdict.ok else _RED)
    return f"  {status}   {verdict.probe:10} {PROBE_PATHS[verdict.probe]:9} {why}".rstrip()


def as_json(report: Diagnosis) -> str:
    probes = {
        verdict.probe: {
            "ok": verdict.ok,
            "status": _status(verdict),
            "failing": [each.name for each in verdict.results if not each.ok],
        }
        for verdict in report.verdicts
    }
    document = {
        "ok": report.ok,
        "settings": report.settings,
        "warnings": report.warnings,
        "checks": [_check_object(each) for each in report.examinations],
        "probes": probes,
        "started": report.past.started,
        "changes": report.past.changes,
    }
    return json.dumps(document, indent=2)


def _check_object(examination: Examination) -> dict[str, object]:
    spec, steps, seen = examination
    return {
        "name": spec.name,
        "ok": seen.reason is Reason.SERVING,
        "reason": seen.reason,
        "detail": seen.detail,
        "steps": [
            {"name": name, "duration_seconds": round(seconds, 6), **finding._asdict()}
            for name, seconds, finding in steps
        ],
    }


def _status(verdict: Verdict) -> int:
    return 200 if verdict.ok else 503
