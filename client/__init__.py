"""What users import. Nothing here imports Faust."""

from trackrecord.client.library import Library
from trackrecord.client.subscriber import Subscriber, SubscriberError
from trackrecord.processors.views.lesson_search import as_prompt
from trackrecord.processors.views.routing import Choice

__all__ = ["Choice", "Library", "Subscriber", "SubscriberError", "as_prompt"]
