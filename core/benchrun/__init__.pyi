# The public names. lazy-loader reads this file at run time, and so do type checkers.
# `name as name` is how a stub marks a name as exported.

from .api.catalogue import describe as describe, example as example, plugins as plugins
from .api.data import Dataset as Dataset, build as build, download as download
from .api.label import label as label
from .api.records import (
    Records as Records,
    baseline as baseline,
    blind as blind,
    template as template,
)
from .api.saved import report as report
from .api.score import score as score
from .api.validate import validate as validate
from .auditing.command import audit as audit
from .cards.command import Card as Card, card as card
from .comparison.command import compare as compare
from .comparison.table import table as table
from .datatypes.table_entry import TableEntry as TableEntry
from .hooks.extensions import extensions as extensions
from .hooks.markers import hookimpl as hookimpl
from .metrics.registry import MetricType as MetricType
from .datatypes.case_cache import cache_per_case as cache_per_case
from .datatypes.checks import Check as Check, CheckCase as CheckCase
from .datatypes.context import Context as Context
from .datatypes.findings import (
    BenchrunError as BenchrunError,
    DataError as DataError,
    Finding as Finding,
    GateError as GateError,
    PluginError as PluginError,
    UsageError as UsageError,
)
from .datatypes.graders import (
    Grade as Grade,
    Grader as Grader,
    GraderContext as GraderContext,
    GradingCase as GradingCase,
    Ungraded as Ungraded,
)
from .datatypes.sandboxes import Sandbox as Sandbox, SandboxResult as SandboxResult
from .datatypes.prompts import (
    ModelSettings as ModelSettings,
    Prompt as Prompt,
    Reply as Reply,
    Retry as Retry,
    outline as outline,
    strict_object as strict_object,
)
from .datatypes.providers import Provider as Provider
from .datatypes.log_format import (
    LogFormat as LogFormat,
    LogSample as LogSample,
    MultipleChoice as MultipleChoice,
)
from .datatypes.reader import Reader as Reader
from .datatypes.records import File as File, Record as Record, Source as Source
from .datatypes.results import (
    Mean as Mean,
    Result as Result,
    Score as Score,
    Statistic as Statistic,
)
from .datatypes.rules import (
    Baseline as Baseline,
    Invariant as Invariant,
    Skip as Skip,
    invariant as invariant,
)
from .datatypes.values import counted as counted, figure as figure, listing as listing, show as show
from .datatypes.views import (
    Bar as Bar,
    Bars as Bars,
    Cell as Cell,
    Curves as Curves,
    Mark as Mark,
    Part as Part,
    Step as Step,
    Steps as Steps,
    Table as Table,
    View as View,
)
from .config.release_file import Example as Example
from .readers.records import read_records as read_records
from .config.schemas import Schema as Schema, Violation as Violation
from .readers.sources import sha256 as sha256
from .config.yaml_file import YamlFile as YamlFile, read_yaml as read_yaml
from .releases.check import check as check
from .releases.diff import diff as diff
from .releases.freeze import freeze as freeze
from .releases.split import split as split
from .results.audit import Audit as Audit
from .results.comparison import Comparison as Comparison
from .results.dry_run import DryRun as DryRun
from .results.validation import Validation as Validation
from .datatypes.renderer import Renderer as Renderer
from .results.description import Description as Description, PluginInfo as PluginInfo
from .results.diff import Diff as Diff
from .results.release_check import ReleaseCheck as ReleaseCheck
from .results.report import Report as Report
from .results.score_table import ScoreTable as ScoreTable
from .runner.command import run as run
from .scaffold.command import Project as Project, new as new
from .metrics.classes import macro_f1 as macro_f1
from .metrics.matches import exact_match as exact_match, numeric_match as numeric_match
from .metrics.overlaps import (
    mapping_accuracy as mapping_accuracy,
    sequence_similarity as sequence_similarity,
    set_f1 as set_f1,
)
from .stats.partition import partition as partition
from .datatypes.results import CaseResult as CaseResult, pairs as pairs
from .version import __version__ as __version__
