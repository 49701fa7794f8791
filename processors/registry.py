"""Every processor, in the order in which each hook calls them. A new one is one more line here."""

from trackrecord.processors.baselines import Baselines
from trackrecord.processors.calls.budgets import Budgets
from trackrecord.processors.calls.call_logs import CallLogs
from trackrecord.processors.calls.habits import Habits
from trackrecord.processors.calls.loops import Loops
from trackrecord.processors.calls.phases import Phases
from trackrecord.processors.distress import Distress
from trackrecord.processors.improvements.advisor import Advisor
from trackrecord.processors.incidents import Incidents
from trackrecord.processors.lessons.breakthroughs import Breakthroughs
from trackrecord.processors.lessons.curator import Curator
from trackrecord.processors.page_log import PageLog
from trackrecord.processors.patterns.correlations import Correlations
from trackrecord.processors.patterns.library import Library
from trackrecord.processors.processor import Processor
from trackrecord.processors.readings import Readings
from trackrecord.processors.regression import Regression
from trackrecord.processors.reviews import Reviews
from trackrecord.processors.runs import Runs
from trackrecord.processors.shift import Shift
from trackrecord.processors.signals import Signals
from trackrecord.processors.spans.assembler import Assembler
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
    CallLogs,
    Loops,
    Budgets,
    Phases,
    Habits,
    Curator,
    Breakthroughs,
    Advisor,
    Readings,
    PageLog,
    # Last: it amends and settles what the others have just counted.
    Runs,
]

FLEET_PROCESSORS: list[type[Processor]] = [Incidents, PageLog]
LANE_PROCESSORS: list[type[Processor]] = [Assembler]
