"""The JSON API: its questions, its answers, their shapes, and the OpenAPI description made from them."""
