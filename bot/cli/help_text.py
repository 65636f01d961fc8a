"""Makes `--help` show a switch as just its name, without the type that Typer puts beside it."""

from typing import Any, TypeVar

from typer.core import TyperCommand, TyperGroup

P = TypeVar("P", bound=list[Any])


def _without_switch_types(parameters: P) -> P:
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> Any:
        return _without_switch_types(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> Any:
        return _without_switch_types(super().get_params(ctx))
