"""Every processor, in the order in which each hook calls them. A new one is one more line here."""

from trackrecord.processors.baselines import Baselines
from trackrecord.processors.distress import Distress
from trackrecord.processors.incidents import Incidents
from trackrecord.processors.patterns.correlations import Correlations
from trackrecord.processors.patterns.library import Library
from trackrecord.processors.processor import Processor
from trackrecord.processors.regression import Regression
from trackrecord.processors.reviews import Reviews
from trackrecord.processors.runs import Runs
from trackrecord.processors.shift import Shift
from trackrecord.processors.signals import Signals
from trackrecord.processors.streaks import Streak
from trackrecord.processors.thresholds import Thresholds
from trackrecord.processors.totals import Totals
from trackrecord.processors.traffic import Traffic
from trackrecord.processors.version_records import VersionRecords
from trackrecord.processors.windows import Windows

AGENT_PROCESSORS: list[type[Processor]] = [
    Totals,
    Windows,
    Signals,
    Streak,
    Traffic,
    VersionRecords,
    Baselines,
    Regression,
    Shift,
    Thresholds,
    Reviews,
    Distress,
    Library,
    Correlations,
    # Last: it amends and settles what the others have just counted.
    Runs,
]

FLEET_PROCESSORS: list[type[Processor]] = [Incidents]
