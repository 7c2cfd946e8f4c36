"""`make scorecard`: the verdicts and the effects on tables whose truth is known. Arguments name the parts to run."""

import sys

from tests.benchmarks import change, effects, findings, noise, selection, signals, ties

PARTS = {
    "signals": signals.report,
    "findings": findings.report,
    "noise": noise.report,
    "ties": ties.report,
    "effects": effects.report,
    "selection": selection.report,
    "change": change.report,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"\n## {part}", flush=True)
        PARTS[part]()
