"""Has a language model analyse lessons, alerts and patterns. It reads outputs, and writes only commands.

`subjects` says what is worth reading, `prompts` words the request, `endpoint` makes the call, `answers`
checks what comes back, `grounding` holds it against the `evidence`, `journal` keeps the spending and the
answers, `reflection` joins them, and `feed` is the host.
"""
