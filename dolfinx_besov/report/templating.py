"""Filling the package's templates. Every value is escaped, so users' names stay text."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dolfinx_besov.report.wording import number


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("dolfinx_besov.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    return environment.get_template(template).render(values)
