"""What each release promised, recorded from its build by record.py, and the tests that keep it."""

from pathlib import Path

HOME = Path(__file__).parent
RELEASES = sorted(path.parent for path in HOME.glob("*/signatures.json"))
