"""Where the benchmarks work, and where they find real data."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[1]
WORK = ROOT / "build" / "bench"
SHARED = Path(os.environ.get("WALKVEC_DATA") or ROOT.parent / "shared" / "data")
