"""Registers the delegation tool, and the runs that do and report a task."""

from bot.config import Config
from bot.features.delegation import reports, tool
from bot.kernel.feature import Feature
from bot.kernel.kinds import RunKind
from store.run_kinds import DELEGATION, HANDOFF


def build(config: Config) -> Feature:
    return Feature(
        tools=(tool.delegate_task,),
        instructions=(tool.list_delegates,),
        checks=(reports.check_task_was_posted,),
        actions={reports.STOP: reports.stop_button},
        subjects={reports.STARTED: reports.render_start},
        services={"ending tasks that cannot start": reports.end_orphaned_tasks},
        kinds={
            DELEGATION: RunKind(
                rank=1,
                fresh=True,
                outputs=reports.outputs,
                brief=reports.brief_delegate,
                on_start=reports.report_start,
                on_wait=reports.report_wait,
                on_end=reports.queue_handoff,
            ),
            HANDOFF: RunKind(brief=reports.brief_origin, on_end=reports.add_outcome_line),
        },
    )
