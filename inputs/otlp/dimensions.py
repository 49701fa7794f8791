"""A span's dimensions: `trackrecord.dimensions.NAME`, and the attributes that `otlp.dimensions` chooses."""

from collections.abc import Mapping

from trackrecord.inputs.dimensions import inside, warnings_about
from trackrecord.inputs.otlp.attributes import HIDDEN
from trackrecord.inputs.otlp.records import Record
from trackrecord.inputs.translation import Notes
from trackrecord.schemas.dimensions import usable

_OWN = "trackrecord.dimensions."


def dimensions_of(span: Record, chosen: Mapping[str, str], notes: Notes) -> dict[str, str]:
    """The span's own attributes win over its resource's."""
    found: dict[str, object] = {}
    for attributes in (span.resource, span.attributes):
        given = [(name, inside(attributes, key)) for name, key in chosen.items()]
        given += [(key.removeprefix(_OWN), attributes[key]) for key in attributes if key.startswith(_OWN)]
        for name, value in given:
            if value not in (None, "", HIDDEN):
                found[name] = value.strip() if isinstance(value, str) else value
    if not found:
        return {}
    kept, faults = usable(found)
    for warning in warnings_about(found) if faults else ():
        notes.add(warning)
    return kept
