"""What users import. Nothing here imports Faust."""

from typing import TYPE_CHECKING

from trackrecord.compat.lazy import on_first_use

__all__ = ["Call", "Choice", "Library", "Producer", "Run", "Subscriber", "SubscriberError", "as_prompt"]

if TYPE_CHECKING:
    from trackrecord.client.library import Library
    from trackrecord.client.producer import Producer
    from trackrecord.client.runs import Call, Run
    from trackrecord.client.subscriber import Subscriber, SubscriberError
    from trackrecord.processors.views.lesson_search import as_prompt
    from trackrecord.processors.views.routing import Choice
else:
    # Imported on first use, so that an agent that only produces does not load the processors.
    _HOMES = {
        "Call": "client.runs",
        "Choice": "processors.views.routing",
        "Library": "client.library",
        "Producer": "client.producer",
        "Run": "client.runs",
        "Subscriber": "client.subscriber",
        "SubscriberError": "client.subscriber",
        "as_prompt": "processors.views.lesson_search",
    }
    __getattr__, __dir__ = on_first_use(globals(), _HOMES)
